import { expect, it } from 'vitest';
import { peakOf } from '../../../bench/traffic/peaks.ts';

const samples = (...pairs: [number, number][]) => pairs.map(([at, total]) => ({ at, total }));

it('finds a burst that straddles two whole seconds', () => {
  expect(peakOf(samples([0, 0], [500, 1], [1000, 50], [1500, 100], [2000, 101], [2500, 102]))).toBe(99);
});

it('loses no bytes to a sample that came late', () => {
  expect(peakOf(samples([0, 0], [50, 1], [3000, 500], [3050, 501]))).toBe(500);
});
