import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { LongestFirst } from './test/support/longest-first.ts';

export const env = {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
};

const ALL = 'test/**/*.test.ts';
const NEEDS_CLUSTER = 'test/**/*.cluster.test.ts';

/** Those of them that `npm test` has time for. `npm run test:cluster` runs the rest. */
const CORE = [
  'test/edge-agent/agent.cluster.test.ts',
  'test/functions/pools/relay.cluster.test.ts',
  'test/cluster-agent/manager/objects.cluster.test.ts',
];

/** Its fleets are the largest, and miss their deadlines if another control plane shares two cores with them. */
const ALONE = ['test/pool/nodes.cluster.test.ts'];

/** Each repeats one story with a fault at every step, which takes too long for `npm test`. */
const EXHAUSTIVE = [
  'test/edge-agent/cache/damage.test.ts',
  'test/edge-agent/cache/kills.test.ts',
  'test/edge-agent/install/undo.test.ts',
  'test/functions/operator/removal.test.ts',
  'test/functions/rollouts/deaths.test.ts',
];

/** A mocked module would miss the modules that were loaded before it, and outlast its file. */
const mocking = readdirSync(join(import.meta.dirname, 'test'), { recursive: true, encoding: 'utf8' })
  .map((name) => join('test', name))
  .filter((path) => path.endsWith('.test.ts') && !path.endsWith('.cluster.test.ts'))
  .filter((path) => /\bvi\.(mock|doMock)\(/.test(readFileSync(join(import.meta.dirname, path), 'utf8')));

const withoutCluster = {
  // They talk only to loopback, and a machine's extra authorities slow the start of each program that they run.
  env: { ...env, NODE_EXTRA_CA_CERTS: '' },
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 20_000, interval: 20 } },
};

const withCluster = {
  env,
  globalSetup: 'test/support/install-binaries.ts',
  testTimeout: 240_000,
  hookTimeout: 240_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
};

export default defineConfig({
  test: {
    // Many tests wait, so two cores keep more than two workers going.
    maxWorkers: 4,
    sequence: { sequencer: LongestFirst },
    projects: [
      // A worker loads each module once for all its files. Loading them anew takes longer than most files' tests.
      {
        test: {
          ...withoutCluster,
          name: 'unit',
          include: [ALL],
          exclude: [NEEDS_CLUSTER, ...mocking, ...EXHAUSTIVE],
          isolate: false,
          setupFiles: 'test/support/tidy.ts',
        },
      },
      { test: { ...withoutCluster, name: 'mocked', include: mocking, exclude: EXHAUSTIVE } },
      { test: { ...withoutCluster, name: 'exhaustive', include: EXHAUSTIVE, testTimeout: 600_000 } },
      { test: { ...withCluster, name: 'core', include: CORE } },
      {
        test: {
          ...withCluster,
          name: 'cluster',
          include: [NEEDS_CLUSTER],
          exclude: [...CORE, ...ALONE],
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
        },
      },
      { test: { ...withCluster, name: 'alone', include: ALONE, sequence: { groupOrder: 2 } } },
    ],
  },
});
