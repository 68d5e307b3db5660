import { readdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../../../lib/net/listen.ts';
import { claimFolder, type Plan, savePlan } from '../../../local/fleet/plan.ts';
import { membersOf, newShape, type Shape } from '../../../local/fleet/shape.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';

async function planOnce(dir: string, wanted: Partial<Shape>): Promise<Plan> {
  const { plan, claim } = await claimFolder(dir, wanted);
  await claim[Symbol.asyncDispose]();
  return plan;
}

async function stoppedFleet(wanted: Partial<Shape>): Promise<{ dir: string; plan: Plan }> {
  const dir = await scratchFolder();
  const plan = { ...(await planOnce(dir, wanted)), established: true };
  await savePlan(dir, plan);
  return { dir, plan };
}

test('nodes are spread over pools in blocks', () => {
  const pools = membersOf(newShape({ nodes: 7, pools: 3 })).map(({ pool }) => pool.at(-1));
  expect(pools.join('')).toBe('1112233');
});

test("the grace period is short, unless the cluster is someone else's", () => {
  expect(newShape({})).toEqual({ nodes: 3, pools: 1, graceSeconds: 20 });
  expect(newShape({ kubeconfig: 'config' }).graceSeconds).toBe(50);
});

test.each([
  [{ nodes: 0 }, '--nodes must be a whole number from 1 to 200, not 0'],
  [{ nodes: 2, pools: 3 }, '--pools must be a whole number from 1 to 2'],
  [{ nodes: 150 }, '--pools must be a whole number from 2 to 150'],
  [{ addons: true, kubeconfig: 'mine' }, "--addons needs the fleet's own cluster"],
  [{ graceSeconds: 3 }, '--grace must be a whole number from 8 to 600'],
  [{ awsEndpoint: 'moto' }, '--aws-endpoint must be a URL'],
])('%j is refused before anything is written', async (wanted, message) => {
  const parent = await scratchFolder();
  await expect(claimFolder(join(parent, 'fleet'), wanted)).rejects.toThrow(message);
  expect(await readdir(parent)).toEqual([]);
});

test('a stopped fleet resumes with its shape and ports, and refuses another shape', async () => {
  const { dir, plan } = await stoppedFleet({ nodes: 12, pools: 2 });
  expect(await planOnce(dir, {})).toEqual(plan);
  expect(await planOnce(dir, { nodes: 12 })).toEqual(plan);
  await expect(planOnce(dir, { nodes: 3 })).rejects.toThrow('was made with --nodes 12');
});

test('a fleet whose first start failed may be given another shape', async () => {
  const dir = await scratchFolder();
  await planOnce(dir, { nodes: 5 });
  expect((await planOnce(dir, { nodes: 2 })).nodes).toHaveLength(2);
});

test('a saved port that something else has taken is named', async () => {
  const { dir, plan } = await stoppedFleet({});
  const port = plan.nodes[1]?.ports.agent ?? 0;
  const squatter = createServer();
  onTestFinished(() => void squatter.close());
  await listen(squatter, { host: '127.0.0.1', port }, 'a test');
  await expect(planOnce(dir, {})).rejects.toThrow(`${port} for the agent port of node-2: the port is in use`);
});

test.each(['new', 'stopped'])('of several runs in one %s folder, one gets it', async (kind) => {
  const dir = kind === 'new' ? await scratchFolder() : (await stoppedFleet({})).dir;
  const runs = await Promise.allSettled([1, 2, 3].map(() => claimFolder(dir, {})));
  const claims = runs.flatMap((run) => (run.status === 'fulfilled' ? [run.value.claim] : []));
  for (const claim of claims) onTestFinished(() => claim[Symbol.asyncDispose]());
  expect(claims).toHaveLength(1);
  await expect(claimFolder(dir, {})).rejects.toThrow(`A dev fleet is already running in ${dir}`);
});

test("someone else's folder is refused and left alone", async () => {
  const dir = await scratchFolder();
  await writeFile(join(dir, 'notes.txt'), '');
  await expect(claimFolder(dir, {})).rejects.toThrow("is not empty, and is not a dev fleet's folder");
  await expect(claimFolder(join(dir, 'notes.txt'), {})).rejects.toThrow('Choose another --dir');
  expect(await readdir(dir)).toEqual(['notes.txt']);
});
