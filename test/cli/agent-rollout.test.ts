// An agent goes from its folder to nodes, through the built commands, the real handlers and the broker.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createKeyFile } from '../../lib/addons/key-file.ts';
import { readRollout } from '../../lib/operator/rollouts.ts';
import { startMockApiServer } from '../functions/operator/mock-api-server.ts';
import { LiveFleet, PATIENTLY } from '../functions/rollouts/live-fleet.ts';
import { ScriptedNode } from '../functions/rollouts/scripted-node.ts';
import { testBundle } from '../support/releases.ts';
import { type CliResult, runCli } from './run-cli.ts';

const says = (stdout: RegExp): object => ({ code: 0, stdout: expect.stringMatching(stdout) });
const fails = (stderr: RegExp): object => ({ code: 1, stderr: expect.stringMatching(stderr) });

test('an agent fails on the canary, is recalled, and reaches the rest on a retry', { timeout: 240_000 }, async () => {
  using apiServer = await startMockApiServer();
  await using fleet = await LiveFleet.start();
  const { operator, dir } = fleet;
  const run = (line: string): Promise<CliResult> =>
    runCli(line.split(' '), { env: { ROCKPOOL_KEY: join(dir, 'key') } });
  const rockpool = (line: string): Promise<CliResult> => run(`${line} --dir ${dir}`);
  const state = async () => (await readRollout(operator))?.state;
  await createKeyFile(join(dir, 'key'), fleet.key);

  // The cluster has no add-ons. Its short grace period lets a pulse follow a change within a second.
  await operator.putCluster('shops', { connection: apiServer.connection, graceSeconds: 20 });
  await operator.createPool({ cluster: 'shops', name: 'first', labels: { tier: 'canary' } });
  await operator.createPool({ cluster: 'shops', name: 'rest' });
  await using first = await ScriptedNode.join(fleet, 'shops', 'first');
  await using rest = await ScriptedNode.join(fleet, 'shops', 'rest');
  expect((await first.pulse()).agents).toBeUndefined();
  expect(await first.ask('versions', { type: 'agents' })).toMatchObject({ type: 'refusal' });

  const manifest = { name: 'rockpool-agent', version: '0.1.0', engines: { node: '>=20.19' } };
  await mkdir(join(dir, 'agent'));
  await writeFile(join(dir, 'agent/package.json'), JSON.stringify(manifest));
  await writeFile(join(dir, 'agent/main.js'), 'the new agent');
  const built = await run(`release build --agent ${dir}/agent --agent-version 0.2.0 -o ${dir}`);
  expect(built).toMatchObject(says(/agent 0.2.0 \(for Node.js 20.19.0 and later\) built as .*rockpool-0.2.0.agent/));
  const list = 'agents:\n  stable: rockpool-0.2.0.agent\nrollout:\n  canary: {pools: tier=canary}\n  soak: 0\n';
  await writeFile(join(dir, 'list.yaml'), list);
  expect(await rockpool(`release publish ${dir}/list.yaml`)).toMatchObject(
    says(/agent 0.2.0 published\nlist 1 published\n.*running.*\n {2}stable agent: as installed -> 0.2.0/),
  );

  const { stamp } = (await first.orders()).assignment;
  await expect.poll(async () => (await first.pulse()).agents, PATIENTLY).toBe(stamp);
  expect((await first.release())?.files[0]?.content.toString()).toBe('the new agent');
  expect(await rest.release()).toBeUndefined();
  const { ref } = await testBundle(fleet.key, '1.34.0');
  expect(await first.ask('versions', { type: 'locate-agent', sha256: ref.digest })).toMatchObject({ type: 'refusal' });

  await first.say({ running: '0.1.0', wanted: '0.2.0', phase: 'failed', attempt: 0, reason: 'it exited with 1' });
  await expect.poll(state, PATIENTLY).toBe('halted');
  expect(await rockpool('rollout status')).toMatchObject(
    says(/canary failed: shops\/first \(first-1: it exited with 1/),
  );
  await expect.poll(async () => (await first.pulse()).agents, PATIENTLY).not.toBe(stamp);
  expect((await first.orders()).assignment).toMatchObject({ take: 'previous', recalled: true });
  expect(await rockpool(`release publish ${dir}/list.yaml`)).toMatchObject(says(/list 1 unchanged\n.*halted/));

  expect(await rockpool('rollout resume --retry')).toMatchObject(says(/list 1: running/));
  expect((await first.orders()).assignment).toMatchObject({ take: 'current', attempt: 1 });
  await first.say({ running: '0.2.0', wanted: '0.2.0', phase: 'current', attempt: 1 });
  await expect.poll(async () => (await rest.release())?.version, PATIENTLY).toBe('0.2.0');
  await rest.say({ running: '0.1.0', phase: 'refused', reason: 'no key is pinned' });
  expect(await rockpool('rollout status --wait 2m')).toMatchObject(
    says(/complete[\s\S]*shops\/rest \(agents\) +held +rest-1: cannot upgrade itself: no key is pinned/),
  );

  await operator.createPool({ cluster: 'shops', name: 'new' });
  await using newcomer = await ScriptedNode.join(fleet, 'shops', 'new');
  expect((await newcomer.release())?.version).toBe('0.2.0');
  expect(await rockpool('release list')).toMatchObject(says(/^AGENT .*\n0.2.0 +stable .*>=20.19.0/));

  await writeFile(join(dir, 'agent/main.js'), 'another agent');
  await run(`release build --agent ${dir}/agent --agent-version 0.2.0 --quick -o ${dir}`);
  expect(await rockpool(`release publish ${dir}/list.yaml`)).toMatchObject(
    fails(/list.yaml:2: there is already an agent/),
  );
});
