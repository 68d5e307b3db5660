// The lab's scenarios, which only scripts/lab.mjs can run.
import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    name: 'lab',
    // A measurement is started by its benchmark.
    include: [mode === 'measure' ? 'test/lab/*.measure.ts' : 'test/lab/*.lab.ts'],
    reporters: 'verbose',
    testTimeout: 300_000,
    hookTimeout: 300_000,
    // Labs share the enclosure's network, so they take turns.
    fileParallelism: false,
    // Each step of a story starts where the last one ended.
    bail: 1,
  },
}));
