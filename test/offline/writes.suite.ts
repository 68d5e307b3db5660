// What a node writes while its link is gone, and what becomes of that when the link is back.
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { NODE_LEASES_PATH, NODES_PATH } from '../../lib/kube/resources.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { type DevNode, eventually, type TestFleet } from '../support/fleet.ts';
import { type Answer, type Api, objectSchema } from '../support/fleet-api.ts';
import { configMapsIn } from '../support/fleet-cluster.ts';
import { Informer } from '../support/fleet-informer.ts';
import { encodedByKubernetes, PROTOBUF, sendProtobuf, tokenFor } from './kubelet-bodies.ts';
import {
  createPod,
  forceDelete,
  onlyNode,
  ownPods,
  PODS,
  patch,
  patchStatus,
  podSchema,
  rebootOffline,
  reconnect,
  runPod,
  sendJson,
} from './steps.ts';

const EVENTS = '/api/v1/namespaces/default/events';
const CSI_NODES = '/apis/storage.k8s.io/v1/csinodes';
const CSI_NODE = { apiVersion: 'storage.k8s.io/v1', kind: 'CSINode', spec: { drivers: [] } };
const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

export function describeWrites(fleet: TestFleet): void {
  let node: DevNode;
  let kubelet: Api;
  let nodePath: string;

  function eventNamed(name: string): object {
    return {
      metadata: { name, namespace: 'default' },
      involvedObject: { kind: 'Pod', namespace: 'default', name: 'web', fieldPath: 'spec.containers{app}' },
      ...{ reason: 'Started', message: 'Démarré', type: 'Normal', count: 1, reportingComponent: 'kubelet' },
      source: { component: 'kubelet', host: node.name },
      ...{ firstTimestamp: '2024-02-29T10:00:00Z', lastTimestamp: '2024-02-29T10:00:00Z' },
    };
  }

  describe('writes, offline', () => {
    beforeAll(() => {
      node = onlyNode(fleet);
      kubelet = fleet.connect(node.connection);
      nodePath = `${NODES_PATH}/${node.name}`;
    });
    afterEach(async () => {
      await forceDelete(fleet);
      await reconnect(fleet, node);
    });

    it('lets kubelet boot on a link that is silently cut, and delivers what it said', async () => {
      const { admin } = fleet;
      const pod = await runPod(fleet, node, 'web');
      const leasePath = `${NODE_LEASES_PATH}/${node.name}`;
      const event = await encodedByKubernetes(admin, EVENTS, eventNamed('web.1'));
      const registration = (await admin.get(nodePath, {}, { accept: PROTOBUF })).body;
      const stranger = await encodedByKubernetes(admin, NODES_PATH, { metadata: { name: 'stranger' } });
      expect((await kubelet.get(`${CSI_NODES}/${node.name}`)).status).toBe(404);
      await kubelet.client.create(CSI_NODES, { metadata: { name: node.name }, spec: { drivers: [] } });

      await rebootOffline(node);
      expect((await sendProtobuf(kubelet, 'POST', NODES_PATH, registration)).json).toMatchObject({
        code: 409,
        reason: 'AlreadyExists',
      });
      expect((await sendProtobuf(kubelet, 'POST', NODES_PATH, stranger)).status).toBe(503);
      expect((await kubelet.get(`${CSI_NODES}/${node.name}`)).json.kind).toBe('CSINode');
      const lease = await kubelet.get(leasePath, {}, { accept: `${PROTOBUF},application/json` });
      expect(await sendProtobuf(kubelet, 'PUT', leasePath, lease.body)).toMatchObject({
        status: 200,
        body: lease.body,
      });
      expect(await tokenFor(kubelet, pod)).toMatch(/^[\w-]+\.[\w-]+\.[\w-]+$/);
      const nodeStatus = { status: { nodeInfo: { bootID: 'second' } } };
      expect((await patch(kubelet, `${nodePath}/status`, nodeStatus)).json).toMatchObject(nodeStatus);
      expect((await patchStatus(kubelet, pod, { message: 'rebooted' })).status).toBe(200);
      expect((await sendProtobuf(kubelet, 'POST', EVENTS, event)).status).toBe(201);

      await rebootOffline(node);
      // A repeat is not worth a write to the flash, so only one that comes after the last power cut is sure to count.
      const repeat = { count: 3, lastTimestamp: '2024-02-29T10:05:00Z' };
      expect((await patch(kubelet, `${EVENTS}/web.1`, repeat)).status).toBe(200);
      expect((await kubelet.get(nodePath)).json).toMatchObject(nodeStatus);
      expect((await kubelet.list('/api/v1/pods', ownPods(node))).items).toMatchObject([
        { status: { message: 'rebooted' } },
      ]);
      await reconnect(fleet, node);
      expect((await admin.get(nodePath)).json).toMatchObject(nodeStatus);
      expect((await admin.get(`${PODS}/web`)).json).toMatchObject({ status: { message: 'rebooted' } });
      expect((await admin.get(`${EVENTS}/web.1`)).json).toMatchObject({ ...eventNamed('web.1'), ...repeat });
    });

    it('answers a booting kubelet before it has found out that the link is silent', async () => {
      const registration = (await fleet.admin.get(nodePath, {}, { accept: PROTOBUF })).body;
      const read = (): Promise<Answer>[] => [
        kubelet.get(`${CSI_NODES}/${node.name}`),
        kubelet.get(`${NODE_LEASES_PATH}/${node.name}`, {}, { accept: `${PROTOBUF},application/json` }),
        kubelet.list('/api/v1/pods', ownPods(node)),
        kubelet.list(NODES_PATH, { fieldSelector: `metadata.name=${node.name}` }),
        kubelet.list('/api/v1/services'),
      ];
      await fleet.admin.apply(CSI_NODES, node.name, CSI_NODE);
      await Promise.all(read());
      // A busy machine may lose the race with the dial's timeout, but an agent that waits for that never wins it.
      await eventually(async () => {
        await rebootOffline(node);
        const answers = await Promise.all([sendProtobuf(kubelet, 'POST', NODES_PATH, registration), ...read()]);
        expect(answers.map(({ status }) => status)).toEqual([409, 200, 200, 200, 200, 200]);
        expect(await fleet.statusOf(node)).toMatchObject({ apiServer: 'reachable' });
      });
    });

    it('answers the writes that are under way as the link goes silent', async () => {
      const pod = await runPod(fleet, node, 'web');
      const event = await encodedByKubernetes(fleet.admin, EVENTS, eventNamed('web.2'));
      node.uplink.cut();
      const [status, created] = await Promise.all([
        patchStatus(kubelet, pod, { message: 'in flight' }),
        sendProtobuf(kubelet, 'POST', EVENTS, event),
        tokenFor(kubelet, pod),
      ]);
      expect([status.status, created.status]).toEqual([200, 201]);
      await reconnect(fleet, node);
      expect((await fleet.admin.get(`${PODS}/web`)).json).toMatchObject({ status: { message: 'in flight' } });
      expect((await fleet.admin.get(`${EVENTS}/web.2`)).status).toBe(200);
    });

    it("keeps a CNI's patch of its own Node, and refuses every other write", async () => {
      const { admin } = fleet;
      const pod = await runPod(fleet, node, 'web');
      const rule = { apiGroups: [''], resources: ['nodes', 'nodes/status', 'configmaps'], verbs: ['*'] };
      const cni = fleet.through(node, (await admin.createAccount('cni', [rule])).token);
      const reader = fleet.through(node);
      const address = (ip: string): object => ({ metadata: { annotations: { 'cni.example/public-ip': ip } } });
      for (const path of [nodePath, `${nodePath}/status`]) {
        expect((await patch(cni, path, address('10.0.0.1'))).status).toBe(200);
        expect((await patch(reader, path, address('10.0.0.9'))).status).toBe(403);
      }
      await cni.get(nodePath);

      await rebootOffline(node);
      expect((await patch(cni, `${nodePath}/status`, address('10.0.0.2'))).status).toBe(200);
      expect((await cni.get(nodePath)).json).toMatchObject(address('10.0.0.2'));
      const refused = await Promise.all([
        patch(reader, `${nodePath}/status`, address('10.0.0.9')),
        patch(cni, `${NODES_PATH}/another/status`, address('10.0.0.9')),
        patch(cni, nodePath, { spec: { unschedulable: true } }),
        patch(cni, `${nodePath}?dryRun=All`, address('10.0.0.9')),
        sendJson(cni, 'POST', configMapsIn('default'), { metadata: { name: 'note' } }),
        sendJson(cni, 'POST', EVENTS, eventNamed('cni.1')),
        sendJson(kubelet, 'POST', `${EVENTS}?dryRun=All`, eventNamed('dry.1')),
        patch(kubelet, `${PODS}/web`, { metadata: { labels: { a: 'b' } } }),
        patchStatus(kubelet, { ...pod, metadata: { ...pod.metadata, uid: 'another' } }, { message: 'stray' }),
        kubelet.send('DELETE', `${PODS}/web`),
      ]);
      expect(refused.map(({ status, json }) => [status, json.kind])).toEqual(refused.map(() => [503, 'Status']));

      await reconnect(fleet, node);
      expect((await admin.get(nodePath)).json).toMatchObject(address('10.0.0.2'));
    });

    it('returns with 100 pods: the heartbeat first, and then one write for each', async () => {
      const { admin } = fleet;
      const names = Array.from({ length: 100 }, (_, index) => `job-${index}`);
      // The stand-in kubelet leaves finished pods alone, so every write that is counted is the agent's.
      await node.killKubelet();
      const pods = await Promise.all(names.map((name) => createPod(fleet, node, name)));
      await forEachLimited(pods, 10, async (pod) => void (await patchStatus(admin, pod, { phase: 'Succeeded' })));
      await eventually(async () => {
        const { items } = await kubelet.list('/api/v1/pods', ownPods(node));
        expect(items).toMatchObject(pods.map(() => ({ status: { phase: 'Succeeded' } })));
      });
      await node.start();

      await fleet.cutOff(node);
      for (const message of ['first', 'second', 'last']) {
        // A few at a time, since on a busy machine a hundred handshakes at once outlast the client's patience.
        await forEachLimited(pods, 4, async (pod) => {
          expect((await patchStatus(kubelet, pod, { message })).status).toBe(200);
        });
      }
      const writes = async (): Promise<number> =>
        (await admin.metrics())('apiserver_request_total', { resource: 'pods', subresource: 'status', verb: 'PATCH' });
      const before = await writes();
      using leases = await admin.watch(NODE_LEASES_PATH, { resourceVersion: (await admin.get(PODS)).version });
      // Without the cloud's side nothing is relayed, so the heartbeat is kubelet's own.
      node.uplink.restore();
      node.uplink.cut('cloud');
      await eventually(async () => expect(await fleet.statusOf(node)).toMatchObject({ outbox: 0 }));

      const sent = await admin.client.list(PODS, podSchema);
      expect(sent.map(({ status }) => status.message)).toEqual(names.map(() => 'last'));
      expect((await writes()) - before).toBe(100);
      const firstWrite = Math.min(...sent.map(({ metadata }) => Number(metadata.resourceVersion)));
      expect(Number(leases.changes[0]?.object.metadata.resourceVersion)).toBeLessThan(firstWrite);
    });

    it('does not let a write that the API server keeps failing hold up the others', async () => {
      const { admin } = fleet;
      const stuck = await runPod(fleet, node, 'stuck', { labels: { guarded: 'true' } });
      const free = await runPod(fleet, node, 'free');
      await fleet.cutOff(node);
      for (const pod of [stuck, free]) await patchStatus(kubelet, pod, { message: 'owed' });
      // Its Service does not exist, so it fails closed and nothing is dialled.
      const webhook = {
        ...{ name: 'guard.shop.example', sideEffects: 'None', admissionReviewVersions: ['v1'] },
        clientConfig: { service: { namespace: 'default', name: 'absent' } },
        objectSelector: { matchLabels: { guarded: 'true' } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods/status'] }],
      };
      await admin.client.create(WEBHOOKS, { metadata: { name: 'guard' }, webhooks: [webhook] });
      onTestFinished(() => admin.client.delete(`${WEBHOOKS}/guard`));
      await eventually(async () => expect((await patchStatus(admin, stuck, { reason: 'Probe' })).status).toBe(500));

      node.uplink.restore();
      const owed = { status: { message: 'owed' } };
      await eventually(async () => expect((await admin.get(`${PODS}/free`)).json).toMatchObject(owed));
      await admin.client.delete(`${WEBHOOKS}/guard`);
      await eventually(async () => expect((await admin.get(`${PODS}/stuck`)).json).toMatchObject(owed));
    });

    it('shows kubelet that pods were deleted or recreated meanwhile, and writes to neither', async () => {
      const old = await Promise.all(['a', 'b'].map((name) => runPod(fleet, node, name)));
      using informer = new Informer(kubelet, '/api/v1/pods', ownPods(node));
      await eventually(() => expect(informer.names).toEqual(['a', 'b']));
      await fleet.cutOff(node);
      for (const pod of old) await patchStatus(kubelet, pod, { phase: 'Failed', message: 'the old one' });
      await forceDelete(fleet);
      const { uid } = (await createPod(fleet, node, 'b')).metadata;

      await reconnect(fleet, node);
      await eventually(() =>
        expect(informer.items).toMatchObject([{ metadata: { uid }, status: { phase: 'Running' } }]),
      );
      expect((await fleet.admin.client.get(`${PODS}/b`, podSchema)).status.message).toBeUndefined();
    });

    it('gives 410 to a client that saw a write the API server has not confirmed, across restarts too', async () => {
      const pod = await runPod(fleet, node, 'web');
      const [shown, spared] = [{ 'user-agent': 'shown/1' }, { 'user-agent': 'spared/1' }];
      const before = await kubelet.get('/api/v1/pods', ownPods(node), spared);
      await fleet.cutOff(node);
      await patchStatus(kubelet, pod, { message: 'unconfirmed' });
      const altered = await kubelet.list('/api/v1/pods', ownPods(node), shown);
      expect(altered.items).toMatchObject([{ status: { message: 'unconfirmed' } }]);
      const resume = (resourceVersion: string, headers: typeof shown) =>
        kubelet.watch('/api/v1/pods', { ...ownPods(node), resourceVersion }, headers);

      await rebootOffline(node);
      using offline = await resume(altered.version, shown);
      await reconnect(fleet, node);
      using online = await resume(altered.version, shown);
      await Promise.all([offline.ended, online.ended]);
      expect([offline.story, online.story]).toEqual([['ERROR 410'], ['ERROR 410']]);

      using untouched = await resume(before.version, spared);
      using relisted = await resume((await kubelet.get('/api/v1/pods', ownPods(node), shown)).version, shown);
      await forceDelete(fleet);
      await eventually(() =>
        expect([untouched, relisted].map(({ story }) => story.at(-1))).toEqual(['DELETED web', 'DELETED web']),
      );
    });

    it("starts after a torn write, says so, and still has kubelet's pods", async () => {
      await runPod(fleet, node, 'web');
      await runPod(fleet, node, 'newest');
      await rebootOffline(node, async () => {
        const folder = join(node.stateDir, 'store');
        const log = join(
          folder,
          (await readdir(folder))
            .filter((name) => name.endsWith('.log'))
            .sort()
            .at(-1) ?? '',
        );
        await writeFile(log, (await readFile(log)).subarray(0, -20));
      });
      expect(await fleet.statusOf(node)).toMatchObject({ store: { damaged: true, writable: true } });
      expect([['web'], ['newest', 'web']]).toContainEqual((await kubelet.list('/api/v1/pods', ownPods(node))).names);
    });

    it('admits to knowing nothing when its cache is wiped, and gets the full state back', async () => {
      const pod = await runPod(fleet, node, 'web');
      const shown = { 'user-agent': 'shown/1' };
      await fleet.cutOff(node);
      await patchStatus(kubelet, pod, { message: 'lost with the outbox' });
      const { version } = await kubelet.list('/api/v1/pods', ownPods(node), shown);
      await rebootOffline(node, () => rm(join(node.stateDir, 'store'), { recursive: true }));
      expect((await kubelet.list('/api/v1/pods', ownPods(node))).status).toBe(503);
      expect((await kubelet.list('/api/v1/services')).status).toBe(503);

      await fleet.heal();
      using resumed = await kubelet.watch('/api/v1/pods', { ...ownPods(node), resourceVersion: version }, shown);
      await eventually(() => expect(resumed.story).toEqual(['ERROR 410']));
      await runPod(fleet, node, 'later');
      await rebootOffline(node);
      expect((await kubelet.list('/api/v1/pods', ownPods(node))).names).toEqual(['later', 'web']);
      expect((await kubelet.list('/api/v1/services')).names).toContain('kubernetes');
      expect((await kubelet.client.get(nodePath, objectSchema)).metadata.name).toBe(node.name);
    });
  });
}
