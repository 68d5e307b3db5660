// The manager's pure decisions: health, pace and sizes.
import { describe, expect, test } from 'vitest';
import { SteadyCount } from '../../../cluster-agent/manager/facts.ts';
import { healthByStatus } from '../../../cluster-agent/manager/health/conditions.ts';
import { healthByPods } from '../../../cluster-agent/manager/health/workloads.ts';
import { Pace } from '../../../cluster-agent/manager/pace.ts';

const condition = (type: string, status: string, more = {}) => ({ conditions: [{ type, status, ...more }] });
const rolled = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
const late = condition('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' });
const two = { replicas: 2 };

test.each([
  ['healthy', 'apps/v1', 'Deployment', two, rolled],
  ['progressing', 'apps/v1', 'Deployment', two, { ...rolled, observedGeneration: 1 }],
  ['progressing', 'apps/v1', 'Deployment', two, { ...rolled, replicas: 3 }],
  ['progressing', 'apps/v1', 'Deployment', two, { ...rolled, availableReplicas: 1 }],
  ['failed', 'apps/v1', 'Deployment', two, { ...rolled, availableReplicas: 1, ...late }],
  ['progressing', 'apps/v1', 'Deployment', two, { ...rolled, observedGeneration: 1, ...late }],
  ['healthy', 'apps/v1', 'Deployment', { replicas: 0 }, { observedGeneration: 2 }],
  ['progressing', 'apps/v1', 'StatefulSet', two, { ...rolled, updatedReplicas: 1 }],
  [
    'healthy',
    'apps/v1',
    'StatefulSet',
    { ...two, updateStrategy: { rollingUpdate: { partition: 1 } } },
    { ...rolled, updatedReplicas: 1 },
  ],
  [
    'healthy',
    'apps/v1',
    'StatefulSet',
    { ...two, updateStrategy: { type: 'OnDelete' } },
    { ...rolled, updatedReplicas: 0 },
  ],
  [
    'progressing',
    'apps/v1',
    'DaemonSet',
    {},
    { observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 },
  ],
  ['progressing', 'batch/v1', 'Job', {}, {}],
  ['healthy', 'batch/v1', 'Job', {}, condition('Complete', 'True')],
  ['failed', 'batch/v1', 'Job', {}, condition('Failed', 'True')],
  ['progressing', 'apiextensions.k8s.io/v1', 'CustomResourceDefinition', {}, { conditions: null }],
  ['failed', 'apiextensions.k8s.io/v1', 'CustomResourceDefinition', {}, condition('NamesAccepted', 'False')],
  ['progressing', 'apiregistration.k8s.io/v1', 'APIService', {}, condition('Available', 'False')],
  ['healthy', 'apiregistration.k8s.io/v1', 'APIService', {}, condition('Available', 'True')],
  ['healthy', 'example.test/v1', 'Deployment', {}, 'a status of any shape'],
  ['progressing', 'example.test/v1', 'Widget', {}, condition('Ready', 'False')],
  ['progressing', 'example.test/v1', 'Widget', {}, condition('Ready', 'True', { observedGeneration: 1 })],
  ['failed', 'example.test/v1', 'Widget', {}, condition('Stalled', 'True')],
  ['healthy', 'v1', 'constructor', {}, {}],
])('%s: %s %s with %j and %j', (state, apiVersion, kind, spec, status) => {
  expect(healthByStatus({ apiVersion, kind, metadata: { name: 'x', generation: 2 }, spec, status }).state).toBe(state);
});

describe('with a node away', () => {
  const good = { node: 'here', updated: true, ready: true };
  const [old, stranded, homeless] = [
    { ...good, updated: false },
    { node: 'away', updated: false, ready: false },
    { updated: true, ready: false },
  ];

  test.each([
    ['a stranded pod is excused', [good, stranded], 2, 'healthy'],
    ['a pod that fails here is not', [good, { ...good, ready: false }, stranded], 3, 'progressing'],
    ['old pods prove nothing', [old, stranded], 2, 'offline'],
    ['nor does a pod that was ready when its node left', [old, { ...good, node: 'away' }], 2, 'offline'],
    ['a pod that was never made is not excused', [good, stranded], 3, 'progressing'],
    ['one pod may lack room', [good, homeless], 2, 'healthy'],
    ['two may not', [good, homeless, homeless], 3, 'progressing'],
    ['nor the only new one', [old, homeless], 1, 'progressing'],
    ['a rollout that it has no part in must finish', [good, old], 2, 'progressing'],
  ])('%s', (_, pods, wanted, state) => expect(healthByPods(pods, wanted, new Set(['away'])).state).toBe(state));
});

test('the node count rises at once, ignores a dip, and falls to the highest count of the wait', () => {
  const count = new SteadyCount(100);
  const story = [
    [0, 10],
    [10, 9],
    [90, 10],
    [150, 9],
    [200, 4],
    [249, 5],
    [250, 5],
    [260, 5],
    [360, 5],
    [361, 11],
  ];
  expect(story.map(([now, actual]) => count.next(actual, now))).toEqual([10, 10, 10, 10, 10, 10, 9, 9, 5, 11]);
});

describe('the pace', () => {
  const pass = (state: string, changes = [], target = 'a') => ({
    status: { target, addons: [{ state }], pools: [] },
    changes,
  });
  const fresh = () => {
    const pace = new Pace(300_000, () => 1);
    pace.isResyncDue(0);
    return pace;
  };

  test('retries ever more slowly up to a limit, afresh for a new target, and rests when all is well or offline', () => {
    const pace = fresh();
    const delays = Array.from({ length: 8 }, () => pace.after(pass('failed'), 0, 0).latestMs);
    expect(delays).toEqual([500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
    expect(pace.after(pass('failed', [], 'b'), 0, 0).latestMs).toBe(500);
    expect(pace.after(undefined, 0, 0).latestMs).toBe(1000);
    expect(pace.after(pass('offline'), 0, 0).latestMs).toBe(300_000);
  });

  test('slows a fight over one object, and forgets it after a quiet minute', () => {
    const pace = fresh();
    const repair = pass('healthy', [{ ref: { apiVersion: 'v1', kind: 'ConfigMap', name: 'c' }, outcome: 'repaired' }]);
    const gaps = Array.from({ length: 12 }, () => pace.after(repair, 0, 0).soonestMs);
    expect([gaps[0], gaps[2], gaps[4], gaps[11]]).toEqual([100, 100, 400, 10_000]);
    expect(pace.after(repair, 61_000, 61_000).soonestMs).toBe(100);
  });
});
