// The arithmetic of measurements, and how they are written.

export type Unit = 'count' | 'mb' | 'ms' | 'ratio' | 'share' | 'usd';

/** All NaN when there are no samples, so that nothing measured never passes for a good figure. */
export interface Spread {
  readonly p50: number;
  readonly p99: number;
  readonly max: number;
}

/** By nearest rank, so that each figure is a sample that was seen. */
export function spreadOf(samples: readonly number[]): Spread {
  const sorted = samples.toSorted((a, b) => a - b);
  const percentile = (rank: number): number => sorted[Math.ceil((rank * sorted.length) / 100) - 1] ?? Number.NaN;
  return { p50: percentile(50), p99: percentile(99), max: percentile(100) };
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function shareSaved(used: number, baseline: number): number {
  return baseline > 0 ? 1 - used / baseline : Number.NaN;
}

export function written(value: number, unit: Unit): string {
  if (Number.isNaN(value)) return 'not measured';
  if (unit === 'usd') return `${(Math.ceil(value * 1000 - 1e-6) / 1000).toFixed(3)} USD`;
  if (unit === 'mb') return `${(Math.ceil(value * 10 - 1e-6) / 10).toFixed(1)} MB`;
  if (unit === 'ratio') return (Math.ceil(value * 100 - 1e-6) / 100).toFixed(2);
  // Rounded down, so that a near miss never reads as the target, nor a large saving as 100%.
  if (unit === 'share') return `${Math.floor(value * 10_000 + 1e-6) / 100}%`;
  if (unit === 'ms' && value > 1000) return `${Math.ceil(value / 100) / 10} s`;
  if (unit === 'ms' && value < 10) return `${Math.ceil(value * 100) / 100} ms`;
  return unit === 'ms' ? `${Math.ceil(value)} ms` : Math.round(value).toLocaleString('en-US');
}
