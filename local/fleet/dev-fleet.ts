// A whole fleet on one machine: a cluster, the embedded cloud, and nodes that each run a real agent.
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { KubeClient, type KubeConnection } from '../../lib/kube/client.ts';
import { OperatorClient } from '../../lib/operator/client.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { forEachLimited, Scope } from '../../lib/runtime/tasks.ts';
import { readCloudEndpoint } from '../cloud/control.ts';
import { hostOf } from '../cluster/binaries.ts';
import type { Child } from '../cluster/child.ts';
import { type Progress, waitFor } from '../cluster/wait.ts';
import { CloudProcess, fleetNameOf } from './cloud-process.ts';
import { openCluster } from './cluster.ts';
import { ClusterAgents } from './cluster-agents.ts';
import { cloudDirOf, layoutOf } from './layout.ts';
import { DevNode } from './node.ts';
import { claimFolder, savePlan } from './plan.ts';
import { requireAgentsReady, requireNodesReady, requirePoolsReady } from './readiness.ts';
import { register } from './registration.ts';
import type { Shape } from './shape.ts';
import type { Site } from './site.ts';
import { Teardown } from './teardown.ts';

export type { DevNode };

/** By default 3 nodes in 1 pool, with a grace period of 20 s (50 s with `kubeconfig`), or what the folder last ran. */
export interface DevFleetOptions extends Partial<Shape> {
  readonly dir: string;
  /** What the feed carries beside Services and EndpointSlices, as kubectl names them. */
  readonly resources?: string[];
  /** Also told of any process that dies by itself later on. */
  readonly progress?: Progress;
  /** Abandons the start. */
  readonly signal?: AbortSignal;
  /** Called as soon as the folder is this fleet's, before anything slow. */
  readonly claimed?: () => Promise<void>;
  /** Where to look for binaries. @default process.env */
  readonly env?: NodeJS.ProcessEnv;
}

interface Parts {
  readonly site: Site;
  readonly admin: KubeConnection;
  readonly operator: OperatorClient;
  readonly cloud: CloudProcess;
  readonly nodes: readonly DevNode[];
}

/** Starts the parts in order, leaving with `teardown` the means to stop each. */
async function assemble(site: Site, teardown: Teardown, options: DevFleetOptions): Promise<Parts> {
  const { dir, plan, signal } = site;
  const { progress = () => {}, env = process.env } = options;
  const cluster = teardown.use(await openCluster(site, { host: hostOf(env), progress, signal }));
  const { admin } = cluster;

  progress('Starting the embedded cloud');
  const cloud = teardown.use(new CloudProcess(site));
  await cloud.start();
  const operator = OperatorClient.withToken(await readCloudEndpoint(cloudDirOf(dir)));
  teardown.defer(() => operator[Symbol.dispose]());
  const tokens = await register(operator, admin, plan, options.resources);
  if (plan.shape.addons) teardown.use(new ClusterAgents(site, admin));

  progress(`Starting ${plan.nodes.length === 1 ? 'one node' : `${plan.nodes.length} nodes`}`);
  const nodes: DevNode[] = [];
  teardown.defer(() => forEachLimited(nodes, nodes.length, (node) => node[Symbol.asyncDispose]()));
  for (const node of plan.nodes) {
    const credential = await cluster.nodeCredential(node.name, signal);
    nodes.push(await DevNode.create(site, node, { apiServer: admin, credential, joinToken: tokens.get(node.pool) }));
  }
  const queue = nodes.values();
  const startInTurn = async (): Promise<void> => {
    for (const node of queue) await node.start();
  };
  await Promise.all(Array.from({ length: 2 * availableParallelism() }, startInTurn));
  return { site, admin, operator, cloud, nodes };
}

async function untilReady(parts: Parts, children: readonly Child[], since: number): Promise<void> {
  const { site, admin, operator, nodes } = parts;
  const { dir, plan, signal } = site;
  using client = KubeClient.connect(admin, 'rockpool-dev');
  const check = async (attempt: AbortSignal): Promise<void> => {
    await requireNodesReady(client, plan, since, attempt);
    await requirePoolsReady(operator, plan, since);
    await requireAgentsReady(nodes, attempt);
  };
  // A resumed fleet may have to wait out the leases of its last run.
  const timeoutMs = 90_000 + 3000 * plan.shape.graceSeconds;
  await waitFor(`the fleet (its logs are in ${layoutOf(dir).logs})`, check, { children, signal, timeoutMs });
}

export class DevFleet implements AsyncDisposable {
  readonly dir: string;
  /** The fleet's name in MQTT topics. */
  readonly name: string;
  readonly graceSeconds: number;
  readonly admin: KubeConnection;
  readonly operator: OperatorClient;
  readonly cloudDir: string;
  readonly kubectlPath: string;
  readonly nodeNames: readonly string[];

  private constructor(
    private readonly parts: Parts,
    private readonly stop: () => Promise<void>,
  ) {
    const { dir, plan } = parts.site;
    this.dir = dir;
    this.name = fleetNameOf(plan);
    this.graceSeconds = plan.shape.graceSeconds;
    this.admin = parts.admin;
    this.operator = parts.operator;
    this.cloudDir = cloudDirOf(dir);
    this.kubectlPath = layoutOf(dir).kubectl;
    this.nodeNames = parts.nodes.map(({ name }) => name);
  }

  /** Resolves once every node is Ready and direct, each pool has a leader, and every replica is fresh. */
  static async start(options: DevFleetOptions): Promise<DevFleet> {
    const { progress = () => {} } = options;
    const dir = resolve(options.dir);
    const since = Date.now();
    const { plan, claim } = await claimFolder(dir, options);
    const teardown = new Teardown();
    teardown.use(claim);
    const lifetime = new Scope();
    const stop = (): Promise<void> => {
      lifetime.abort(new InputError('The fleet is stopping.'));
      return teardown[Symbol.asyncDispose]();
    };
    const abandon = (): void => lifetime.abort(new InputError('The fleet was stopped before it was ready.'));
    options.signal?.addEventListener('abort', abandon);
    if (options.signal?.aborted) abandon();

    const starting: Child[] = [];
    let ready = false;
    const adopt = (child: Child): Child => {
      if (!ready) starting.push(child);
      void child.ended.then((how) => ready && child.died && progress(`${child.name} ${how}. See ${child.logPath}`));
      return child;
    };
    try {
      await options.claimed?.();
      if (plan.established) progress(`Resuming the fleet in ${dir}`);
      const parts = await assemble({ dir, plan, signal: lifetime.signal, adopt }, teardown, options);
      progress('Waiting for Ready nodes, leaders and the feed');
      await untilReady(parts, starting, since);
      await savePlan(dir, { ...plan, established: true });
      ready = true;
      return new DevFleet(parts, stop);
    } catch (error) {
      // Whatever else went wrong most likely followed from that death.
      const cause = (await starting.find((child) => child.died)?.failure()) ?? error;
      await stop().catch((failure: unknown) => progress(messageOf(failure)));
      throw cause;
    } finally {
      options.signal?.removeEventListener('abort', abandon);
    }
  }

  node(name: string): DevNode {
    const node = this.parts.nodes.find((candidate) => candidate.name === name);
    if (!node) throw new InputError(`There is no node "${name}". Choose from: ${this.nodeNames.join(', ')}.`);
    return node;
  }

  /** Undefined while the cloud does not run. */
  get cloudPid(): number | undefined {
    return this.parts.cloud.pid;
  }

  stopCloud(): Promise<void> {
    return this.parts.cloud.stop();
  }

  /** Resolves once the cloud serves again, with the state that it had. */
  startCloud(): Promise<void> {
    return this.parts.cloud.start();
  }

  /** Ends every process. The folder keeps the fleet's state. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
