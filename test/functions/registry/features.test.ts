import { expect, test } from 'vitest';
import { FEEDS } from '../../../functions/feed/items.ts';
import { ShiftLease } from '../../../functions/feed/shift-lease.ts';
import { credentialsSecret } from '../../../functions/registry/cluster-access.ts';
import { CLUSTERS } from '../../../functions/registry/items.ts';
import { requireCluster } from '../../../functions/registry/lookup.ts';
import { dispatchHandler } from '../../../functions/sweep/dispatch-handler.ts';
import { clusterResultSchema } from '../../../lib/operator/clusters.ts';
import { createClusterAgentToken } from '../../../lib/operator/nodes.ts';
import { addDialOutCluster } from '../../../lib/operator/onboarding/dial-out.ts';
import { testInvocation } from '../../support/platform.ts';
import { enrolUpdater } from '../deployer/test-deployer.ts';
import { refusal, TestRegistry } from '../operator/test-registry.ts';

test('a cluster that dials out has no secret, feed, sweep, deployer or pools', async () => {
  await using registry = await TestRegistry.start();
  const { operator, platform } = registry;
  const { cluster } = await operator.putCluster('ship', { dialOut: true });
  expect(cluster).toMatchObject({ access: 'dial-out', features: ['addons'], resources: [] });
  expect(await operator.putCluster('ship', { dialOut: true })).toEqual({ outcome: 'unchanged', cluster });
  await dispatchHandler(platform)({}, testInvocation());
  expect(registry.eventTypes()).toEqual(['ClusterAdded']);
  expect(await platform.secrets.get(credentialsSecret(cluster))).toBeUndefined();
  await expect(operator.createPool({ cluster: 'ship', name: 'deck' })).rejects.toMatchObject(refusal(409, /dials out/));
  await expect(addDialOutCluster(operator, { name: 'ship' })).rejects.toThrow('"rockpool release publish"');
  expect(await operator.removeCluster('ship')).toEqual({ outcome: 'removed', warnings: [] });
});

test('features that make no sense are refused, and only their own rights are asked of credentials', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, apiServer } = registry;
  const { connection } = apiServer;
  const refused = (request: object) => expect(operator.putCluster('shops', request)).rejects;
  await refused({}).toMatchObject(refusal(400, /either "connection" or "dialOut"/));
  await refused({ connection, eks: { name: 'a', region: 'eu-west-1' } }).toMatchObject(refusal(400, /no credentials/));
  await refused({ connection: { server: 'https://me:secret@host.invalid' } }).toMatchObject(refusal(400, /password/));
  await refused({ dialOut: true, features: ['pools'] }).toMatchObject(refusal(400, /cannot dial out/));
  await refused({ connection, features: ['holds'] }).toMatchObject(refusal(400, /needs the feature "pools"/));
  await refused({ connection, features: [] }).toMatchObject(refusal(400, /needs a feature/));
  await refused({ connection, features: ['addons'] }).toMatchObject(refusal(409, /has pools/));
  await expect(addDialOutCluster(operator, { name: 'shops' })).rejects.toThrow('remove it and add it again');

  apiServer.denied.add('create secrets');
  expect((await operator.putCluster('shops', { connection })).outcome).toBe('unchanged');
  await refused({ connection, features: ['pools', 'kubeadm'] }).toMatchObject(
    refusal(422, /create secrets in kube-system/),
  );
});

test('what a feature had goes with it, even if the change dies and is repeated', async () => {
  await using registry = await TestRegistry.start();
  const { operator, platform, apiServer } = registry;
  const change = (...features: ('pools' | 'addons')[]) =>
    operator.putCluster('shops', { connection: apiServer.connection, features });
  const dieAt = (fatal: string): void => {
    registry.beforeCall = (call) => {
      if (call !== fatal) return;
      registry.beforeCall = () => {};
      throw new Error('crashed');
    };
  };
  await change('pools', 'addons');
  await new ShiftLease(platform, await requireCluster(platform.table, 'shops'), 'a shift').take();
  await enrolUpdater(registry, (await createClusterAgentToken(operator, 'shops')).token);

  dieAt('devices.remove');
  await expect(change('pools')).rejects.toMatchObject({ status: 500 });
  await change('pools');
  expect([...registry.devices]).toEqual([]);

  dieAt('table.delete');
  await expect(change('addons')).rejects.toMatchObject({ status: 500 });
  expect((await change('addons')).cluster).toMatchObject({ phase: 'active', resources: [] });
  expect(await platform.table.query(FEEDS)).toEqual([]);
});

test('a cluster that was stored before there were features keeps what it was granted', () => {
  const stored = {
    name: 'a',
    uid: 'a',
    server: 'https://a.invalid',
    labels: {},
    graceSeconds: 50,
    resources: [],
    createdAt: 0,
  };
  expect(CLUSTERS.schema.parse(stored).features).toEqual(['pools', 'holds']);
});

test('labels are changed one by one, within their limit', async () => {
  await using registry = await TestRegistry.start();
  const { operator } = registry;
  const patch = (labels: object, name = 'ship') =>
    operator.call('PATCH', `/v1/clusters/${name}`, clusterResultSchema, { labels });
  await operator.putCluster('ship', { dialOut: true, labels: { sea: 'north', flag: 'no' } });
  await Promise.all([patch({ wave: '1' }), patch({ flag: null })]);
  const { outcome, cluster } = await patch({ wave: '1' });
  expect([outcome, cluster.labels]).toEqual(['unchanged', { sea: 'north', wave: '1' }]);
  const many = Object.fromEntries(Array.from({ length: 63 }, (_, index) => [`label-${index}`, '']));
  await expect(patch(many)).rejects.toMatchObject(refusal(400, /at most 64/));
  await expect(patch({}, 'other')).rejects.toMatchObject({ status: 404 });
});
