// A cluster adds a resource of its own to the feed, and agents serve it as they do Services.
import { beforeAll, describe, expect, it } from 'vitest';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import { type DevNode, eventually, type TestFleet } from '../support/fleet.ts';
import type { Api } from '../support/fleet-api.ts';
import { slicesIn } from '../support/fleet-cluster.ts';

const GROUP = 'shop.example';
const PRICES = `/apis/${GROUP}/v1/prices`;
/** The largest that the API server holds, and more than a double can. */
const SERIAL = '9223372036854775807';

const DEFINITION = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  spec: {
    group: GROUP,
    scope: 'Cluster',
    names: { plural: 'prices', kind: 'Price' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

export function describeCustomResources(fleet: TestFleet): void {
  let node: DevNode;
  let agent: Api;

  async function createPrice(name: string): Promise<void> {
    const metadata = JSON.stringify({ name, labels: { name } });
    const body = Buffer.from(
      `{"apiVersion":"${GROUP}/v1","kind":"Price","metadata":${metadata},"serial":${SERIAL},"spec":{"items":[{"a":1.5}]}}`,
    );
    expect(
      (await fleet.admin.send('POST', PRICES, { headers: { 'content-type': 'application/json' }, body })).status,
    ).toBe(201);
  }

  describe('a custom resource in the feed', () => {
    beforeAll(async () => {
      ({ follower: node } = await fleet.heal());
      const { admin, dev } = fleet;
      await admin.apply('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', `prices.${GROUP}`, DEFINITION);
      await eventually(() => createPrice('apple'));
      const rule = { apiGroups: [GROUP], resources: ['prices'], verbs: ['get', 'list', 'watch'] };
      agent = fleet.through(node, (await admin.createAccount('till', [rule])).token);
      await eventually(() => addCluster(dev.operator, dev.admin, { name: 'dev', resources: [`prices.${GROUP}`] }));
      await eventually(async () => expect((await agent.list(PRICES)).source).toBe('replica'));
    });

    it('reaches a node that is cut off, with every digit of a 64-bit number', async () => {
      await fleet.through(node).list(slicesIn());
      await fleet.cutOff(node);
      using got = await agent.watch(PRICES);
      using wanted = await fleet.admin.watch(PRICES);
      await createPrice('pear');
      await eventually(() => expect([got.changes.length, wanted.changes.length]).toEqual([2, 2]));
      expect(got.changes).toEqual(wanted.changes);

      for (const query of [{}, { labelSelector: 'name=pear' }, { fieldSelector: 'metadata.name!=pear' }]) {
        expect((await agent.list(PRICES, query)).items).toEqual((await fleet.admin.get(PRICES, query)).items);
      }
      for (const path of [PRICES, `${PRICES}/apple`, `${PRICES}/pear`]) {
        expect((await agent.get(path)).body.toString()).toContain(`"serial":${SERIAL}`);
      }
      expect((await fleet.through(node).list(slicesIn())).items).toEqual((await fleet.admin.get(slicesIn())).items);
    });

    it('is known to real kubectl there, though it is newer than the agent', async () => {
      // Nothing shows when the agent has fetched discovery again, so the link is given back until it has.
      await eventually(async () => {
        await fleet.heal();
        await fleet.cutOff(node);
        const { stdout, stderr } = await fleet.kubectl(agent, ['get', 'prices']);
        expect(stdout, stderr).toMatch(/^NAME +AGE\napple /);
      });
    });
  });
}
