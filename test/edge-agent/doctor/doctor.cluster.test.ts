// The command, on a node of a dev fleet: a real agent, store and API server, and a stand-in kubelet.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { programPath } from '../../../lib/runtime/programs.ts';
import { nodeLayoutOf } from '../../../local/fleet/layout.ts';
import { eventually, type Outcome, run, useFleet } from '../../support/fleet.ts';

const fleet = useFleet({ nodes: 1 });
const NODE = 'node-1';
const SHOP = '/api/v1/namespaces/default';
const PIN = 'pin-of-the-till';

function doctor(...args: string[]): Promise<Outcome> {
  return run(process.execPath, [programPath('agent'), 'doctor', '--dir', fleet.dev.dir, '--node', NODE, ...args]);
}

async function expectVerdict(code: number, text: string): Promise<void> {
  await eventually(async () => expect(await doctor()).toMatchObject({ code, stdout: expect.stringContaining(text) }));
}

function startPod(name: string, secret: string): Promise<unknown> {
  const containers = [{ name, image: 'till:1', envFrom: [{ secretRef: { name: secret } }] }];
  const spec = { nodeName: NODE, serviceAccountName: 'reader', containers };
  return fleet.admin.client.create(`${SHOP}/pods`, { metadata: { name }, spec });
}

it('says yes on a healthy node, and writes a bundle without its secrets', async () => {
  await fleet.admin.client.create(`${SHOP}/secrets`, { metadata: { name: 'pin' }, stringData: { PIN } });
  await startPod('till', 'pin');
  await expectVerdict(0, 'the 1 Secret that pods name');

  const bundle = join(fleet.dev.dir, 'support.tar.gz');
  const { code, stdout } = await doctor('--json', '--bundle', bundle);
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 0, node: NODE, verdict: 'yes' });
  const contents = (await run('tar', ['-xOzf', bundle], { PATH: process.env.PATH })).stdout;
  for (const wanted of ['"msg":"serving"', '# TYPE rockpool_', 'default/till']) expect(contents).toContain(wanted);
  for (const secret of [PIN, btoa(PIN), fleet.dev.node(NODE).connection.token]) expect(contents).not.toContain(secret);
});

it('says no when an image is missing', async () => {
  const { images } = nodeLayoutOf(fleet.dev.dir, NODE);
  const pulled = await readFile(images);
  await writeFile(images, '');
  await expectVerdict(3, 'needs image till:1, which is not on this node');
  await writeFile(images, pulled);
});

it('says no to a Secret that only the API server has, and does not fetch it', async () => {
  const node = fleet.dev.node(NODE);
  await node.killKubelet();
  await fleet.admin.client.create(`${SHOP}/secrets`, { metadata: { name: 'late' } });
  await startPod('late', 'late');
  // kubelet learns of the pod, and gets no further.
  const listed = await fleet.connect(node.connection).get('/api/v1/pods', { fieldSelector: `spec.nodeName=${NODE}` });
  expect(listed.body.toString()).toContain('"late"');
  for (const _ of ['first', 'again']) await expectVerdict(3, 'needs Secret late, which is not in the store');
});

it('gives the same answer from the disk alone, once the agent is down', async () => {
  await fleet.dev.node(NODE).kill();
  const { code, stdout } = await doctor();
  expect(code).toBe(3);
  expect(stdout).toMatch(/The agent does not answer.*needs Secret late, which is not in the store/s);
  expect(stdout).not.toContain('Secret pin');
});

it('names the nodes when it is given another', async () => {
  const stderr = 'error: The fleet has no node "../x". Its nodes are: node-1.\n';
  expect(await doctor('--node', '../x')).toMatchObject({ code: 1, stderr });
});
