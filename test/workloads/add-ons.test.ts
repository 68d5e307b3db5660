// How the add-on manager judges the workloads that Rockpool upgrades.
import { expect, test } from 'vitest';
import { healthByStatus } from '../../cluster-agent/manager/health/conditions.ts';

const metadata = { name: 'till', uid: 'u', resourceVersion: '1', generation: 2 };

test.each([
  ['auto', 'progressing'],
  ['approve', 'healthy'],
])('a DaemonSet with "%s" and only old pods is %s', (mode, state) => {
  const live = {
    ...{ apiVersion: 'apps/v1', kind: 'DaemonSet', spec: { updateStrategy: { type: 'OnDelete' } } },
    metadata: { ...metadata, annotations: { 'rockpool.dev/upgrade': mode } },
    status: { observedGeneration: 2, desiredNumberScheduled: 2, currentNumberScheduled: 2, numberAvailable: 2 },
  };
  expect(healthByStatus(live).state).toBe(state);
});

test.each([
  ['progressing', 1, 'Complete', 'True'],
  ['healthy', 2, 'NodesAway', 'True'],
  ['offline', 2, 'NodesAway', 'False'],
  ['failed', 2, 'Halted', 'False'],
])('a StaticPodSet is %s at generation %i with %s, Ready %s', (state, observedGeneration, reason, ready) => {
  const conditions = [
    { type: 'Ready', status: ready, reason },
    { type: 'Stalled', status: reason === 'Halted' ? 'True' : 'False', reason },
  ];
  const live = {
    apiVersion: 'rockpool.dev/v1',
    kind: 'StaticPodSet',
    metadata,
    status: { observedGeneration, conditions },
  };
  expect(healthByStatus(live).state).toBe(state);
});
