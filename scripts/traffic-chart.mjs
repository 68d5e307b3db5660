// Draws bytes against pool size, from the JSON of several runs of the traffic benchmark.
//
//   node scripts/traffic-chart.mjs 1.json 3.json 10.json > docs/traffic.svg
import { readFileSync } from 'node:fs';

const [WIDTH, HEIGHT] = [680, 340];
const PLOT = { left: 70, right: 590, top: 50, bottom: 290 };
/** Powers of ten, in bytes. */
const [LOWEST, HIGHEST] = [5, 9];
const SERIES = [
  { key: 'native', label: 'Native', colour: '#b45309' },
  { key: 'rockpool', label: 'Rockpool', colour: '#0f766e' },
];

const runs = process.argv
  .slice(2)
  .map((file) => JSON.parse(readFileSync(file, 'utf8')).figures)
  .sort((a, b) => a.nodes - b.nodes);
if (runs.length < 2) {
  console.error('Give two or more files, each from "npm run -s bench -- traffic --nodes N --json".');
  process.exit(2);
}

const x = (nodes) => Math.round(PLOT.left + (nodes / runs.at(-1).nodes) * (PLOT.right - PLOT.left));
const y = (bytes) =>
  Math.round(PLOT.bottom - ((Math.log10(bytes) - LOWEST) / (HIGHEST - LOWEST)) * (PLOT.bottom - PLOT.top));
const text = (left, top, words, more = 'text-anchor="middle"') =>
  `<text x="${left}" y="${top}" ${more}>${words}</text>`;

function size(bytes) {
  const [unit, scale] = bytes >= 1e9 ? ['GB', 1e9] : bytes >= 1e6 ? ['MB', 1e6] : ['kB', 1e3];
  return `${Number((bytes / scale).toPrecision(3))} ${unit}`;
}

function gridLine(bytes) {
  const line = `<path d="M${PLOT.left} ${y(bytes)}H${PLOT.right}" stroke="#e5e7eb"/>`;
  return [line, text(PLOT.left - 8, y(bytes) + 4, size(bytes), 'text-anchor="end"')];
}

function curve({ key, label, colour }) {
  const points = runs.map(({ nodes, phases }) => [nodes, phases.reduce((total, phase) => total + phase[key], 0)]);
  const path = points.map(([nodes, bytes]) => `${x(nodes)},${y(bytes)}`).join(' ');
  return [
    `<polyline points="${path}" fill="none" stroke="${colour}" stroke-width="2"/>`,
    ...points.flatMap(([nodes, bytes]) => [
      `<circle cx="${x(nodes)}" cy="${y(bytes)}" r="4" fill="${colour}"/>`,
      text(x(nodes), y(bytes) - 10, size(bytes), `text-anchor="middle" fill="${colour}"`),
    ]),
    text(PLOT.right + 12, y(points.at(-1)[1]) + 4, label, `fill="${colour}" font-weight="bold"`),
  ];
}

const title = "Bytes on a pool's uplink, over the whole reference workload";
const lines = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="13" fill="#374151">`,
  `<title>${title}</title>`,
  `<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
  text(PLOT.left, 26, `${title} (log scale)`, 'font-weight="bold"'),
  ...Array.from({ length: HIGHEST - LOWEST + 1 }, (_, step) => gridLine(10 ** (LOWEST + step))).flat(),
  ...runs.map(({ nodes }) => text(x(nodes), PLOT.bottom + 18, nodes)),
  text((PLOT.left + PLOT.right) / 2, PLOT.bottom + 38, 'nodes in the pool'),
  ...SERIES.flatMap(curve),
  '</svg>',
];
console.log(lines.join('\n'));
