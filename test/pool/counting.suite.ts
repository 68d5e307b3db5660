// What agents say about themselves and their bytes, held against the counting proxies that are their uplinks.
import { describe, expect, it } from 'vitest';
import { type DevNode, eventually, type TestFleet } from '../support/fleet.ts';
import { slicesIn } from '../support/fleet-cluster.ts';
import { Informer } from '../support/fleet-informer.ts';

/** The proxy leaves out each connection's CONNECT, and what it held back during a cut. */
const TOLERANCE = 0.05;

function ask(node: DevNode, path: string): Promise<Response> {
  return fetch(`http://127.0.0.1:${node.metricsPort}${path}`);
}

/** The sum of the samples whose lines start like this. */
async function scraped(node: DevNode, start: string): Promise<number> {
  const lines = (await (await ask(node, '/metrics')).text()).split('\n');
  const samples = lines.filter((line) => line.startsWith(`rockpool_agent_${start}`));
  expect(samples, start).not.toEqual([]);
  return samples.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

function carried(...nodes: readonly DevNode[]): number {
  return nodes
    .flatMap(({ uplink }) => Object.values(uplink.traffic()))
    .reduce((sum, { up, down }) => sum + up + down, 0);
}

async function charged({ dev }: TestFleet, pool: string): Promise<number> {
  const { points } = await dev.operator.usage({
    step: 'month',
    cluster: (await dev.operator.listClusters())[0]?.name,
    pool,
  });
  return points.reduce((sum, { used }) => sum + used, 0);
}

export function describeCounting(fleet: TestFleet, pool: string): void {
  describe('whose bytes are counted', { concurrent: false }, () => {
    it('counts on each node what its uplink carried, and what the replica served', async () => {
      const { leader, follower } = await fleet.heal(pool);
      for (const node of [leader, follower]) {
        const before = carried(node);
        const counted = await scraped(node, 'uplink_bytes_total');
        expect(counted).toBeGreaterThan(before * (1 - TOLERANCE));
        expect(counted).toBeLessThan(carried(node) * (1 + TOLERANCE));
      }
      using slices = new Informer(fleet.through(follower), slicesIn('default'));
      await fleet.admin.putSlice('default', 'metered');
      await eventually(() => expect(slices.names).toContain('metered'));
      const text = await (await ask(follower, '/metrics')).text();
      expect(text).toMatch(/served_bytes_total\{.*resource="endpointslices.discovery.k8s.io",source="replica"\} [1-9]/);
      expect(text).toMatch(/served_bytes_total\{client="stand-in-kubelet",resource="leases.*source="upstream"\} [1-9]/);
      expect(await scraped(follower, 'spared_bytes_total')).toBeGreaterThan(0);
      expect(await scraped(leader, 'elections_won_total')).toBeGreaterThan(0);
    });

    it('is ready while cut off and says what is amiss, and its leader counts the heartbeats', async () => {
      const { leader, follower } = await fleet.heal(pool);
      await fleet.cutOff(follower);
      const [live, ready] = [await ask(follower, '/livez'), await ask(follower, '/readyz')];
      expect([live.status, ready.status]).toEqual([200, 200]);
      expect(await ready.text()).toContain('[!]api-server degraded');
      expect(await scraped(follower, 'cache_age_seconds')).toBeGreaterThan(0);
      await eventually(async () =>
        expect(await scraped(leader, 'relayed_heartbeats_total{part="carried"')).toBeGreaterThan(0),
      );
    });

    it("charges the pool once for its members' bytes, through that cut and the leader's power cut", async () => {
      const { leader, follower } = await fleet.heal(pool);
      const before = carried(leader, follower);
      // A starting agent reads its meter at once, and one that is stopped in good order has saved it.
      for (const node of [follower, leader]) {
        await node.stop();
        await fleet.heal(pool);
      }
      await eventually(async () => expect(await charged(fleet, pool)).toBeGreaterThan(before * (1 - TOLERANCE)));
      const first = await charged(fleet, pool);
      await leader.kill();
      await fleet.heal(pool);
      await eventually(async () => expect(await charged(fleet, pool)).toBeGreaterThan(first));
      expect(await charged(fleet, pool)).toBeLessThan(carried(leader, follower) * (1 + TOLERANCE));
    });
  });
}
