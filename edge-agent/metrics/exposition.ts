// Prometheus's text format. A client library would stay in memory for the sake of these few lines.

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

/** A sample with no value is left out. */
export type Sample = readonly [labels: Readonly<Record<string, string>>, value: number | boolean | undefined];

function escaped(value: string): string {
  return value.replace(/[\\"\n]/g, (character) => (character === '\n' ? '\\n' : `\\${character}`));
}

/** One metric. It is a counter if its name ends in `_total`, and otherwise a gauge. */
export function metric(name: string, help: string, values: Sample[1] | readonly Sample[]): string {
  const samples: readonly Sample[] = typeof values === 'object' ? values : [[{}, values]];
  const lines = samples.flatMap(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escaped(text)}"`);
    return value === undefined ? [] : `${name}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${Number(value)}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n${lines.join('')}`;
}
