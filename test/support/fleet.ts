// A dev fleet that the tests of one file share, seen only as its users and operators see it.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { z } from 'zod';
import type { KubeConnection } from '../../lib/kube/client.ts';
import type { PoolStatus } from '../../lib/operator/status.ts';
import { RELAYED_TAINT } from '../../lib/protocol/names.ts';
import { type CloudFaults, type LoggedEvent, readDomainEvents, setCloudFaults } from '../../local/cloud/control.ts';
import { writeKubeconfig } from '../../local/cluster/kubeconfig.ts';
import { DevFleet, type DevFleetOptions, type DevNode } from '../../local/fleet/dev-fleet.ts';
import { layoutOf } from '../../local/fleet/layout.ts';
import { Api } from './fleet-api.ts';
import { Admin, READ_POOL_DATA } from './fleet-cluster.ts';
import { eventually } from './fleet-wait.ts';

export type { DevNode };
export { eventually };

export const GRACE_MS = 10_000;

const statusSchema = z.looseObject({
  apiServer: z.enum(['reachable', 'unreachable']),
  replica: z.looseObject({ seq: z.number().optional(), fresh: z.boolean() }),
  reads: z.looseObject({ replica: z.number(), upstream: z.number() }),
  pool: z.looseObject({
    role: z.string(),
    leader: z.string().optional(),
    epoch: z.number(),
    cloud: z.boolean(),
    peers: z.array(z.string()),
    snapshots: z.object({ fromPeers: z.number(), fromCloud: z.number() }),
  }),
});
export type AgentStatus = z.infer<typeof statusSchema>;

export type LogLine = Readonly<Record<string, unknown>>;

async function readLog(path: string): Promise<LogLine[]> {
  const wholeLines = (await readFile(path, 'utf8')).split('\n').slice(0, -1);
  return wholeLines.map((line) => (line.startsWith('{') ? JSON.parse(line) : { msg: line }));
}

export interface Roles {
  readonly leader: DevNode;
  /** The first of the followers. */
  readonly follower: DevNode;
  readonly followers: readonly DevNode[];
}

export interface Outcome {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs a program to its end, with an environment that has nothing of the user's. */
export function run(
  command: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv = {},
  input = '',
): Promise<Outcome> {
  return new Promise((resolve) => {
    const options = { env, timeout: 60_000, killSignal: 'SIGKILL', maxBuffer: 64 * 1024 * 1024 } as const;
    const child = execFile(command, args, options, (_, stdout, stderr) =>
      resolve({ code: child.exitCode ?? -1, stdout, stderr }),
    );
    child.stdin?.on('error', () => {}).end(input);
  });
}

export type FleetOptions = Pick<DevFleetOptions, 'nodes' | 'pools' | 'resources' | 'awsEndpoint'>;

export class TestFleet {
  #running: { readonly dev: DevFleet; readonly admin: Admin } | undefined;
  #readerToken = '';
  readonly #apis: Api[] = [];

  get dev(): DevFleet {
    return this.#started.dev;
  }

  /** Straight to the API server. */
  get admin(): Admin {
    return this.#started.admin;
  }

  get nodes(): DevNode[] {
    return this.dev.nodeNames.map((name) => this.dev.node(name));
  }

  get #started(): { readonly dev: DevFleet; readonly admin: Admin } {
    if (!this.#running) throw new Error('the fleet has not started');
    return this.#running;
  }

  async start(dir: string, options: FleetOptions): Promise<void> {
    const dev = await DevFleet.start({ dir, graceSeconds: GRACE_MS / 1000, ...options });
    this.#running = { dev, admin: new Admin(dev.admin) };
    this.#readerToken = (await this.admin.createAccount('reader', [READ_POOL_DATA])).token;
  }

  async stop(): Promise<void> {
    for (const api of this.#apis) api[Symbol.dispose]();
    this.#running?.admin[Symbol.dispose]();
    await this.#running?.dev[Symbol.asyncDispose]();
  }

  /** A client that lasts at most as long as the fleet. */
  connect(connection: KubeConnection): Api {
    const api = new Api(connection);
    this.#apis.push(api);
    return api;
  }

  /** Through a node's agent, as a pod. By default it may read Services and EndpointSlices everywhere. */
  through(node: DevNode, token = this.#readerToken): Api {
    return this.connect({ ...node.connection, token });
  }

  /** As `through`, but straight to the API server. */
  direct(token = this.#readerToken): Api {
    const { server, serverName, ca } = this.dev.admin;
    return this.connect({ server, serverName, ca, token });
  }

  /** Real kubectl, with an empty discovery cache. */
  async kubectl(
    { connection }: Api,
    args: readonly string[],
    env: NodeJS.ProcessEnv = {},
    input = '',
  ): Promise<Outcome> {
    const home = join(this.dev.dir, 'homes', randomUUID());
    await writeKubeconfig(join(home, '.kube', 'config'), connection);
    return run(this.dev.kubectlPath, args, { HOME: home, ...env }, input);
  }

  async statusOf(node: DevNode): Promise<AgentStatus> {
    using api = new Api(node.connection);
    return await api.client.get('/rockpool/status', statusSchema);
  }

  /** The agent's log, over all its runs. */
  logOf(node: DevNode): Promise<LogLine[]> {
    return readLog(node.logPath);
  }

  cloudLog(): Promise<LogLine[]> {
    return readLog(join(layoutOf(this.dev.dir).logs, 'cloud.log'));
  }

  domainEvents(): Promise<LoggedEvent[]> {
    return readDomainEvents(this.dev.cloudDir);
  }

  setFaults(faults: CloudFaults): Promise<void> {
    return setCloudFaults(this.dev.cloudDir, faults);
  }

  /** As the operator sees it. */
  async pool(name = 'pool-1'): Promise<PoolStatus> {
    const pool = (await this.dev.operator.status()).pools.find((candidate) => candidate.name === name);
    if (!pool) throw new Error(`there is no pool ${name}`);
    return pool;
  }

  async stateOf(node: DevNode): Promise<string | undefined> {
    return (await this.pool(node.pool)).nodes.find(({ name }) => name === node.name)?.state;
  }

  /** Cuts a node's uplink, and waits until its agent has noticed. */
  async cutOff(node: DevNode): Promise<void> {
    node.uplink.cut();
    await eventually(async () => expect((await this.statusOf(node)).apiServer).toBe('unreachable'));
  }

  /** Undoes every fault in the cloud and in one pool, and waits until all is well there. */
  async heal(pool = 'pool-1'): Promise<Roles> {
    await this.dev.startCloud();
    await this.setFaults({});
    const members = this.nodes.filter((node) => node.pool === pool);
    for (const { uplink } of members) {
      uplink.restore();
      uplink.setDelay(0);
    }
    await Promise.all(members.map((node) => node.start()));
    return eventually(() => this.#requireWell(pool, members));
  }

  async #requireWell(pool: string, members: readonly DevNode[]): Promise<Roles> {
    const { leader: name, nodes } = await this.pool(pool);
    const leader = this.dev.node(name ?? 'a leader');
    expect(nodes.filter(({ state }) => state !== 'direct')).toEqual([]);
    for (const node of members) {
      const peers = members.filter((other) => other !== node).map((other) => other.name);
      const role = node === leader ? 'leader' : 'follower';
      expect(await this.statusOf(node)).toMatchObject({
        apiServer: 'reachable',
        replica: { fresh: true },
        pool: { role, leader: name, cloud: true, peers: peers.sort() },
      });
      const { ready, taints } = await this.admin.node(node.name);
      expect({ ready, relayed: taints.includes(RELAYED_TAINT) }).toEqual({ ready: true, relayed: false });
    }
    const followers = members.filter((node) => node !== leader);
    return { leader, follower: followers[0] ?? leader, followers };
  }
}

/** Starts a fleet before a file's tests and stops it after them. If one fails, the fleet's folder is kept. */
export function useFleet(options: FleetOptions): TestFleet {
  const fleet = new TestFleet();
  let dir = '';
  let keep = true;
  beforeAll(async () => {
    dir = await mkdtemp(join(tmpdir(), 'rockpool-fleet-'));
    await fleet.start(dir, options);
    keep = false;
  });
  afterEach(({ task }) => {
    keep ||= task.result?.state === 'fail';
  });
  afterAll(async () => {
    await fleet.stop();
    if (keep) console.error(`The fleet's logs are in ${layoutOf(dir).logs}`);
    else await rm(dir, { recursive: true, force: true });
  });
  return fleet;
}
