// In a metered pool the cloud renews every Lease, and kubelet takes over again when anything on that path fails.
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { sightNodes } from '../../functions/pools/sightings.ts';
import { NODE_LEASES_PATH } from '../../lib/kube/resources.ts';
import { type DevNode, eventually, GRACE_MS, type Roles, type TestFleet } from '../support/fleet.ts';
import { eventsAbout, expectReadyThrough, untilNotReadyAs, untilReadyAs } from './node-checks.ts';

/** The stand-in kubelet's, in the same proportion to the grace period as a real one's. */
const LEASE_DURATION_MS = 0.8 * GRACE_MS;

const renewalSchema = z.object({ spec: z.object({ renewTime: z.string() }) });

async function setMetered(fleet: TestFleet, name: string, metered: boolean): Promise<void> {
  const { cluster } = await fleet.pool(name);
  await fleet.dev.operator.patchPool({ cluster, name, settings: { metered } });
}

/** When kubelet last renewed its Lease itself, in whole seconds. */
async function directAt({ admin }: TestFleet, { name }: DevNode): Promise<number> {
  const { byName } = await sightNodes(admin.client, [name], Date.now(), AbortSignal.timeout(GRACE_MS));
  return byName.get(name)?.directAt ?? Number.NaN;
}

/** Waits until the cloud alone has been renewing a node's Lease for that long. */
function untilCarried(fleet: TestFleet, node: DevNode, forMs = GRACE_MS / 2): Promise<void> {
  return eventually(async () => {
    const renewedAt = await fleet.admin.renewedAt(node.name);
    expect(renewedAt - (await directAt(fleet, node)), node.name).toBeGreaterThan(forMs);
  });
}

function untilRenewingItself(fleet: TestFleet, node: DevNode): Promise<void> {
  const since = Date.now();
  return eventually(async () => expect(await directAt(fleet, node), node.name).toBeGreaterThan(since));
}

async function meter(fleet: TestFleet, pool: string): Promise<Roles> {
  await setMetered(fleet, pool, true);
  const roles = await fleet.heal(pool);
  for (const node of [roles.leader, ...roles.followers]) await untilCarried(fleet, node);
  return roles;
}

/** Like `expectReadyThrough`, and no Lease may run out on the way either, which comes sooner. */
async function expectLeasesThrough(fleet: TestFleet, nodes: readonly DevNode[], fault: () => unknown): Promise<void> {
  using leases = await fleet.admin.watch(NODE_LEASES_PATH);
  await expectReadyThrough(fleet, nodes, fault);
  for (const { name } of nodes) {
    const own = leases.changes.filter(({ object }) => object.metadata.name === name);
    const times = own.map(({ object }) => Date.parse(renewalSchema.parse(object).spec.renewTime));
    const gaps = times.slice(1).map((time, index) => time - (times[index] ?? 0));
    expect(gaps.length, name).toBeGreaterThan(1);
    expect(Math.max(...gaps), name).toBeLessThan(LEASE_DURATION_MS);
  }
}

export function describeMetered(fleet: TestFleet, pool: string): void {
  describe('that is metered', { concurrent: false }, () => {
    it('has its Leases renewed by the cloud alone, with a taint only while an uplink is cut', async () => {
      const { leader, follower } = await meter(fleet, pool);
      for (const node of [leader, follower]) {
        await untilCarried(fleet, node, GRACE_MS);
        await untilReadyAs(fleet, node, 'direct');
      }
      expect(await eventsAbout(fleet, pool)).not.toContain('NodeRelayed');

      follower.uplink.cut();
      await untilReadyAs(fleet, follower, 'relayed');
      follower.uplink.restore();
      await untilReadyAs(fleet, follower, 'direct');
    });

    it('loses its dead leader and no other Lease, and then a silent kubelet', async () => {
      const { leader, follower } = await meter(fleet, pool);
      await expectLeasesThrough(fleet, [follower], () => leader.kill());
      await untilNotReadyAs(fleet, leader, 'dead');

      await untilCarried(fleet, follower);
      await follower.killKubelet();
      await untilNotReadyAs(fleet, follower, 'dead');
    });
  });
}

/** It stops a function for the whole fleet, so it cannot run beside other stories. */
export function describeMeteredOutage(fleet: TestFleet): void {
  describe('a metered pool', () => {
    it('renews its own Leases while reports go unanswered, is never dark, and can be switched back', async () => {
      onTestFinished(() => setMetered(fleet, 'pool-1', false));
      const { follower } = await meter(fleet, 'pool-1');
      const darkness = async () => (await eventsAbout(fleet, 'pool-1')).filter((type) => type === 'PoolDark');
      const earlier = await darkness();

      // The sweep goes on, since it is what would take the pool for dark.
      await expectLeasesThrough(fleet, fleet.nodes, () => fleet.setFaults({ stopped: ['poolReport'] }));
      expect(await darkness()).toEqual(earlier);

      await meter(fleet, 'pool-1');
      await setMetered(fleet, 'pool-1', false);
      await untilRenewingItself(fleet, follower);
    });
  });
}
