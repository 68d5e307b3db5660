// Records the uplinks of three quiet pools for `npm run bench -- idle`, which starts this and counts the bytes.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { filesIn, ordersSchema, type Recording, SETUPS, type Setup } from '../../bench/idle/exchange.ts';
import { sleep } from '../../lib/runtime/tasks.ts';
import { REPOSITORY } from './support/enclosure.ts';
import { Lab } from './support/lab.ts';
import type { PoolSpec } from './support/pool.ts';

/** For the last pods' statuses and Events to pass, and for the metered pool's first beats to be confirmed. */
const SETTLE_MS = 40_000;
/** A node that is down sends little. It could not be so for a grace period and escape this. */
const LOOK_MS = 20_000;
const START_SECONDS_A_NODE = 120;

const files = filesIn(REPOSITORY);
const { nodes, seconds } = ordersSchema.parse(JSON.parse(await readFile(files.orders, 'utf8')));

function poolOf(agent: boolean): PoolSpec {
  return { uplink: 'shared', nodes: Array.from({ length: nodes }, () => ({ agent })) };
}

it('records three quiet pools', { timeout: (seconds + 300 + nodes * START_SECONDS_A_NODE) * 1000 }, async () => {
  const pools = { native: poolOf(false), default: poolOf(true), metered: poolOf(true) };
  await using lab = await Lab.start({ name: 'idle', pools, capture: files.capture, bootsAtOnce: 2 });
  await lab.cloud.operator.patchPool({ cluster: lab.cloud.name, name: 'metered', settings: { metered: true } });
  await sleep(SETTLE_MS);

  const members = SETUPS.flatMap((setup) => lab.pool(setup).nodes);
  const from = Date.now();
  const until = from + seconds * 1000;
  // tcpdump takes packets from the kernel up to a second late.
  while (Date.now() < until + 2000) {
    await sleep(Math.min(LOOK_MS, until + 2000 - Date.now()));
    for (const node of members) {
      expect(node.crashed, node.name).toEqual([]);
      expect(await lab.cluster.node(node), node.name).toMatchObject({ ready: true, taints: [] });
    }
  }

  const routerOf = (setup: Setup): string => lab.pool(setup).uplink.publicAddress;
  const keyLogs = members.filter(({ hasAgent }) => hasAgent).map(({ name }) => join(lab.logs, name, 'tls-keys.log'));
  const recording: Recording = {
    routers: { native: routerOf('native'), default: routerOf('default'), metered: routerOf('metered') },
    window: { from, until },
    ports: { apiServer: Number(new URL(lab.cloud.plane.admin.server).port), broker: 8883 },
    keys: (await Promise.all(keyLogs.map((path) => readFile(path, 'utf8')))).join('\n'),
  };
  await writeFile(files.recording, JSON.stringify(recording));
});
