import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { FORMAT_KEY, openLevel } from '../../../edge-agent/cache/disk.ts';
import { answerSelfCheck, runSelfCheck } from '../../../edge-agent/upgrade/self-check.ts';
import { programPath } from '../../../lib/runtime/programs.ts';
import manifest from '../../../package.json' with { type: 'json' };
import { testFolder } from '../../support/releases.ts';

const apiServer = { url: 'https://127.0.0.1', caFile: 'ca', certFile: 'cert', keyFile: 'key' };
const settings = { node: 'till-1', apiServer, cloud: { url: 'https://127.0.0.1' } };

it("passes the built agent, unless it cannot read the node's settings", { timeout: 120_000 }, async () => {
  await using folder = await testFolder({ 'good.yaml': settings, 'later.yaml': { ...settings, warp: 9 } });
  const check = (file: string) =>
    runSelfCheck(dirname(programPath('agent')), manifest.version, join(folder.dir, file), new AbortController().signal);
  expect(await check('good.yaml')).toBeUndefined();
  expect(await check('later.yaml')).toMatch(/^it does not start: .*warp/);
});

it('declares the format that the store really gets', async () => {
  await using folder = await testFolder({ 'agent.yaml': settings });
  const { store } = await answerSelfCheck(join(folder.dir, 'agent.yaml'));
  const level = await openLevel(join(folder.dir, 'store'), expect.unreachable);
  expect(String(await level.get(FORMAT_KEY).finally(() => level.close()))).toContain(`format ${store.writes} `);
});
