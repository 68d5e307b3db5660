import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { KubeClient } from '../../../lib/kube/client.ts';
import { NODES_PATH } from '../../../lib/kube/resources.ts';
import { programPath } from '../../../lib/runtime/programs.ts';
import { bringDown } from '../../../local/fleet/control-client.ts';
import { addressSchema } from '../../../local/fleet/control-protocol.ts';
import { DevFleet } from '../../../local/fleet/dev-fleet.ts';
import { layoutOf } from '../../../local/fleet/layout.ts';
import { startTestControlPlane, type TestControlPlane } from '../../support/control-plane.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { liveProcesses } from '../cluster/scratch.ts';

const GRACE_SECONDS = 10;
const named = z.object({ metadata: z.object({ name: z.string() }) });

let plane: TestControlPlane;
beforeAll(async () => {
  plane = await startTestControlPlane({ controllers: true, graceSeconds: GRACE_SECONDS });
});
afterAll(() => plane[Symbol.asyncDispose]());

async function namesAt(path: string): Promise<string[]> {
  using admin = KubeClient.connect(plane.admin, 'test');
  return (await admin.list(path, named)).map(({ metadata }) => metadata.name);
}

test('a fleet borrows a cluster that no other has, and leaves it as it was, even after a crash', async () => {
  const options = { nodes: 1, graceSeconds: GRACE_SECONDS, kubeconfig: plane.kubeconfigPath };
  const [dir, secondDir] = [await scratchFolder(), await scratchFolder()];
  const rolesPath = '/apis/rbac.authorization.k8s.io/v1/clusterroles';
  const rolesBefore = await namesAt(rolesPath);
  {
    await using fleet = await DevFleet.start({ ...options, dir });
    using node = KubeClient.connect(fleet.node('node-1').directConnection, 'test');
    const review = await node.create('/apis/authentication.k8s.io/v1/selfsubjectreviews', {});
    expect(review).toMatchObject({ status: { userInfo: { username: 'system:node:node-1' } } });

    await expect(DevFleet.start({ ...options, dir: secondDir })).rejects.toThrow('already has a Node named node-1');
    await bringDown(secondDir);
    expect(await namesAt(NODES_PATH)).toEqual(['node-1']);
  }
  expect(await namesAt(NODES_PATH)).toEqual([]);
  expect(await namesAt(rolesPath)).toEqual(rolesBefore);
  expect(await namesAt('/apis/certificates.k8s.io/v1/certificatesigningrequests')).toEqual([]);

  onTestFinished(async () => void (await bringDown(dir)));
  await promisify(execFile)(process.execPath, [programPath('cli'), 'dev', 'up', '--detach', '--dir', dir]);
  const { pid } = addressSchema.parse(JSON.parse(await readFile(layoutOf(dir).control, 'utf8')));
  process.kill(pid, 'SIGKILL');
  await expect.poll(() => liveProcesses().filter(({ command }) => command.includes(dir))).toEqual([]);
  expect(await namesAt(NODES_PATH)).toEqual(['node-1']);
  await bringDown(dir);
  expect(await namesAt(NODES_PATH)).toEqual([]);
  await expect.poll(() => namesAt('/api/v1/namespaces')).not.toContain('rockpool-system');
});
