import { isDeepStrictEqual } from 'node:util';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { ClusterAccess } from '../../functions/registry/cluster-access.ts';
import { requireCluster } from '../../functions/registry/lookup.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { NODE_LEASES_PATH, NODES_PATH } from '../../lib/kube/resources.ts';
import { FEATURES, type Feature } from '../../lib/operator/features.ts';
import { missingPermissions, type Permission, permissionsFor } from '../../lib/operator/onboarding/permissions.ts';
import { HELD_ANNOTATION, HOLDING_ANNOTATION, RELAYED_TAINT } from '../../lib/protocol/names.ts';
import { STATIC_POD_SETS_PATH } from '../../lib/protocol/workloads/static-pod-set.ts';
import { WorkloadStage } from '../functions/workloads/stage.ts';
import { addNode, addPod, bootstrapToken, ERRANDS, FED, hold, PODS, TOKENS } from './errands.ts';
import type { Stage } from './stage.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const EVERYTHING = { features: FEATURES, resources: FED };

const ownPermissions = (feature: Feature): Permission[] =>
  permissionsFor({ features: [feature], resources: feature === 'pools' ? FED : [] });

export function describeRights(stage: Stage): void {
  async function asFleet(): Promise<KubeClient> {
    const { platform } = stage.registry;
    return new ClusterAccess(platform).client(await requireCluster(platform.table, 'shops'));
  }

  /** Gives each permission to a group of its own, named for its place in the list. */
  async function grantOneByOne(permissions: readonly Permission[]): Promise<void> {
    const granting = permissions.map(async ({ group, resource, name, namespace, verb }, index) => {
      const [kind, metadata] = [namespace ? 'Role' : 'ClusterRole', { name: `right-${index}` }];
      const path = `${RBAC}/${namespace ? `namespaces/${namespace}/` : ''}${kind.toLowerCase()}`;
      const rule = { apiGroups: [group], resources: [resource], resourceNames: name && [name], verbs: [verb] };
      await stage.admin.create(`${path}s`, { metadata, rules: [rule] });
      const subjects = [{ kind: 'Group', ...metadata }];
      await stage.admin.create(`${path}bindings`, { metadata, roleRef: { kind, ...metadata }, subjects });
    });
    await Promise.all(granting);
  }

  function inGroups(indexes: readonly number[]): KubeClient {
    const identity = { 'impersonate-user': 'somebody', 'impersonate-group': indexes.map((index) => `right-${index}`) };
    return new KubeClient((request) =>
      stage.admin.transport({ ...request, headers: { ...request.headers, ...identity } }),
    );
  }

  describe("the fleet's rights", () => {
    it('suffice for each feature, and are withdrawn with it', async () => {
      await stage.add({ enable: [...FEATURES] });
      const cloud = await asFleet();
      for (const feature of FEATURES) await ERRANDS[feature](stage.admin, cloud);

      await stage.add({ disable: ['holds', 'kubeadm', 'node-removal', 'workloads'] });
      await expect
        .poll(() => missingPermissions(cloud, EVERYTHING))
        .toEqual([
          'get, list, patch, delete pods',
          'delete nodes',
          'delete leases.coordination.k8s.io in kube-node-lease',
          'create, delete secrets in kube-system',
          'list daemonsets.apps',
          'patch daemonsets/status.apps',
          'list controllerrevisions.apps',
          'list staticpodsets.rockpool.dev',
          'patch staticpodsets/status.rockpool.dev',
          'create events',
        ]);
      // Deleting the resource would delete the operator's own sets.
      expect(await stage.admin.list(STATIC_POD_SETS_PATH, z.unknown())).toEqual([]);
      await ERRANDS.pools(stage.admin, cloud);
      await stage.add({ disable: ['pools'] });
      await ERRANDS.addons(stage.admin, cloud);
      expect((await stage.installed()).filter((path) => path.includes('rockpool-cloud'))).toEqual([
        `${RBAC}/namespaces/rockpool-system/roles/rockpool-cloud`,
        `${RBAC}/namespaces/rockpool-system/rolebindings/rockpool-cloud`,
      ]);
    });

    it('are each needed', async () => {
      await stage.add({ enable: [...FEATURES] });
      const rights = FEATURES.flatMap((feature) =>
        ownPermissions(feature).map((permission) => ({ feature, permission })),
      );
      await grantOneByOne(rights.map(({ permission }) => permission));
      const all = [...rights.keys()];
      await expect.poll(() => missingPermissions(inGroups(all), EVERYTHING)).toEqual([]);
      for (const { feature, permission } of rights) {
        // Two features may ask for the same right.
        const others = all.filter((index) => !isDeepStrictEqual(rights[index]?.permission, permission));
        const errand = ERRANDS[feature](stage.admin, inGroups(others));
        await expect(errand, JSON.stringify(permission)).rejects.toThrow(/forbidden/);
      }
    });

    it('reach no further than their purpose', async () => {
      await stage.add({ enable: [...FEATURES] });
      const { admin } = stage;
      const cloud = await asFleet();
      const [name, stranger] = [await addNode(admin), await addNode(admin, {})];
      await addPod(admin, name);
      await admin.create(TOKENS, { metadata: { name: 'precious' } });
      const [pod, node] = [`${PODS}/${name}`, `${NODES_PATH}/${name}`];
      // A dry run is judged as any write is, and spoils nothing while a policy is still taking effect.
      const dry = { query: { dryRun: 'All' } };
      const patching = (path: string, patch: object) => (client: KubeClient) =>
        client.patch(path, 'strategic', patch, dry);
      const creating = (secret: object) => (client: KubeClient) => client.create(TOKENS, secret, dry);
      const other = { key: 'other', effect: 'NoSchedule' };
      const workloads = await WorkloadStage.on(admin, cloud);
      const [daemon] = await workloads.addNodes(1);
      await workloads.addDaemonSet();
      const daemonStatus = `${workloads.daemonSet}/status`;
      const recording = (component: string, kind: string) => (client: KubeClient) => {
        const event = {
          metadata: { name },
          source: { component },
          involvedObject: { kind, namespace: 'default', name },
        };
        return client.create('/api/v1/namespaces/default/events', event, dry);
      };
      const attempts: Record<string, (client: KubeClient) => Promise<unknown>> = {
        "a pod's image": patching(pod, { spec: { containers: [{ name: 'app', image: 'other' }] } }),
        "a pod's deadline": patching(pod, { spec: { activeDeadlineSeconds: 1 } }),
        "a pod's label": patching(pod, { metadata: { labels: { app: null } } }),
        "a pod's annotation": patching(pod, { metadata: { annotations: { other: 'x' } } }),
        "a pod's finalizers": patching(pod, { metadata: { finalizers: ['example.com/stay'] } }),
        "a Node's label": patching(node, { metadata: { labels: { trusted: 'yes' } } }),
        "a Node's annotation": patching(node, { metadata: { annotations: { other: 'x' } } }),
        'a label, by way of status': patching(`${node}/status`, { metadata: { labels: { trusted: 'yes' } } }),
        'a cordon': patching(node, { spec: { unschedulable: true } }),
        "another's taint": patching(node, { spec: { taints: null } }),
        'a taint that evicts': patching(node, {
          spec: { taints: [other, { key: RELAYED_TAINT, effect: 'NoExecute' }] },
        }),
        "a Node's address": patching(`${node}/status`, {
          status: { addresses: [{ type: 'InternalIP', address: '192.0.2.9' }] },
        }),
        'another condition': patching(`${node}/status`, {
          status: { conditions: [{ type: 'DiskPressure', status: 'True' }] },
        }),
        "a Lease's holder": patching(`${NODE_LEASES_PATH}/${name}`, { spec: { holderIdentity: 'other' } }),
        'deleting a Node in no pool': (client) => client.delete(`${NODES_PATH}/${stranger}`, dry),
        'deleting a pod of no DaemonSet': (client) => client.delete(pod, dry),
        "deleting a DaemonSet's pod by force": (client) =>
          client.delete(`${PODS}/${daemon}`, { query: { ...dry.query, gracePeriodSeconds: 0 } }),
        "a DaemonSet's counts": patching(daemonStatus, { status: { numberReady: 1 } }),
        "a DaemonSet's annotation": patching(daemonStatus, {
          metadata: { annotations: { 'rockpool.dev/upgrade': 'x' } },
        }),
        "another's Event": recording('kubelet', 'DaemonSet'),
        'an Event about a pod': recording('rockpool', 'Pod'),
        'an ordinary Secret': creating({ ...bootstrapToken(), type: 'Opaque' }),
        'a token that lasts': creating(bootstrapToken({ expiration: undefined })),
        'a token in another group': creating(bootstrapToken({ 'auth-extra-groups': 'system:bootstrappers:admins' })),
        'deleting an ordinary Secret': (client) => client.delete(`${TOKENS}/precious`, dry),
      };
      for (const [message, attempt] of Object.entries(attempts)) {
        await expect.poll(() => attempt(cloud).catch(String), { message }).toContain('Rockpool may only');
        await attempt(admin);
      }
      await workloads.clear();
      for (const feature of FEATURES) await ERRANDS[feature](admin, cloud);
    });

    it('are used to release the held pods before the right to do so goes, even if the change dies half-way', async () => {
      await stage.add();
      const { admin } = stage;
      const name = await addNode(admin);
      await addPod(admin, name);
      const cloud = await asFleet();
      const state = async (): Promise<string> =>
        JSON.stringify(await Promise.all([PODS, NODES_PATH].map((path) => admin.get(`${path}/${name}`, z.unknown()))));
      await expect.poll(() => hold(admin, cloud, name).then(state)).toContain(HELD_ANNOTATION);
      const { registry } = stage;
      registry.beforeCall = (call) => {
        if (call === 'table.put') vi.mocked(registry.platform.eks.token).mockRejectedValueOnce(new Error('crashed'));
      };
      await expect(stage.add({ disable: ['holds'] })).rejects.toMatchObject({ status: 500 });
      registry.beforeCall = () => {};
      await stage.add();
      expect((await stage.installed()).join()).not.toContain('pods');
      expect(await state()).toContain('"tolerationSeconds":6');
      expect(await state()).not.toMatch(new RegExp(`${HELD_ANNOTATION}|${HOLDING_ANNOTATION}`));
    });
  });
}
