// One node of a dev fleet: a real agent and a stand-in kubelet, behind an uplink that outlives both.
import { rm } from 'node:fs/promises';
import { z } from 'zod';
import { KubeClient, type KubeConnection } from '../../lib/kube/client.ts';
import { endpointOf } from '../../lib/net/dial.ts';
import { writeAtomically } from '../../lib/runtime/files.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import { Turns } from '../../lib/runtime/turns.ts';
import { Child } from '../cluster/child.ts';
import { writeKubeconfig } from '../cluster/kubeconfig.ts';
import { LOOPBACK, requireFree } from '../cluster/ports.ts';
import { waitFor } from '../cluster/wait.ts';
import { readKubeletConnection } from '../stand-in-kubelet/connection.ts';
import { agentLaunch, type Launch } from './launch.ts';
import { type NodeLayout, nodeLayoutOf } from './layout.ts';
import { type NodeAccess, writeNodeFiles } from './node-files.ts';
import type { NodePlan, Plan } from './plan.ts';
import type { Site } from './site.ts';
import { type Route, Uplink } from './uplink.ts';

const PROBE_TIMEOUT_MS = 5000;

function routesOf({ ports, shape }: Plan, apiServer: string): Route[] {
  const aws: Route[] = shape.awsEndpoint ? [{ destination: 'cloud', ...endpointOf(new URL(shape.awsEndpoint)) }] : [];
  return [
    { destination: 'api-server', ...endpointOf(new URL(apiServer)) },
    { destination: 'broker', host: LOOPBACK, port: ports.broker },
    { destination: 'cloud', host: LOOPBACK, port: ports.cloud },
    ...aws,
  ];
}

export class DevNode implements AsyncDisposable {
  readonly name: string;
  readonly pool: string;
  /** TCP and UDP. */
  readonly lanPort: number;
  readonly metricsPort: number | undefined;
  /** Through the agent, as kubelet. */
  readonly kubeconfigPath: string;
  readonly stateDir: string;
  /** The agent's log. */
  readonly logPath: string;
  readonly #files: NodeLayout;
  readonly #turns = new Turns();
  #agent: Child | undefined;
  #kubelet: Child | undefined;
  #connection: KubeConnection | undefined;
  #frozen = false;

  private constructor(
    private readonly site: Site,
    private readonly plan: NodePlan,
    readonly uplink: Uplink,
    /** With the node's own certificate, straight to the API server. */
    readonly directConnection: KubeConnection,
    private readonly env: NodeJS.ProcessEnv | undefined,
  ) {
    this.#files = nodeLayoutOf(site.dir, plan.name);
    this.name = plan.name;
    this.pool = plan.pool;
    this.lanPort = plan.ports.lan;
    this.metricsPort = plan.ports.metrics;
    this.kubeconfigPath = this.#files.kubeconfig;
    this.stateDir = this.#files.state;
    this.logPath = this.#files.agentLog;
  }

  /** The node is still switched off. */
  static async create(site: Site, plan: NodePlan, access: NodeAccess): Promise<DevNode> {
    await writeNodeFiles(site, plan, access);
    const { server, serverName, ca } = access.apiServer;
    const routes = [...routesOf(site.plan, server), ...(access.routes ?? [])];
    const uplink = await Uplink.start({ port: plan.ports.uplink, routes });
    return new DevNode(site, plan, uplink, { server, serverName, ca, ...access.credential }, access.env);
  }

  /** Through the agent, as kubelet. */
  get connection(): KubeConnection {
    if (!this.#connection) throw new Error(`${this.name} has never started`);
    return this.#connection;
  }

  /** Undefined while the agent does not run. */
  get agentPid(): number | undefined {
    return this.#agent?.pid;
  }

  /** Starts whatever of the node does not run, and resolves once the agent serves. `env` is added to a new agent's. */
  start(env?: NodeJS.ProcessEnv): Promise<void> {
    return this.#turns.take(async () => {
      this.site.signal.throwIfAborted();
      if (this.#frozen) await this.#powerOff();
      if (!(await this.#isServing())) await this.#startAgent(env);
      if (this.#kubelet?.running) return;
      const { kubeletConfig, kubeletLog } = this.#files;
      const args = [programPath('stand-in-kubelet'), kubeletConfig];
      this.#kubelet = this.#run('stand-in kubelet', { args, env: process.env }, kubeletLog);
    });
  }

  /** SIGKILLs the agent and the stand-in. */
  kill(): Promise<void> {
    return this.#turns.take(() => this.#powerOff());
  }

  /** Shuts the node down in good order. */
  stop(): Promise<void> {
    return this.#turns.take(async () => {
      await this.#agent?.[Symbol.asyncDispose]();
      await this.#powerOff();
    });
  }

  /** A power cut as the LAN sees it: no connection closes, and nothing answers. `kill` or `start` ends it. */
  freeze(): void {
    this.#frozen = true;
    this.#agent?.freeze();
    this.#kubelet?.freeze();
  }

  killKubelet(): Promise<void> {
    return this.#turns.take(async () => this.#kubelet?.kill());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.killKubelet();
    await this.#agent?.[Symbol.asyncDispose]();
    await this.kill();
    await this.uplink[Symbol.asyncDispose]();
  }

  async #powerOff(): Promise<void> {
    await Promise.all([this.#agent?.kill(), this.#kubelet?.kill()]);
    this.#frozen = false;
    await rm(this.#files.agentPid, { force: true });
  }

  /** An agent that someone has just signalled may still run, and yet never answer again. */
  async #isServing(): Promise<boolean> {
    if (!this.#agent?.running) return false;
    using scope = new Scope(this.site.signal, PROBE_TIMEOUT_MS);
    return await this.#probe(scope.signal).then(
      () => true,
      () => false,
    );
  }

  async #probe(signal: AbortSignal): Promise<KubeConnection> {
    const connection = await readKubeletConnection(this.#files.kubeletKubeconfig);
    using client = KubeClient.connect(connection, 'rockpool-dev');
    await client.get('/rockpool/status', z.unknown(), { signal });
    return connection;
  }

  async #startAgent(env: NodeJS.ProcessEnv | undefined): Promise<void> {
    const { agentConfig, agentLog, agentPid, kubeconfig } = this.#files;
    await this.#agent?.kill();
    await requireFree(this.plan.ports.agent, `the agent of ${this.name}`);
    await requireFree(this.lanPort, `the LAN of ${this.name}`);
    const launch = agentLaunch(agentConfig);
    const agent = this.#run('agent', { ...launch, env: { ...launch.env, ...env } }, agentLog);
    this.#agent = agent;
    if (agent.pid) await writeAtomically(agentPid, `${agent.pid}\n`);
    const what = `the agent of ${this.name} (see ${agentLog})`;
    this.#connection = await waitFor(what, (signal) => this.#probe(signal), {
      children: [agent],
      signal: this.site.signal,
    });
    await writeKubeconfig(kubeconfig, this.#connection);
  }

  #run(role: string, { args, env: usual }: Launch, logPath: string): Child {
    const env = { ...usual, ...this.env };
    return this.site.adopt(
      new Child({ name: `The ${role} of ${this.name}`, command: process.execPath, args, logPath, env }),
    );
  }
}
