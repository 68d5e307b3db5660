// Passes that run out of time, on an API server that never answers for some paths.
import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { DAEMON_SETS_PATH } from '../../../functions/workloads/daemon-sets.ts';
import { Nodes } from '../../../functions/workloads/nodes.ts';
import { passOver } from '../../../functions/workloads/sweep.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { STATIC_POD_SETS_PATH } from '../../../lib/protocol/workloads/static-pod-set.ts';
import { createLogger } from '../../../lib/runtime/log.ts';

const staticPodSet = (name: string) => ({
  metadata: { name, uid: name, resourceVersion: name, generation: 1 },
  spec: {
    ...{ nodeSelector: {}, upgrade: 'auto', maxUnavailable: 1, minReadySeconds: 1, progressDeadlineSeconds: 60 },
    ...{ adopt: false, template: { metadata: { namespace: 'default' }, spec: { containers: [] } } },
  },
});

const daemonSet = (name: string) => ({
  metadata: {
    namespace: 'shop',
    name,
    uid: name,
    resourceVersion: name,
    annotations: { 'rockpool.dev/upgrade': 'auto' },
  },
  spec: { selector: {}, updateStrategy: { type: 'RollingUpdate' }, template: { metadata: {}, spec: {} } },
  status: {},
});

const COLLECTIONS: Record<string, object[]> = {
  [STATIC_POD_SETS_PATH]: ['gateway', 'router'].map(staticPodSet),
  [DAEMON_SETS_PATH]: ['scanner', 'till'].map(daemonSet),
};

/** Gives the workloads whose status was written before a call to a slow path used up the sweep's time. */
async function reachedDespite(slow: RegExp): Promise<string[]> {
  const time = new AbortController();
  const { signal } = time;
  const reached: string[] = [];
  const client = new KubeClient(async ({ path }) => {
    if (slow.test(path)) time.abort();
    signal.throwIfAborted();
    reached.push(...(/\w+(?=\/status$)/.exec(path) ?? []));
    const answer = JSON.stringify({ metadata: {}, items: COLLECTIONS[path.split('?')[0] ?? ''] });
    return { status: 200, headers: {}, body: Readable.from([Buffer.from(answer)]) };
  });
  const nodes = await Nodes.of(client, Date.now, { takenAt: 0, byName: new Map() }, async () => new Set());
  const platform = { now: Date.now, log: createLogger('silent'), events: { put: async () => {} } };
  await passOver({ platform, cluster: 'shops', client, nodes, signal }).catch(() => {});
  expect(signal.aborted).toBe(true);
  return reached.sort();
}

it('slow DaemonSets hold up no StaticPodSet', async () => {
  expect(await reachedDespite(/daemonsets/)).toEqual(['gateway', 'router']);
});

it.each([
  [/scanner/, 'till'],
  [/gateway/, 'router'],
])('a workload that is always slow does not keep the next from every sweep: %s', async (slow, next) => {
  await expect.poll(() => reachedDespite(slow), { interval: 1, timeout: 10_000 }).toContain(next);
});
