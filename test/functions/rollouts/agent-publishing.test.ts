import { randomBytes } from 'node:crypto';
import { afterEach, beforeEach, expect, it } from 'vitest';
import { absorb } from '../../../functions/notes/absorb.ts';
import { NOTES } from '../../../functions/notes/items.ts';
import { updateItem } from '../../../functions/platform/table.ts';
import { POOLS, type Pool, poolKey } from '../../../functions/registry/items.ts';
import { requireCluster } from '../../../functions/registry/lookup.ts';
import { AgentStamps } from '../../../functions/rollouts/agent-stamps.ts';
import { type ListDraft, nextList, publishList } from '../../../lib/operator/publishing.ts';
import { readPublishedList, readRollout, uploadAgentRelease, uploadList } from '../../../lib/operator/rollouts.ts';
import { type AgentRef, sealAgentList } from '../../../lib/protocol/releases/agent-list.ts';
import { agentRefOf, sealAgentRelease } from '../../../lib/protocol/releases/agent-release.ts';
import { createKey } from '../../../lib/protocol/releases/keys.ts';
import { MAX_SIGNED_BYTES } from '../../../lib/protocol/releases/signed-file.ts';
import { sealVersionList } from '../../../lib/protocol/releases/version-list.ts';
import { DEFAULT_POOL_SETTINGS } from '../../../lib/protocol/roster.ts';
import { refusal } from '../operator/test-registry.ts';
import { memoryTable } from './memory-table.ts';
import { TestFleet } from './test-fleet.ts';

let fleet: TestFleet;
beforeEach(async () => {
  fleet = await TestFleet.start({}, memoryTable());
});
afterEach(() => fleet[Symbol.asyncDispose]());

async function upload(version: string, content = Buffer.from(version), key = fleet.key): Promise<AgentRef> {
  const release = { version, node: '20.19.0', files: [{ path: 'main.js', executable: true, content }] };
  const bytes = sealAgentRelease(release, key, 1);
  await uploadAgentRelease(fleet.operator, { content: bytes.toString('base64'), trust: fleet.key.publicKey });
  return agentRefOf(release, bytes);
}

async function publish(draft: Partial<ListDraft>) {
  return publishList(fleet.operator, await readPublishedList(fleet.operator), { releases: {}, ...draft }, fleet.key);
}

it('takes an agent up to the limit of a file, once, and from a trusted key', async () => {
  await upload('0.2.0', randomBytes(MAX_SIGNED_BYTES - 4096));
  await expect(upload('0.2.0')).rejects.toMatchObject(refusal(409, /other content/));
  await expect(upload('0.3.0', undefined, createKey())).rejects.toThrow(/never trusted/);
});

it('refuses a list whose agent is not the published one, or whose agent list says something else', async () => {
  const [stable, other] = [await upload('0.2.0'), await upload('0.3.0')];
  await expect(publish({ agents: { stable: { ...stable, node: '18.0.0' } } })).rejects.toThrow(/not published/);
  const list = sealVersionList(nextList(undefined, { releases: {}, agents: { stable } }), fleet.key);
  const request = { content: list.toString('base64'), trust: fleet.key.publicKey };
  const others = sealAgentList({ sequence: 1, agents: { stable: { current: other } } }, fleet.key);
  for (const agentList of [undefined, others.toString('base64')]) {
    await expect(uploadList(fleet.operator, { ...request, agentList })).rejects.toThrow(/says the same/);
  }
});

it('changes nothing on a repeat, and keeps the agents through a list that does not name them', async () => {
  const stable = await upload('0.2.0');
  expect(await publish({ agents: { stable } })).toMatchObject({ outcome: 'created', rollout: { state: 'complete' } });
  expect(await publish({ agents: { stable } })).toMatchObject({ outcome: 'unchanged' });
  expect((await fleet.publish('1.34.0')).list.agents).toEqual({ stable: { current: stable, previous: stable } });
});

it('opens a wave over 1,207 pools with a handful of reads, and no write or message for any of them', async () => {
  const { platform, registry } = fleet;
  await fleet.operator.putCluster('shops', { connection: registry.apiServer.connection });
  const pools = Array.from({ length: 1207 }, (_, index): Pool => {
    const members = [{ node: `till-${index}`, device: index.toString(16).padStart(24, '0'), key: '' }];
    const settings = { ...DEFAULT_POOL_SETTINGS, maintenanceWindow: '00:00-24:00 Europe/Berlin' };
    const labels = { tier: index === 0 ? 'canary' : 'shop' };
    return { cluster: 'shops', name: `shop-${index}`, labels, settings, members, rosterVersion: 1, createdAt: 0 };
  });
  const runs = (pool: Pool, running: string, count: number) =>
    updateItem(platform.table, NOTES, poolKey('shops', pool.name), (stored) => {
      const note = {
        kind: 'note',
        tick: platform.now(),
        count,
        sections: { upgrade: { running, phase: 'current' } },
      } as const;
      const batch = pool.members.map(({ node, device }) => ({ device, statement: { ...note, node } }));
      return absorb(stored, pool, batch, platform.now()).next;
    });
  for (const pool of pools) {
    await platform.table.put(POOLS, poolKey('shops', pool.name), pool, undefined);
    await runs(pool, '0.1.0', 1);
  }
  const rollout = { canary: { pools: 'tier=canary' }, waves: [{ percent: 25 }], soak: '0' };
  await publish({ agents: { stable: await upload('0.2.0') }, rollout });
  await fleet.tick();
  const cluster = await requireCluster(platform.table, 'shops');
  const stampsNow = async (): Promise<(number | undefined)[]> => {
    const stamps = new AgentStamps(platform);
    return Promise.all(pools.map((pool) => stamps.of(cluster, pool)));
  };
  const before = await stampsNow();

  for (const canary of pools.slice(0, 1)) await runs(canary, '0.2.0', 2);
  registry.calls.length = 0;
  await fleet.tick();
  const count = (call: string): number => registry.calls.filter((one) => one === call).length;
  // The second write only crosses off the event that the first one owed.
  expect([count('table.query'), count('table.put'), count('publisher.publish')]).toEqual([8, 2, 0]);
  expect(count('table.get')).toBeLessThanOrEqual(3);

  const moved = (await stampsNow()).filter((stamp, index) => stamp !== before[index]).length;
  expect([301, 302]).toContain(moved);
  expect((await readRollout(fleet.operator))?.waves[1]?.agents).toEqual({ waiting: moved });
}, 120_000);
