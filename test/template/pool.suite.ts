// A pool's life, from an empty fleet and back to one, with real agents and the real command.
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import type { OperatorClient } from '../../lib/operator/client.ts';
import type { PoolStatus } from '../../lib/operator/status.ts';
import { RETENTION_DAYS, readEvents } from '../../lib/operator/timeline.ts';
import { RELAYED_TAINT } from '../../lib/protocol/names.ts';
import { DEFAULT_GRACE_SECONDS } from '../../lib/protocol/timing.ts';
import { Scope, sleep } from '../../lib/runtime/tasks.ts';
import type { DevNode } from '../../local/fleet/node.ts';
import { EKS_ARN } from '../clusters/mock-aws.ts';
import { Api } from '../support/fleet-api.ts';
import { servicesIn } from '../support/fleet-cluster.ts';
import { Informer } from '../support/fleet-informer.ts';
import { eventually } from '../support/fleet-wait.ts';
import { CLUSTER, GRACE_SECONDS, type Rig } from './rig.ts';

const MINUTE_MS = (60_000 * GRACE_SECONDS) / DEFAULT_GRACE_SECONDS;

/** `describeMore` adds stories that need the cluster, and its schedules running. */
export function describePool(rig: Rig, describeMore: () => void): void {
  describe('a pool on the synthesized stack', () => {
    const clock = new Scope();
    let viewer: OperatorClient;
    let nodes: DevNode[];

    const pool = async (): Promise<PoolStatus | undefined> =>
      (await viewer.status()).pools.find(({ name }) => name === 'leeds');
    const stateOf = async (node: DevNode): Promise<string | undefined> =>
      (await pool())?.nodes.find(({ name }) => name === node.name)?.state;
    const agentStatus = async (node: DevNode): Promise<Record<string, unknown>> => {
      using agent = new Api(node.connection);
      return await agent.client.get('/rockpool/status', z.looseObject({}));
    };
    /** By its own word too: a node that is cut off before it has heard of its leader has nobody to turn to. */
    const follower = (): Promise<DevNode> =>
      eventually(async () => {
        const leader = (await pool())?.leader;
        const node = nodes.find(({ name }) => leader && name !== leader);
        if (!node) throw new Error('the pool has no leader');
        const following = { pool: { role: 'follower', leader, peers: [leader] }, replica: { fresh: true } };
        expect(await agentStatus(node)).toMatchObject(following);
        return node;
      });

    beforeAll(() => {
      rig.account.gateway.pageSize = 5;
      viewer = rig.account.clientOf('viewer');
    });
    afterAll(() => {
      clock.abort();
      viewer[Symbol.dispose]();
    });

    it("is set up by an operator who knows only the stack's name, and its nodes enrol", async () => {
      const where = ['--kubeconfig', rig.plane.kubeconfigPath, '--eks', EKS_ARN];
      await rig.rockpool('cluster', 'add', CLUSTER, ...where, '--grace', `${GRACE_SECONDS}s`, '--enable', 'addons');
      void (async () => {
        while (!clock.signal.aborted)
          await Promise.all([rig.account.bus.fireSchedules(), sleep(MINUTE_MS, clock.signal)]);
      })();
      await rig.rockpool('pool', 'create', 'leeds', '--data-budget', '1kB');
      const token = (await rig.rockpool('token', 'create', '--pool', 'leeds', '--uses', '2')).stdout.trim();
      rig.secrets.push(token);
      const plans = rig.site.plan.nodes.map((plan) => ({ ...plan, name: `${plan.name}.leeds.example.com` }));
      nodes = await Promise.all(plans.map((plan) => rig.startNode(plan, token)));

      await eventually(() => {
        const enrolled = new Set(rig.account.eventsOf('NodeEnrolled').map(({ node }) => node));
        expect(enrolled).toEqual(new Set(plans.map(({ name }) => name)));
      });
    });

    it('elects a leader, and finds both nodes direct', async () => {
      await follower();
      for (const node of nodes) await eventually(async () => expect(await stateOf(node)).toBe('direct'));
      await eventually(() => expect(rig.account.eventsOf('LeaderChanged')).not.toEqual([]));
    });

    it("counts the pool's bytes, and tells the bus that they are over its budget", async () => {
      const exceeded = { cluster: CLUSTER, pool: 'leeds', budget: 1000 };
      await eventually(() => expect(rig.account.eventsOf('DataBudgetExceeded')[0]).toMatchObject(exceeded));
      expect((await pool())?.usage?.budget).toEqual({ bytes: 1000, state: 'exceeded' });
      expect((await rig.rockpool('pool', 'usage', 'leeds')).stdout).toMatch(/^\d{4}-\d\d-\d\d +[\d.]+ [kM]B/m);
    });

    it('keeps a follower that is cut off Ready and tainted, feeds it, and lifts the taint when it returns', async () => {
      const node = await follower();
      using agent = new Api(node.connection);
      using services = new Informer(agent, servicesIn());
      await eventually(() => expect(services.names).toContain('kubernetes'));

      onTestFinished(() => node.uplink.restore());
      node.uplink.cut();
      await eventually(async () => expect(await stateOf(node)).toBe('relayed'));
      const relayedAt = Date.now();
      await rig.admin.putService('default', 'made-while-cut');
      await eventually(() => expect(services.names).toContain('made-while-cut'));
      await eventually(async () => {
        expect(await rig.admin.renewedAt(node.name)).toBeGreaterThan(relayedAt);
        expect(await rig.admin.node(node.name)).toMatchObject({ ready: true, taints: [RELAYED_TAINT] });
      });

      node.uplink.restore();
      await eventually(async () => expect((await rig.admin.node(node.name)).taints).toEqual([]));
    });

    // They fill the wait for a second shift.
    describe('while its nodes are off', () => {
      beforeAll(async () => {
        await Promise.all(nodes.map((node) => node.kill()));
        await rig.admin.putService('default', 'made-while-off');
      });
      describeMore();

      it('finds the pool dark, tells its story, and forgets that after a month', async () => {
        const story = async (): Promise<string[]> =>
          (await readEvents(viewer, { cluster: CLUSTER, pool: 'leeds' })).map(({ type }) => type);
        // The network's story claims the lease in a node's name, which may be after the pool has gone dark.
        await eventually(async () => {
          const told = (await story()).join();
          expect(told, told).toMatch(/^PoolCreated.*NodeRelayed.*PoolDark(,LeaderChanged)?$/);
        });
        await rig.account.table.age((RETENTION_DAYS + 1) * 86_400_000, 'time');
        await eventually(async () => expect(await story()).toEqual([]));
      });
    });

    it("brings a node that was off up to date, replaces its key, and then trims the feed's log", async () => {
      const { table, s3, gateway, registry } = rig.account;
      const hasCalled = (row: string, action: string): boolean =>
        gateway.calls.some(({ by, access }) => by === row && access.action === action);
      await eventually(() => expect(hasCalled('feedShift', 's3:GetObject'), 'a second shift has begun').toBe(true));
      const [node] = nodes;
      await rig.rockpool('node', 'rotate', node.name);
      const before = [...registry.certificates.keys()];
      await node.start();
      using agent = new Api(node.connection);
      await eventually(async () => {
        expect((await agentStatus(node)).replica).toMatchObject({ fresh: true });
        expect((await agent.list(servicesIn(), { resourceVersion: '0' })).names).toContain('made-while-off');
      });
      await eventually(() => expect(before.filter((id) => !registry.certificates.has(id))).toHaveLength(1));
      expect(registry.certificates.size).toBe(before.length);
      await node.kill();

      const [oldest] = [...s3.objects.keys()].filter((key) => key.includes('snapshot-'));
      s3.objects.set(oldest, { ...s3.objects.get(oldest), writtenAt: new Date(0) });
      await table.age(2 * 3_600_000);
      await eventually(() => expect([...s3.objects.keys()]).not.toContain(oldest));
    });

    it('leaves only its releases in the account once its cluster is removed', async () => {
      clock.abort();
      await rig.rockpool('cluster', 'remove', CLUSTER, '--force', '--yes');
      const { registry, secretsManager, s3 } = rig.account;
      expect([...registry.things.keys(), ...registry.certificates.keys()]).toEqual([]);
      expect([...s3.objects.keys()].filter((key) => !key.startsWith('published/'))).toEqual([]);
      expect([...secretsManager.secrets.keys()]).toEqual(['rockpool/rockpool/signing']);
    });
  });
}
