import { expect, it } from 'vitest';
import { sweepHandler } from '../../../functions/sweep/handler.ts';
import { testInvocation } from '../../support/platform.ts';
import { startMockedPool } from '../pools/mock-nodes.ts';
import { TestPool } from '../pools/test-pool.ts';

it('finds a silent pool dark though the API server fails for another, which it leaves as it was', async () => {
  const { platform, api, pool } = await startMockedPool(['a', 'b']);
  const other = await TestPool.register(platform, pool.cluster, 'york', ['c']);
  await pool.report('a', { type: 'claim' });
  await other.report('c', { type: 'claim' });
  const before = await other.states();
  for (const node of ['a', 'b']) api.silentSince.set(node, platform.now());
  api.failsFor = 'c';
  platform.clock.offsetMs += 600_000;

  const detail = { clusters: [pool.cluster.name], silent: [other.name, pool.name] };
  await sweepHandler(platform)({ detail }, testInvocation());
  expect([await pool.states(), await other.states()]).toEqual([{ a: 'dark', b: 'dark' }, before]);
});
