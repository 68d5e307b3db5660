import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bringDown, commandNodes } from '../../../local/fleet/control-client.ts';
import { DevFleet } from '../../../local/fleet/dev-fleet.ts';
import { layoutOf } from '../../../local/fleet/layout.ts';
import { serveUntilDown, supervise } from '../../../local/fleet/supervisor.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { liveProcesses } from '../cluster/scratch.ts';

const processesOf = (dir: string): unknown[] => liveProcesses().filter(({ command }) => command.includes(dir));

test('a fleet that a program started takes commands, and a frozen node comes back', async () => {
  const dir = join(await scratchFolder(), "a folder's name", 'long'.repeat(40));
  await using fleet = await DevFleet.start({ dir, nodes: 1, graceSeconds: 10 });
  const serving = serveUntilDown(fleet);
  await expect.poll(() => existsSync(layoutOf(dir).control)).toBe(true);

  const node = fleet.node('node-1');
  const frozenPid = node.agentPid;
  node.freeze();
  await commandNodes(dir, 'start', ['node-1']);
  expect([undefined, frozenPid]).not.toContain(node.agentPid);

  node.freeze();
  expect(await bringDown(dir)).toBe(true);
  await serving;
  expect(processesOf(dir)).toEqual([]);
});

test('a fleet can be brought down while it starts', async () => {
  const dir = await scratchFolder();
  const outcome = supervise({ dir }, () => {}).catch((error: unknown) => error);
  await expect.poll(() => processesOf(dir)).not.toEqual([]);
  expect(await bringDown(dir)).toBe(true);
  expect(processesOf(dir)).toEqual([]);
  expect(await outcome).toMatchObject({ message: 'The fleet was stopped before it was ready.' });
});
