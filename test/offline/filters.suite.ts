// What the pool's filters show each client, from the replica and when reads are passed through.
import { gunzipSync } from 'node:zlib';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import { enrol } from '../../lib/link/enrol.ts';
import { removeNode } from '../../lib/operator/nodes.ts';
import { createSigningRequest, generateKey } from '../../lib/pki/certificates.ts';
import type { Filters } from '../../lib/protocol/roster.ts';
import { readCloudEndpoint } from '../../local/cloud/control.ts';
import { type DevNode, eventually, type TestFleet } from '../support/fleet.ts';
import type { Api, ApiObject, Watch } from '../support/fleet-api.ts';
import { READ_POOL_DATA, servicesIn, slicesIn } from '../support/fleet-cluster.ts';

const as = (client: string) => ({ 'user-agent': `${client}/v1.34.3 (linux/amd64)` });
const [KUBE_PROXY, BYSTANDER] = [as('kube-proxy'), as('bystander')];

/** Where each endpoint of every slice here is. */
const [HERE, NEIGHBOUR, FAR, NOWHERE] = ['10.7.0.1', '10.7.0.2', '10.7.0.3', '10.7.0.4'];
const EVERYWHERE = [HERE, NEIGHBOUR, FAR, NOWHERE];

const NAMES = [
  {
    ...{ whose: "Rockpool's", topology: 'rockpool.dev/topology', node: 'node', pool: 'pool' },
    ...{ nodePorts: 'rockpool.dev/node-port-pools', cloudOnly: 'rockpool.dev/cloud-only' },
  },
  {
    ...{ whose: "OpenYurt's", topology: 'openyurt.io/topologyKeys' },
    ...{ node: 'kubernetes.io/hostname', pool: 'openyurt.io/nodepool' },
    ...{ nodePorts: 'nodeport.openyurt.io/listen', cloudOnly: 'svc.openyurt.io/discard' },
  },
];

function addressesIn(slice: ApiObject | undefined): string[] {
  const { endpoints } = z.object({ endpoints: z.array(z.object({ addresses: z.array(z.string()) })) }).parse(slice);
  return endpoints.flatMap(({ addresses }) => addresses);
}

function lastOf({ changes }: Watch): ApiObject | undefined {
  return changes.at(-1)?.object;
}

export function describeFilters(fleet: TestFleet): void {
  let node: DevNode;
  let neighbour: DevNode;
  let agent: Api;
  let count = 0;

  function annotate(name: string, annotations: Record<string, string | null>): Promise<unknown> {
    return fleet.admin.client.patch(`${servicesIn('default')}/${name}`, 'merge', { metadata: { annotations } });
  }

  function setFilters(filters: Partial<Filters>): Promise<unknown> {
    return fleet.dev.operator.patchPool({ cluster: 'dev', name: node.pool, settings: { filters } });
  }

  /** A NodePort Service with its slice. Resolves with their name, once the agent has both. */
  async function createService(padding = ''): Promise<string> {
    const name = `filtered-${++count}`;
    await fleet.admin.putService('default', name, { type: 'NodePort' });
    const nodes = [node.name, neighbour.name, 'newcomer', undefined];
    await fleet.admin.apply(slicesIn('default'), name, {
      ...{ apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', addressType: 'IPv4' },
      metadata: { labels: { 'kubernetes.io/service-name': name }, annotations: { padding } },
      endpoints: EVERYWHERE.map((address, at) => ({ addresses: [address], nodeName: nodes[at] })),
    });
    await eventually(async () => expect((await agent.list(slicesIn())).names).toContain(name));
    return name;
  }

  /** Lists one name and watches from there, as an informer does. */
  async function follow(path: string, name: string, client: typeof KUBE_PROXY): Promise<Watch> {
    const fieldSelector = `metadata.name=${name}`;
    const { version } = await agent.list(path, { fieldSelector }, client);
    return agent.watch(path, { fieldSelector, resourceVersion: version }, client);
  }

  async function expectShown(watch: Watch, name: string, client: typeof KUBE_PROXY, wanted: string[]): Promise<void> {
    await eventually(() => expect(addressesIn(lastOf(watch))).toEqual(wanted));
    const { items } = await agent.list(slicesIn(), { fieldSelector: `metadata.name=${name}` }, client);
    expect(addressesIn(items[0])).toEqual(wanted);
    const got = await agent.get(`${slicesIn('default')}/${name}`, { resourceVersion: 0 }, client);
    expect(addressesIn(got.json)).toEqual(wanted);
  }

  function describeAnnotations(source: string): void {
    it.each(NAMES)('keeps endpoints to the pool or the node, by $whose annotation', async (names) => {
      const name = await createService();
      using watch = await follow(slicesIn(), name, KUBE_PROXY);
      using bystander = await follow(slicesIn(), name, BYSTANDER);
      expect(watch.source).toBe(source);

      await annotate(name, { [names.topology]: names.pool });
      await expectShown(watch, name, KUBE_PROXY, [HERE, NEIGHBOUR, NOWHERE]);
      await annotate(name, { [names.topology]: names.node });
      await expectShown(watch, name, KUBE_PROXY, [HERE, NOWHERE]);
      expect((await agent.list(slicesIn(), {}, BYSTANDER)).items).toEqual((await fleet.admin.get(slicesIn())).items);
      await annotate(name, { [names.topology]: null });
      await expectShown(watch, name, KUBE_PROXY, EVERYWHERE);
      expect([watch.story, bystander.story]).toEqual([Array(3).fill(`MODIFIED ${name}`), []]);
    });

    it.each(NAMES)('closes NodePorts and hides cloud-only Services, by $whose annotations', async (names) => {
      const name = await createService();
      using watch = await follow(servicesIn(), name, KUBE_PROXY);
      using bystander = await follow(servicesIn(), name, BYSTANDER);
      expect(watch.source).toBe(source);
      const path = `${servicesIn('default')}/${name}`;

      for (const pools of ['pool-2', 'pool-1,pool-2', '-pool-1,*', '-pool-2,*']) {
        await annotate(name, { [names.nodePorts]: pools });
      }
      await annotate(name, { [names.cloudOnly]: 'true' });
      await annotate(name, { unrelated: 'change' });
      await eventually(() => expect(watch.story).toContain(`DELETED ${name}`));
      expect((await agent.list(servicesIn(), {}, KUBE_PROXY)).names).not.toContain(name);
      expect((await agent.get(path, {}, KUBE_PROXY)).status).toBe(404);
      expect((await agent.get(path, {}, BYSTANDER)).status).toBe(200);
      await annotate(name, { [names.cloudOnly]: null });

      await eventually(() => expect([watch.changes.length, bystander.changes.length]).toEqual([6, 7]));
      const told = ({ changes }: Watch): string[] =>
        changes.map(({ type, object }) => `${type} ${JSON.stringify(object).includes('"nodePort"') ? 'open' : 'shut'}`);
      expect(told(watch).join()).toBe(
        'MODIFIED shut,MODIFIED open,MODIFIED shut,MODIFIED open,DELETED open,ADDED open',
      );
      expect(watch.changes[0]?.object).toMatchObject({ spec: { type: 'ClusterIP' } });
      expect(told(bystander)).toEqual(Array(7).fill('MODIFIED open'));
    });

    it('gives a list that the API server gzips headers that match its body', async () => {
      const name = await createService('x'.repeat(200_000));
      onTestFinished(() => fleet.admin.client.delete(`${slicesIn('default')}/${name}`));
      await annotate(name, { 'rockpool.dev/topology': 'node' });
      const request = { ...KUBE_PROXY, 'accept-encoding': 'gzip' };
      expect((await fleet.admin.get(slicesIn(), {}, request)).headers['content-encoding']).toBe('gzip');
      await eventually(async () => {
        const { headers, body, source: from } = await agent.get(slicesIn(), {}, request);
        expect([from, Number(headers['content-length'] ?? body.length)]).toEqual(['upstream', body.length]);
        const list = JSON.parse((headers['content-encoding'] ? gunzipSync(body) : body).toString());
        const items: ApiObject[] = list.items;
        expect(addressesIn(items.find(({ metadata }) => metadata.name === name))).toEqual([HERE, NOWHERE]);
      });
    });
  }

  describe('filters', () => {
    beforeAll(async () => {
      ({ follower: node, leader: neighbour } = await fleet.heal());
      const rule = { apiGroups: [''], resources: ['nodes'], verbs: ['get', 'list', 'watch'] };
      agent = fleet.through(node, (await fleet.admin.createAccount('filtered', [READ_POOL_DATA, rule])).token);
    });

    describe('with the cloud stopped', () => {
      beforeAll(async () => {
        await fleet.dev.stopCloud();
        await eventually(async () => expect((await fleet.statusOf(node)).replica.fresh).toBe(false));
        return () => fleet.heal();
      });
      describeAnnotations('upstream');
    });

    describe('from the replica', () => describeAnnotations('replica'));

    it('follows the choice of clients under an open watch', async () => {
      const name = await createService();
      await annotate(name, { 'rockpool.dev/topology': 'node' });
      using watch = await follow(slicesIn(), name, as('Chosen'));
      await setFilters({ serviceTopology: ['kube-proxy', 'chosen'] });
      await expectShown(watch, name, as('Chosen'), [HERE, NOWHERE]);
      await setFilters({ serviceTopology: ['kube-proxy'] });
      await expectShown(watch, name, as('Chosen'), EVERYWHERE);
    });

    it('gives 410 to a client whose filtered view an agent has forgotten by restarting', async () => {
      const name = await createService();
      await annotate(name, { 'rockpool.dev/topology': 'node' });
      const query = { fieldSelector: `metadata.name=${name}` };
      const { version } = await eventually(async () => {
        const list = await agent.list(slicesIn(), query, KUBE_PROXY);
        expect(addressesIn(list.items[0])).toEqual([HERE, NOWHERE]);
        return list;
      });
      await node.kill();
      await annotate(name, { 'rockpool.dev/topology': null });
      await fleet.heal();
      using watch = await agent.watch(slicesIn(), { ...query, resourceVersion: version }, KUBE_PROXY);
      await watch.ended;
      expect(watch.story).toEqual(['ERROR 410']);
    });

    // Last, because the newcomer's Node stays.
    it("shows a chosen client only its pool's Nodes, and follows the roster under open watches", async () => {
      const { admin, dev } = fleet;
      const name = await createService();
      await admin.client.create(NODES_PATH, { metadata: { name: 'newcomer' } });
      const { version } = await agent.list(NODES_PATH, {}, as('cni'));
      using unfiltered = await agent.watch(NODES_PATH, { resourceVersion: version }, as('cni'));
      await setFilters({ poolNodes: ['cni'] });
      await unfiltered.ended;
      using nodes = await agent.watch(NODES_PATH, { resourceVersion: version }, as('cni'));
      const comings = (): string[] => nodes.story.filter((event) => !event.startsWith('MODIFIED'));
      await eventually(() => expect(comings()).toEqual(['DELETED newcomer']));
      expect((await agent.list(NODES_PATH, {}, as('cni'))).names).toEqual(dev.nodeNames);
      expect((await agent.list(NODES_PATH, {}, BYSTANDER)).names).toContain('newcomer');
      using slices = await follow(slicesIn(), name, KUBE_PROXY);
      await annotate(name, { 'rockpool.dev/topology': 'pool' });
      await expectShown(slices, name, KUBE_PROXY, [HERE, NEIGHBOUR, NOWHERE]);

      const { url, ca } = await readCloudEndpoint(dev.cloudDir);
      const { token } = await dev.operator.createToken({ cluster: 'dev', pool: node.pool, node: 'newcomer' });
      const request = {
        token,
        node: 'newcomer',
        signingRequest: await createSigningRequest(generateKey(), 'newcomer'),
      };
      await enrol(new URL(url), request, { tls: { ca } }, AbortSignal.timeout(60_000));
      await expectShown(slices, name, KUBE_PROXY, EVERYWHERE);
      await eventually(() => expect(comings()).toEqual(['DELETED newcomer', 'ADDED newcomer']));

      await removeNode(dev.operator, { cluster: 'dev', name: 'newcomer' }, 'keep');
      await expectShown(slices, name, KUBE_PROXY, [HERE, NEIGHBOUR, NOWHERE]);
      await eventually(() => expect(comings()).toEqual(['DELETED newcomer', 'ADDED newcomer', 'DELETED newcomer']));
      expect(slices.story).toEqual(Array(3).fill(`MODIFIED ${name}`));
      expect((await agent.list(NODES_PATH, {}, BYSTANDER)).names).toContain('newcomer');
    });
  });
}
