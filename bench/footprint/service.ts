// Makes a dev fleet's agents run as a node's service does.
import { mkdir, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import type { DevNode } from '../../local/fleet/dev-fleet.ts';
import type { Run } from '../benchmark.ts';
import { nodesOf, untilWhole } from '../fleet/pool.ts';

/** The default of `supervision.watchdogSeconds`. */
const WATCHDOG_SECONDS = 20;

/**
 * A dev agent enrols itself, which on a node is the work of `join`, so each is started again. It then reports to a
 * watchdog as it would to systemd's, through a `systemd-notify` that does nothing. Gives the leader.
 */
export async function restartAsServices({ fleet, signal }: Run): Promise<DevNode> {
  const bin = join(fleet.dir, 'systemd');
  await mkdir(bin, { recursive: true });
  await writeFile(join(bin, 'systemd-notify'), '#!/bin/sh\n', { mode: 0o755 });
  const env = {
    PATH: `${bin}${delimiter}${process.env.PATH}`,
    NOTIFY_SOCKET: join(bin, 'notify'),
    WATCHDOG_USEC: `${WATCHDOG_SECONDS * 1_000_000}`,
  };
  for (const node of nodesOf(fleet)) {
    await node.kill();
    await node.start(env);
  }
  return untilWhole(fleet, signal);
}
