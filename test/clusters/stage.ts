// A real API server that passes for one of EKS, and for each test a new fleet that the CLI finds by its stack.
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, vi } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { presignEksToken } from '../../functions/platform/aws/eks.ts';
import { removeUpdater } from '../../lib/addons/keep-updater.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { accessObjects, CLOUD_NAME, NAMESPACE_PATH } from '../../lib/operator/onboarding/access-objects.ts';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import type { ClusterOptions } from '../../lib/operator/onboarding/cluster-options.ts';
import { EksEntry } from '../../lib/operator/onboarding/eks-entry.ts';
import { prune } from '../../lib/operator/onboarding/installation.ts';
import { type CliResult, runCli } from '../cli/run-cli.ts';
import { TestRegistry } from '../functions/operator/test-registry.ts';
import { startTestControlPlane, type TestControlPlane } from '../support/control-plane.ts';
import { ROLE_ARN, ROLE_CREDENTIALS } from './iam-authenticator.ts';
import { EKS, EKS_ARN, MockAws } from './mock-aws.ts';

export class Stage {
  aws!: MockAws;
  plane!: TestControlPlane;
  admin!: KubeClient;
  registry!: TestRegistry;
  dir = '';

  /** With the cluster named as `aws eks update-kubeconfig` names it. */
  get kubeconfig(): string {
    return join(this.dir, 'eks.kubeconfig');
  }

  rockpool(line: string): Promise<CliResult> {
    return runCli([...line.split(' '), '--fleet', 'Rockpool'], { env: this.aws.env });
  }

  asAdmin(line: string): Promise<CliResult> {
    return this.rockpool(`${line} --kubeconfig ${this.kubeconfig}`);
  }

  /** Adds the cluster as `shops`, without the time that the CLI takes to start. */
  async add(options: Omit<ClusterOptions, 'name'> = {}): ReturnType<typeof addCluster> {
    using entry = new EksEntry(EKS, ROLE_ARN);
    return await addCluster(
      this.registry.operator,
      this.plane.admin,
      { name: 'shops', ...options },
      { entry, use: true },
    );
  }

  describeCluster(changes: object = {}): void {
    this.aws.cluster = {
      endpoint: this.plane.admin.server,
      certificateAuthority: { data: btoa(this.plane.admin.ca ?? '') },
      accessConfig: { authenticationMode: 'API_AND_CONFIG_MAP' },
      resourcesVpcConfig: { endpointPublicAccess: true, publicAccessCidrs: ['0.0.0.0/0'] },
      ...changes,
    };
  }

  /** The paths of the administrator's objects that exist and can go. A namespace that is being deleted does not count. */
  async installed(): Promise<string[]> {
    const schema = z.object({ metadata: z.object({ deletionTimestamp: z.string().optional() }) });
    const found = accessObjects([])
      .filter(({ lasting }) => !lasting)
      .map(async ({ path }) => {
        const object = await this.admin.find(path, schema);
        return object && !object.metadata.deletionTimestamp ? [path] : [];
      });
    return (await Promise.all(found)).flat();
  }

  /** With no controller-manager, nothing else empties a deleted namespace and lets it go. */
  async finishDeletion(): Promise<void> {
    const namespace = await this.admin.find(NAMESPACE_PATH, z.looseObject({}));
    if (!namespace) return;
    await removeUpdater(this.admin, CLOUD_NAME);
    const body = Buffer.from(JSON.stringify({ ...namespace, spec: { finalizers: [] } }));
    const request = {
      method: 'PUT',
      path: `${NAMESPACE_PATH}/finalize`,
      headers: { 'content-type': 'application/json' },
    };
    (await this.admin.transport({ ...request, body, signal: AbortSignal.timeout(60_000) })).body.resume();
  }
}

async function startPlane({ dir, aws }: Stage): Promise<TestControlPlane> {
  const webhook = {
    clusters: [{ name: 'iam', cluster: { server: `${aws.url}/authenticate` } }],
    users: [{ name: 'iam', user: {} }],
    contexts: [{ name: 'iam', context: { cluster: 'iam', user: 'iam' } }],
    'current-context': 'iam',
  };
  await writeFile(join(dir, 'webhook.json'), JSON.stringify(webhook));
  return startTestControlPlane({
    apiServerFlags: [
      `--authentication-token-webhook-config-file=${join(dir, 'webhook.json')}`,
      '--authentication-token-webhook-cache-ttl=0',
    ],
  });
}

export function useStage(): Stage {
  const stage = new Stage();
  beforeAll(async () => {
    stage.dir = await mkdtemp(join(tmpdir(), 'rockpool-clusters-'));
    stage.aws = await MockAws.start();
    for (const [name, value] of Object.entries(stage.aws.env)) vi.stubEnv(name, value);
    for (const name of ['AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE']) vi.stubEnv(name, join(stage.dir, 'none'));
    vi.stubEnv('AWS_PROFILE', undefined);
    stage.plane = await startPlane(stage);
    stage.admin = KubeClient.connect(stage.plane.admin, 'test');
    const config = parse(await readFile(stage.plane.kubeconfigPath, 'utf8'));
    config.clusters[0].name = config.contexts[0].context.cluster = EKS_ARN;
    await writeFile(stage.kubeconfig, JSON.stringify(config));
  });
  beforeEach(async () => {
    stage.registry = await TestRegistry.start();
    vi.spyOn(stage.registry.platform.eks, 'token').mockImplementation((cluster) =>
      presignEksToken(ROLE_CREDENTIALS, cluster),
    );
    stage.aws.apiUrl = stage.registry.url;
    stage.aws.entries.clear();
    stage.describeCluster();
  });
  afterEach(async () => {
    await stage.registry[Symbol.asyncDispose]();
    await prune(stage.admin, []);
    await stage.finishDeletion();
  });
  afterAll(async () => {
    stage.admin?.[Symbol.dispose]();
    await stage.plane?.[Symbol.asyncDispose]();
    stage.aws[Symbol.dispose]();
    await rm(stage.dir, { recursive: true });
  });
  return stage;
}
