// The operator's commands against a real API server and the embedded cloud.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { nodeSchema } from '../../functions/pools/node-marks.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import { HttpOrigin } from '../../lib/net/http.ts';
import { OperatorClient } from '../../lib/operator/client.ts';
import { accessObjects, TOKEN_SECRET_PATH } from '../../lib/operator/onboarding/access-objects.ts';
import { createSigningRequest, generateKey, provenKeyOf } from '../../lib/pki/certificates.ts';
import { ENROLMENT_PATH, keyDigestOf } from '../../lib/protocol/enrolment.ts';
import { DEVICE_ANNOTATION, POOL_LABEL, RELAYED_TAINT } from '../../lib/protocol/names.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import type { CloudConfig } from '../../local/cloud/config.ts';
import { type CloudEndpoint, isCloudServing, readCloudEndpoint } from '../../local/cloud/control.ts';
import { cloudDirOf } from '../../local/fleet/layout.ts';
import { startTestControlPlane } from '../support/control-plane.ts';
import { runCli } from './run-cli.ts';

async function startCloud(): Promise<{ dir: string; endpoint: CloudEndpoint }> {
  const dir = await mkdtemp(join(tmpdir(), 'rockpool-cli-'));
  const config: CloudConfig = { dir: cloudDirOf(dir), fleet: 'test', httpsPort: 0, mqttPort: 0, minuteMs: 3_600_000 };
  await writeFile(join(dir, 'cloud.json'), JSON.stringify(config));
  const cloud = spawn(process.execPath, [programPath('cloud'), '--config', join(dir, 'cloud.json')], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(cloud, 'exit');
  onTestFinished(async () => {
    cloud.kill();
    await exited;
    await rm(dir, { recursive: true });
  });
  await expect.poll(() => isCloudServing(config.dir)).toBe(true);
  return { dir, endpoint: await readCloudEndpoint(config.dir) };
}

async function enrol({ url, ca }: CloudEndpoint, token: string, node: string, key: string): Promise<number> {
  using origin = new HttpOrigin(new URL(url), { tls: { ca } });
  const signingRequest = await createSigningRequest(key, node);
  const body = Buffer.from(JSON.stringify({ token, node, signingRequest }));
  return (await origin.send({ method: 'POST', path: ENROLMENT_PATH, body, signal: AbortSignal.timeout(60_000) }))
    .status;
}

const WIDGETS = {
  metadata: { name: 'widgets.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Cluster',
    names: { plural: 'widgets', kind: 'Widget' },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
};

test('a cluster is added with the least access that works, and removed without a trace', async () => {
  const { dir, endpoint } = await startCloud();
  await using plane = await startTestControlPlane({ controllers: true });
  using admin = KubeClient.connect(plane.admin, 'test');
  using operator = OperatorClient.withToken(endpoint);
  const rockpool = (line: string) => runCli([...line.split(' '), '--dir', dir]);
  const asAdmin = (line: string) => rockpool(`${line} --kubeconfig ${plane.kubeconfigPath}`);
  await admin.create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', WIDGETS);
  await expect.poll(() => admin.find('/apis/example.com/v1', z.object({}))).toBeDefined();

  expect((await asAdmin('cluster add shops --resource secrets')).stderr).toContain('never carries Secrets');
  const added = await asAdmin('cluster add shops --resource cm --resource widgets.example.com');
  expect(added).toMatchObject({ code: 0, stdout: 'cluster shops added\n' });
  expect((await asAdmin('cluster add shops')).stdout).toBe('cluster shops unchanged\n');
  expect((await asAdmin('cluster add twin')).stderr).toContain('is registered as "shops"');
  await expect.poll(async () => (await operator.status()).clusters[0]?.feed).toMatchObject({ stale: false });

  const secret = await admin.get(TOKEN_SECRET_PATH, z.object({ data: z.object({ token: z.string() }) }));
  const { server, ca } = plane.admin;
  using cloud = KubeClient.connect({ server, ca, token: atob(secret.data.token) }, 'test');
  await expect(cloud.list('/apis/example.com/v1/widgets', z.unknown())).resolves.toEqual([]);
  for (const path of ['/api/v1/secrets', '/api/v1/serviceaccounts', '/apis/coordination.k8s.io/v1/leases']) {
    await expect(cloud.list(path, z.unknown())).rejects.toMatchObject({ code: 403 });
  }

  await operator.createPool({ cluster: 'shops', name: 'shop' });
  const key = generateKey();
  expect(await enrol(endpoint, (await rockpool('token create --pool shop')).stdout, 'till', key)).toBe(200);
  const annotations = { [DEVICE_ANNOTATION]: keyDigestOf(await provenKeyOf(await createSigningRequest(key, 'till'))) };
  const taints = [RELAYED_TAINT, 'other'].map((key) => ({ key, effect: 'NoSchedule' }));
  await admin.create(NODES_PATH, {
    metadata: { name: 'till', labels: { [POOL_LABEL]: 'shop' }, annotations },
    spec: { taints },
  });
  expect((await rockpool('status')).stdout).toMatch(/shops +shop +till +joining/);

  expect(await asAdmin('cluster remove typo --force')).toMatchObject({ code: 1, stdout: '' });
  expect(await asAdmin('cluster remove shops --force')).toMatchObject({ code: 0, stdout: 'cluster shops removed\n' });
  expect(await operator.status()).toMatchObject({ clusters: [], pools: [] });
  const node = await admin.get(`${NODES_PATH}/till`, nodeSchema);
  expect(JSON.stringify(node)).not.toContain('rockpool.dev');
  expect(node.spec.taints).toContainEqual(taints[1]);
  // The namespace goes in Kubernetes' own time.
  for (const { path } of accessObjects([]).slice(1)) expect(await admin.find(path, z.object({}))).toBeUndefined();
});
