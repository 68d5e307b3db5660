// The real report and sweep handlers, and an API server on which kubelet last renewed its own Lease long ago.
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { NODE_LEASES_PATH, NODES_PATH } from '../../../lib/kube/resources.ts';
import { listen } from '../../../lib/net/listen.ts';
import { createAuthority, issue } from '../../../lib/pki/certificates.ts';
import { POOL_LABEL } from '../../../lib/protocol/names.ts';
import { STATIC_POD_SETS_PATH } from '../../../lib/protocol/workloads/static-pod-set.ts';
import { createTestPlatform } from '../../support/platform.ts';
import { registerCluster, TestPool } from '../pools/test-pool.ts';

const NODE = {
  metadata: { name: 'a', resourceVersion: '1', labels: { [POOL_LABEL]: 'leeds' } },
  status: { conditions: [{ type: 'Ready', status: 'True' }] },
};
const LEASE = { metadata: { name: 'a', managedFields: [{ manager: 'kubelet', time: '2020-01-01T00:00:00Z' }] } };
const SET = {
  metadata: { name: 'gateway', uid: 'u', resourceVersion: '1', generation: 1 },
  spec: {
    ...{ nodeSelector: {}, upgrade: 'auto', maxUnavailable: 1, minReadySeconds: 1, progressDeadlineSeconds: 60 },
    adopt: false,
    template: { metadata: { namespace: 'default' }, spec: { containers: [{ name: 'app', image: 'app:1' }] } },
  },
};
const COLLECTIONS: Record<string, object[]> = {
  [NODES_PATH]: [NODE],
  [NODE_LEASES_PATH]: [LEASE],
  [STATIC_POD_SETS_PATH]: [SET],
};

/** `onPhase` hears the first reason that the set's status is given. The set is gone after that, so the sweep ends. */
async function serve(onPhase: (phase: string | undefined) => void) {
  const authority = await createAuthority('mock');
  const collections = { ...COLLECTIONS };
  const credential = await issue(authority, { commonName: 'api', hosts: ['127.0.0.1'] });
  const server = createServer(credential, async (request, response) => {
    const [path = ''] = (request.url ?? '').split('?');
    const body = await text(request);
    if (path === `${STATIC_POD_SETS_PATH}/gateway/status`) {
      onPhase(/"reason":"(\w+)"/.exec(body)?.[1]);
      collections[STATIC_POD_SETS_PATH] = [];
    }
    const single = { [`${NODES_PATH}/a`]: NODE, [`${NODE_LEASES_PATH}/a`]: LEASE }[path];
    response.end(JSON.stringify(single ?? { metadata: {}, items: collections[path] ?? [] }));
  });
  const port = await listen(server, { host: '127.0.0.1', port: 0 }, 'a mock API server');
  onTestFinished(() => server.close().closeAllConnections());
  return { server: `https://127.0.0.1:${port}`, ca: authority.cert };
}

it.each([
  ['goes to a metered node whose uplink works', { metered: true, uplink: true, laterMs: 0 }, 'Progressing'],
  ['waits for one whose uplink is down', { metered: true, uplink: false, laterMs: 0 }, 'NodesAway'],
  ['waits for one whose heartbeats have stopped', { metered: true, uplink: true, laterMs: 300_000 }, 'NodesAway'],
  ['goes by the Lease alone in any other pool', { metered: false, uplink: true, laterMs: 0 }, 'NodesAway'],
])('an upgrade %s', async (_, { metered, uplink, laterMs }, expected) => {
  await using platform = await createTestPlatform();
  const phases: (string | undefined)[] = [];
  const connection = await serve((phase) => phases.push(phase));
  const cluster = await registerCluster(platform, connection, { features: ['pools', 'workloads'], graceSeconds: 600 });
  const pool = await TestPool.register(platform, cluster, 'leeds', ['a'], { metered });
  await pool.report('a', { type: 'claim', beats: [pool.beat('a', { uplink })] });
  platform.clock.offsetMs += laterMs;
  await pool.sweep();
  expect(phases).toEqual([expected]);
});
