import { randomBytes } from 'node:crypto';
import { deflateRawSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { renderMetrics } from '../../../functions/monitoring/metrics.ts';
import { readUsage } from '../../../functions/monitoring/usage.ts';
import { NOTES } from '../../../functions/notes/items.ts';
import { notesOf } from '../../../functions/notes/read.ts';
import { updateItem } from '../../../functions/platform/table.ts';
import { POOLS } from '../../../functions/registry/items.ts';
import { readUsageHistory } from '../../../functions/usage/routes.ts';
import { encodeMessage } from '../../../lib/protocol/envelope.ts';
import { MAX_POOL_SIZE } from '../../../lib/protocol/names.ts';
import { firstBatch, packBatch } from '../../../lib/protocol/notes/messages.ts';
import { MAX_NOTE_BYTES } from '../../../lib/protocol/notes/note.ts';
import { type NoteStatement, type Reading, sealStatement } from '../../../lib/protocol/notes/statements.ts';
import type { PoolSettings } from '../../../lib/protocol/roster.ts';
import { createTestPlatform } from '../../support/platform.ts';
import { registerCluster, TestPool } from '../pools/test-pool.ts';

const KEY = 'shops/leeds';
const [HOUR, DAY] = [3_600_000, 86_400_000];
const running = (agent: string) => ({ versions: { agent } });

async function start(nodes = ['a', 'b', 'c'], settings: Partial<PoolSettings> = {}) {
  const platform = await createTestPlatform();
  onTestFinished(() => platform[Symbol.asyncDispose]());
  platform.clock.offsetMs = Date.UTC(2031, 3, 1, 0, 30) - Date.now();
  const cluster = await registerCluster(platform, { server: 'https://api.invalid' });
  const pool = await TestPool.register(platform, cluster, 'leeds', nodes, settings);
  const began = platform.now();
  const post = async (sender: string, body: Buffer) => {
    await pool.deliver(pool.event(sender, encodeMessage({ type: 'notes', ...{ id: 1 } }, body)));
    return pool.inbox(sender).at(-1);
  };
  return {
    platform,
    began,
    post,
    send: (sender: string, ...statements: Buffer[]) => post(sender, packBatch(statements)),
    note: (node: string, sections: object, more: Partial<NoteStatement> = {}) =>
      sealStatement(
        { kind: 'note', node, tick: began, count: 0, sections: { ...sections }, ...more },
        pool.keyOf(node),
      ),
    reading(node: string, used: number, more: Partial<Reading> = {}) {
      const usual = { node, tick: platform.now(), note: { tick: began, count: 0 }, meter: 'm', used, saved: 0 };
      return sealStatement({ kind: 'reading', ...usual, ...more }, pool.keyOf(node));
    },
    async notes() {
      const item = await platform.table.get(POOLS, KEY);
      return Object.fromEntries(item ? notesOf(item.value, (await platform.table.get(NOTES, item.key))?.value) : []);
    },
    usage: async () => (await readUsage(platform.table, platform.now()))[0],
  };
}

describe('notes', () => {
  it('count by their own signatures, whoever brings them, and one at fault harms no other', async () => {
    const { platform, send, note, notes } = await start();
    const forged = note('a', running('6.6.6'), { node: 'b' });
    const ahead = note('a', running('6.6.6'), { tick: platform.now() + DAY });
    const odd = note('c', { ...running('1.0.0'), doctor: 'fine', later: { unknown: true } });
    const answer = await send(
      'a',
      forged,
      ahead,
      Buffer.from('junk'),
      note('stranger', {}),
      odd,
      note('a', running('2.0.0')),
    );
    expect(answer?.type).toBe('noted');
    const { a, c, ...others } = await notes();
    expect([a?.note, c?.note, others]).toEqual([running('2.0.0'), running('1.0.0'), {}]);
  });

  it('are never replaced by older ones, and a repeat costs no write', async () => {
    const { platform, send, note, reading, notes } = await start();
    const batch = [note('b', running('2.0.0'), { count: 1 }), reading('b', 5)];
    await send('a', ...batch);
    const put = vi.spyOn(platform.table, 'put');
    await send('c', note('b', running('1.0.0')), ...batch);
    expect(put).not.toHaveBeenCalled();
    expect((await notes()).b?.note).toEqual(running('2.0.0'));
  });

  it('stay young only by readings that name them, so one that is held back is missed', async () => {
    const { platform, began, send, note, reading, notes } = await start();
    await send('a', note('b', running('1.0.0')), note('c', running('1.0.0')));
    platform.clock.offsetMs += HOUR;
    const tick = platform.now();
    const readings = [reading('b', 1, { tick, feedLagMs: 7 }), reading('c', 1, { note: { tick, count: 0 } })];
    expect(await send('a', ...readings)).toMatchObject({ lacks: ['c'] });
    expect(await notes()).toMatchObject({
      b: { writtenAt: began, confirmedAt: tick, feedLagMs: 7 },
      c: { confirmedAt: began },
    });
  });

  it('leave with their member, whose bytes stay in the month', async () => {
    const { platform, send, note, reading, notes, usage } = await start();
    await send('a', note('c', running('1.0.0')), reading('c', 700));
    await updateItem(platform.table, POOLS, KEY, (pool) => pool && { ...pool, members: pool.members.slice(0, 2) });
    expect(await notes()).toEqual({});
    await send('a', reading('a', 1));
    expect(await usage()).toMatchObject({ used: 701 });
  });

  it('are dropped if they inflate without bound', async () => {
    const { platform, post } = await start();
    await post('a', deflateRawSync(Buffer.alloc(50_000_000)));
    expect(await platform.table.get(NOTES, KEY)).toBeUndefined();
  });

  it('fit in messages and in one item at the largest pool, with the longest names and nothing to compress', async () => {
    const nodes = Array.from({ length: MAX_POOL_SIZE }, () =>
      [1, 2, 3, 4].map(() => randomBytes(31).toString('hex')).join('.'),
    );
    const { platform, post, note, reading, notes } = await start(nodes);
    const noise = (): object => ({
      x: randomBytes(MAX_NOTE_BYTES)
        .toString('base64')
        .slice(0, MAX_NOTE_BYTES - 8),
    });
    const waiting = nodes.flatMap((node) => [note(node, noise()), reading(node, 2 ** 40)]);
    while (waiting.length > 0) {
      const body = packBatch(waiting.splice(0, firstBatch(waiting).length));
      expect(body.length).toBeLessThan(127 * 1024);
      await post(nodes[0] ?? '', body);
    }
    expect(Object.keys(await notes())).toHaveLength(MAX_POOL_SIZE);
    const { board, ledger, history } = (await platform.table.get(NOTES, KEY))?.value ?? {};
    expect(Number(board?.length) + Number(ledger?.length) + Number(history?.length)).toBeLessThan(350_000);
  });
});

describe("a pool's month", () => {
  it('counts a reading once, though two leaders bring it at the same time', async () => {
    const { platform, send, reading, usage } = await start();
    const batch = [reading('a', 1000, { saved: 50 }), reading('b', 200)];
    await Promise.all(['a', 'b', 'c', 'a'].map((sender) => send(sender, ...batch)));
    expect(await usage()).toMatchObject({ month: '2031-04', used: 1200, saved: 50, forecast: null, budget: null });
    for (const scope of [{}, { cluster: 'shops' }, { cluster: 'shops', pool: 'leeds' }]) {
      const { points } = await readUsageHistory(platform, { step: 'hour', ...scope });
      expect(points.at(-1)).toEqual({ at: '2031-04-01T00:00:00.000Z', used: 1200, saved: 50 });
    }
    await expect(readUsageHistory(platform, { step: 'day', cluster: 'shops', pool: 'york' })).rejects.toThrow(
      'no pool',
    );
  });

  it("raises each of a budget's events once, and again in the next month", async () => {
    const { platform, send, reading, usage } = await start(['a'], { dataBudget: 10_500 });
    const raised: string[] = [];
    for (let day = 0; day < 33; day++) {
      await send('a', reading('a', day * 1000));
      raised.push(...platform.sentEvents.splice(0).map(({ type }) => `${day} ${type}`));
      if (day === 15) {
        const month = await usage();
        expect(month).toMatchObject({ used: 15_000, forecast: expect.closeTo(29_979, -1) });
        const text = await renderMetrics({
          members: [],
          targets: [],
          usage: month ? [month] : [],
          now: platform.now(),
        });
        expect(text).toContain('rockpool_pool_data_used_bytes{cluster="shops",pool="leeds"} 15000');
        expect(text).toContain('rockpool_pool_data_budget_state{cluster="shops",pool="leeds",state="exceeded"} 1');
      }
      platform.clock.offsetMs += DAY;
    }
    expect(raised).toEqual(['1 DataBudgetAtRisk', '11 DataBudgetExceeded', '30 DataBudgetAtRisk']);
  });

  it('does not lose an event that the bus would not take', async () => {
    const { platform, send, reading } = await start(['a'], { dataBudget: 10 });
    vi.spyOn(platform.events, 'put').mockRejectedValueOnce(new Error('throttled'));
    const over = reading('a', 11);
    await expect(send('a', over)).rejects.toThrow('throttled');
    platform.clock.offsetMs += HOUR;
    await send('a', over);
    await send('a', reading('a', 12));
    expect(platform.sentEvents).toMatchObject([
      { type: 'DataBudgetExceeded', detail: { pool: 'leeds', used: 11, budget: 10 } },
    ]);
  });
});
