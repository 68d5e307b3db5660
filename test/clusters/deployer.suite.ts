import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { readUpdaterIdentity } from '../../lib/addons/keep-updater.ts';
import {
  agentDeployment,
  agentDeploymentPath,
  UPDATER_IDENTITY_PATH,
  UPDATER_SETTINGS_PATH,
  UPDATER_TOKEN_PATH,
} from '../../lib/addons/updater-objects.ts';
import { NAMESPACE_PATH } from '../../lib/operator/onboarding/access-objects.ts';
import { installDialOutCluster } from '../../lib/operator/onboarding/dial-out.ts';
import type { DeployerStatus } from '../../lib/operator/status/deployer.ts';
import { createKey, rotateKey } from '../../lib/protocol/releases/keys.ts';
import { enrolUpdater, publishUpdater, runDeployer } from '../functions/deployer/test-deployer.ts';
import type { Stage } from './stage.ts';

const DEPLOYMENT = agentDeploymentPath('updater');
const APPLY = { query: { fieldManager: 'test', force: true } };
const objectSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), generation: z.number().optional() }),
  data: z.record(z.string(), z.string()).default({}),
  spec: z.unknown().optional(),
});

export function describeDeployer(stage: Stage): void {
  const read = (path: string) => stage.admin.get(path, objectSchema);
  const settings = async () => JSON.parse((await read(UPDATER_SETTINGS_PATH)).data['settings.json'] ?? '');
  const token = async () => (await readUpdaterIdentity(stage.admin)).token ?? '';

  /** Runs the deployer once its next visit is due. */
  async function visit(): Promise<DeployerStatus | undefined> {
    stage.registry.platform.clock.offsetMs += 20 * 60_000;
    await runDeployer(stage.registry.platform);
    return (await stage.registry.operator.status()).clusters[0]?.deployer;
  }

  /** As the updater does when it has a token and no identity. */
  async function enrol(): Promise<string> {
    const device = await enrolUpdater(stage.registry, await token());
    await stage.admin.patch(
      UPDATER_IDENTITY_PATH,
      'apply',
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'rockpool-updater-identity' }, stringData: { device } },
      APPLY,
    );
    return device;
  }

  /** As the Deployment's controller does. */
  async function report(status: object = {}): Promise<void> {
    const observedGeneration = (await read(DEPLOYMENT)).metadata.generation;
    const running = { observedGeneration, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await stage.admin.patch(`${DEPLOYMENT}/status`, 'merge', { status: { ...running, ...status } });
  }

  async function installed(key = createKey()): Promise<void> {
    await stage.add({ enable: ['addons'], proxy: 'http://user:hunter2@proxy.invalid:3128' });
    await publishUpdater(stage.registry.operator, key, 'registry.invalid/rockpool:1');
    await visit();
    await enrol();
    await report();
  }

  describe('the deployer', () => {
    it('waits for a list, installs the updater, follows it until it has enrolled, and then writes nothing', async () => {
      const { registry } = stage;
      await stage.add({ enable: ['addons'], podsApiServer: 'https://10.0.0.1:6443' });
      expect(await visit()).toMatchObject({ state: 'waiting', message: expect.stringContaining('no version list') });
      const key = createKey();
      await publishUpdater(registry.operator, key, 'registry.invalid/rockpool:1');
      expect(await visit()).toMatchObject({ state: 'starting', message: expect.stringContaining('not ready') });
      expect(await settings()).toMatchObject({
        keys: [key.publicKey],
        deployer: true,
        apiServer: 'https://10.0.0.1:6443',
      });

      const first = await token();
      await report();
      expect(await visit()).toMatchObject({ state: 'starting', message: expect.stringContaining('not enrolled') });
      expect(await token()).toBe(first);
      await enrol();
      const objects = () => Promise.all([DEPLOYMENT, UPDATER_SETTINGS_PATH, UPDATER_TOKEN_PATH].map(read));
      const before = await objects();
      const { changedAt } = (await visit()) ?? {};
      expect(await visit()).toEqual({ state: 'installed', changedAt, checkedAt: expect.any(String) });
      expect(await objects()).toEqual(before);
      expect(JSON.stringify(await registry.stored())).not.toContain(first);
    });

    it('repairs what is changed, added or deleted, but leaves a restart and the pinned keys', async () => {
      const key = createKey();
      await installed(key);
      const { admin } = stage;
      const wanted = (await read(DEPLOYMENT)).spec;
      const containers = [
        { name: 'updater', image: 'other', command: ['sleep'] },
        { name: 'extra', image: 'other' },
      ];
      await admin.patch(DEPLOYMENT, 'strategic', {
        spec: { replicas: 0, paused: true, template: { spec: { containers } } },
      });
      await admin.patch(UPDATER_SETTINGS_PATH, 'merge', { data: { 'settings.json': '{' } });
      await visit();
      expect([(await read(DEPLOYMENT)).spec, (await settings()).keys]).toEqual([wanted, [key.publicKey]]);
      for (const path of [DEPLOYMENT, UPDATER_SETTINGS_PATH]) await admin.delete(path);
      await visit();
      expect([(await read(DEPLOYMENT)).spec, (await settings()).keys]).toEqual([wanted, [key.publicKey]]);

      const template = { metadata: { annotations: { 'kubectl.kubernetes.io/restartedAt': '2026-01-01T00:00:00Z' } } };
      await admin.patch(DEPLOYMENT, 'merge', { spec: { template } });
      await publishUpdater(stage.registry.operator, rotateKey(key), 'registry.invalid/rockpool:2');
      await visit();
      const spec = { containers: [{ image: 'registry.invalid/rockpool:2' }] };
      expect((await read(DEPLOYMENT)).spec).toMatchObject({ template: { ...template, spec } });
      expect((await settings()).keys).toEqual([key.publicKey]);
    });

    it('gives a new token to an updater whose identity is lost or out of date, or whose token has expired', async () => {
      await installed();
      const { admin, registry } = stage;
      const [first] = registry.devices;
      await admin.delete(UPDATER_IDENTITY_PATH);
      await visit();
      const unused = await token();
      registry.platform.clock.offsetMs += 25 * 3600_000;
      await visit();
      expect(await token()).not.toBe(unused);
      const second = await enrol();
      expect([...registry.devices]).toEqual([second]);

      // The cluster is restored from a backup.
      await admin.patch(UPDATER_IDENTITY_PATH, 'merge', { stringData: { device: first } });
      expect(await visit()).toMatchObject({ state: 'starting' });
      await enrol();
      expect(await visit()).toMatchObject({ state: 'installed' });
      expect(atob((await read(UPDATER_TOKEN_PATH)).data.proxy ?? '')).toContain('hunter2');
      expect(JSON.stringify(await registry.stored())).not.toContain('hunter2');
    });

    it('shows why it fails, until that is mended', async () => {
      await installed();
      await report({
        replicas: 2,
        conditions: [{ type: 'Progressing', status: 'False', message: 'timed out progressing' }],
      });
      expect(await visit()).toMatchObject({
        state: 'failed',
        message: 'the updater does not start: timed out progressing',
      });
      await report({ conditions: null });
      await stage.admin.delete(
        '/apis/rbac.authorization.k8s.io/v1/namespaces/rockpool-system/rolebindings/rockpool-cloud',
      );
      await expect
        .poll(visit)
        .toMatchObject({ state: 'failed', message: expect.stringContaining('cluster add shops') });
      expect((await stage.rockpool('status')).stdout).toMatch(/UPDATER.*\nshops +failed .*forbidden/);
      await stage.add();
      await runDeployer(stage.registry.platform);
      expect((await stage.registry.operator.status()).clusters[0]?.deployer?.state).toBe('installed');
    });

    it('is taken away with its feature, with the manager and the device, while the add-ons stay', async () => {
      await installed();
      const { admin, registry } = stage;
      const manager = agentDeployment('manager', 'manager');
      await admin.patch(manager.path, 'apply', manager.manifest, APPLY);
      await admin.create(`${NAMESPACE_PATH}/secrets`, { metadata: { name: 'target' } });
      await admin.create('/api/v1/namespaces/default/configmaps', { metadata: { name: 'an-add-on' } });

      await stage.add({ disable: ['addons'] });
      expect(await visit()).toBeUndefined();
      for (const path of [`${NAMESPACE_PATH}/secrets`, `${NAMESPACE_PATH}/configmaps`, '/apis/apps/v1/deployments']) {
        expect(await admin.list(path, z.unknown())).toEqual([]);
      }
      expect((await stage.installed()).join()).not.toMatch(/updater|manager/);
      expect([[...registry.devices], await registry.operator.listTokens()]).toEqual([[], []]);
      await expect(read('/api/v1/namespaces/default/configmaps/an-add-on')).resolves.toBeDefined();
    });
  });

  describe('a cluster that dials out', () => {
    it('gets objects that kubectl applies, with a token that enrols it and no access for the cloud', async () => {
      const { registry, plane } = stage;
      await publishUpdater(registry.operator, createKey(), 'registry.invalid/rockpool:1');
      const { code, stdout, stderr } = await stage.rockpool('cluster add ship --dial-out --label sea=north');
      expect([code, stderr]).toEqual([0, expect.stringContaining('cluster ship added')]);
      const file = join(stage.dir, 'updater.yaml');
      await writeFile(file, stdout);
      const flags = [`--kubeconfig=${plane.kubeconfigPath}`, `--cache-dir=${stage.dir}`];
      await promisify(execFile)(plane.kubectlPath, [...flags, 'apply', '--server-side', '-f', file]);

      expect(await settings()).toMatchObject({ deployer: false, cloud: registry.platform.endpoint });
      expect((await stage.installed()).join()).not.toContain('rockpool-cloud');
      const device = await enrol();
      expect(await visit()).toBeUndefined();

      await stage.admin.delete(DEPLOYMENT);
      await installDialOutCluster(registry.operator, plane.admin, { name: 'ship' });
      await expect(read(DEPLOYMENT)).resolves.toBeDefined();
      expect([...registry.devices]).toEqual([device]);
      expect(await registry.operator.listClusters()).toMatchObject([{ access: 'dial-out', labels: { sea: 'north' } }]);
      await expect(installDialOutCluster(registry.operator, plane.admin, { name: 'twin' })).rejects.toThrow(
        'as "ship"',
      );

      expect((await stage.rockpool('cluster remove ship')).stderr).toContain('To delete the updater and the manager');
      expect([[...registry.devices], await registry.operator.listTokens()]).toEqual([[], []]);
    });
  });
}
