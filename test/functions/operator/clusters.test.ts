import { expect, test } from 'vitest';
import { credentialsSecret } from '../../../functions/registry/cluster-access.ts';
import { POOLS } from '../../../functions/registry/items.ts';
import { startMockApiServer } from './mock-api-server.ts';
import { refusal, TestRegistry } from './test-registry.ts';

test('adding a cluster stores its credentials as a secret only, and starts its feed', async () => {
  await using registry = await TestRegistry.start();
  const { operator, platform, apiServer } = registry;
  const { connection } = apiServer;
  const resources = ['widgets.example.com', 'endpointslices', 'ConfigMap', 'configmaps'];
  const { outcome, cluster } = await operator.putCluster('shops', { connection, resources });

  expect(outcome).toBe('created');
  expect(cluster).toMatchObject({
    phase: 'active',
    graceSeconds: 50,
    resources: ['services', 'endpointslices.discovery.k8s.io', 'configmaps', 'widgets.example.com'],
  });
  expect(await operator.listClusters()).toEqual([cluster]);
  expect(JSON.parse((await platform.secrets.get(credentialsSecret(cluster))) ?? '')).toEqual({
    format: 1,
    ...connection,
  });
  expect(registry.eventTypes()).toEqual(['ClusterAdded', 'FeedShiftDue']);
  expect(JSON.stringify([cluster, await registry.stored(), registry.logged])).not.toContain('good-token');
});

test('adding again keeps the uid and what is left out, and restarts the feed only when it must', async () => {
  await using registry = await TestRegistry.start();
  const { operator, platform } = registry;
  const { connection } = registry.apiServer;
  const { cluster } = await operator.putCluster('shops', { connection, graceSeconds: 8, resources: ['configmaps'] });
  platform.sentEvents.length = 0;

  expect(await operator.putCluster('shops', { connection })).toEqual({ outcome: 'unchanged', cluster });
  expect((await operator.putCluster('shops', { connection, labels: { env: 'prod' } })).outcome).toBe('changed');
  expect(registry.eventTypes()).toEqual([]);
  await operator.putCluster('shops', { connection, resources: [] });
  await operator.putCluster('shops', { connection: { ...connection, token: 'good-too' } });
  expect(registry.eventTypes()).toEqual(['FeedShiftDue', 'FeedShiftDue']);
  expect(await operator.listClusters()).toMatchObject([{ uid: cluster.uid, graceSeconds: 8, labels: { env: 'prod' } }]);
});

test('nothing is stored for a cluster that the functions could not use', async () => {
  await using registry = await TestRegistry.start();
  const { connection, denied } = registry.apiServer;
  const gone = await startMockApiServer();
  gone[Symbol.dispose]();
  const refused = (request: object) =>
    expect(registry.operator.putCluster('shops', { connection, ...request })).rejects;

  await refused({ connection: gone.connection }).toMatchObject(refusal(422, /ECONNREFUSED/));
  await refused({ connection: { ...connection, ca: gone.connection.ca } }).toMatchObject(refusal(422, /trust its CA/));
  await refused({ connection: { ...connection, ca: 'junk', cert: 'junk' } }).toMatchObject({ status: 422 });
  await refused({ connection: { ...connection, token: 'bad' } }).toMatchObject(refusal(422, /Check the credentials/));
  await refused({ resources: ['secret'] }).toMatchObject(refusal(400, /never carries Secrets/));
  await refused({ resources: ['bindings'] }).toMatchObject(refusal(400, /cannot be listed and watched/));
  await refused({ resources: ['gadgets.example.org'] }).toMatchObject(refusal(400, /serves no resource/));
  await refused({ graceSecond: 8 }).toMatchObject(refusal(400, /graceSecond/));
  denied.add('watch services').add('patch leases');
  await refused({}).toMatchObject(refusal(422, /watch services; patch leases.coordination.k8s.io in kube-node-lease/));
  expect(registry.calls.filter((call) => call.endsWith('.put'))).toEqual([]);
});

test('a name and a cluster belong together', async () => {
  await using registry = await TestRegistry.start();
  using other = await startMockApiServer();
  const { operator } = registry;
  const { connection } = registry.apiServer;
  const differentCluster = refusal(409, /belongs to a different cluster/);
  await operator.putCluster('shops', { connection, kubeSystemUid: 'one' });

  await expect(operator.putCluster('shops', { connection: other.connection })).rejects.toMatchObject(differentCluster);
  const rebuilt = { connection, kubeSystemUid: 'two' };
  await expect(operator.putCluster('shops', rebuilt)).rejects.toMatchObject(differentCluster);
  await expect(operator.putCluster('twin', { connection })).rejects.toMatchObject(
    refusal(409, /registered as "shops"/),
  );
  const moved = await operator.putCluster('shops', { connection: other.connection, kubeSystemUid: 'one' });
  expect(moved.cluster.server).toBe(other.connection.server);
});

test('adding a cluster several times at once adds it once', async () => {
  await using registry = await TestRegistry.start();
  const { connection } = registry.apiServer;
  const results = await Promise.all([1, 2, 3].map(() => registry.operator.putCluster('shops', { connection })));
  expect(new Set(results.map(({ cluster }) => cluster.uid)).size).toBe(1);
  expect(await registry.operator.listClusters()).toMatchObject([{ phase: 'active' }]);
});

test('a repeat finishes an addition, whichever step it crashed at', async () => {
  await using registry = await TestRegistry.start();
  const { operator, platform, apiServer } = registry;
  const add = () => operator.putCluster('shops', { connection: apiServer.connection });
  let step = 0;
  for (; await registry.crashAfter(step, add); step++) {
    const { cluster } = await add();
    expect(await operator.listClusters()).toMatchObject([{ phase: 'active' }]);
    expect(await platform.secrets.get(credentialsSecret(cluster))).toContain('good-token');
    expect(new Set(registry.eventTypes())).toEqual(new Set(['ClusterAdded', 'FeedShiftDue']));
    await operator.removeCluster('shops');
    platform.sentEvents.length = 0;
  }
  expect(step).toBeGreaterThan(4);
});

test('a new grace period reaches the rosters, whichever step its change crashed at', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, platform, apiServer } = registry;
  const version = async () => (await platform.table.get(POOLS, 'shops/shop'))?.value.rosterVersion ?? 0;
  for (let step = 0, crashed = true; crashed; step++) {
    const before = await version();
    const change = () => operator.putCluster('shops', { connection: apiServer.connection, graceSeconds: 8 + step });
    crashed = await registry.crashAfter(step, change);
    await change();
    expect(await version()).toBeGreaterThan(before);
    expect(platform.published.at(-1)?.payload.toString()).toContain(`"graceSeconds":${8 + step},`);
  }
});
