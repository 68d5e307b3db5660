// A whole fleet with real kubelets, and the means to wait on it. Scenarios start here.
import { appendFileSync } from 'node:fs';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import type { PoolStatus } from '../../../lib/operator/status.ts';
import { DEFAULT_GRACE_SECONDS } from '../../../lib/protocol/timing.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import { forEachLimited, monotonicNow, sleep } from '../../../lib/runtime/tasks.ts';
import { Teardown } from '../../../local/fleet/teardown.ts';
import { CLOUD_ADDRESS, CONTROL_PLANE_ADDRESS, createPublicHost, Switch } from '../../../local/lab/network.ts';
import { Capture } from './capture.ts';
import { type Cloud, type ClusterSpec, startCloud, USUAL_CLUSTER } from './cloud.ts';
import type { Cluster } from './cluster.ts';
import { enclosure, REPOSITORY } from './enclosure.ts';
import { buildImages, IMAGES } from './images.ts';
import { kubeProxy } from './kube-proxy.ts';
import type { LabNode } from './node.ts';
import { LabPool, nodeName, type PoolSpec } from './pool.ts';

export interface LabSpec {
  /** Its logs are kept in .rockpool/lab/NAME. */
  readonly name: string;
  readonly pools: Readonly<Record<string, PoolSpec>>;
  /** @default one */
  readonly clusters?: readonly ClusterSpec[];
  /** Whether each node runs CoreDNS. @default true */
  readonly dns?: boolean;
  /** Every interval of Kubernetes and of Rockpool follows this. @default 50, as in a real cluster */
  readonly graceSeconds?: number;
  /** How long a pod stays on a node that is not Ready. @default one and a half grace periods; really it is six */
  readonly tolerationSeconds?: number;
  /** A file that gets every packet on the WAN from the first. Agents then log their TLS keys, to read it with. */
  readonly capture?: string;
  /** For more nodes than the machine can start together. @default all */
  readonly bootsAtOnce?: number;
}

const POLL_MS = 500;
const PATIENCE_SECONDS = 120;

/** The manifest that users get, with only its image changed. */
async function coreDns(): Promise<unknown[]> {
  const manifest = await readFile(join(REPOSITORY, 'deploy/coredns.yaml'), 'utf8');
  return parseAllDocuments(manifest.replace(/(?<= image: ).*/, IMAGES.coredns)).map((document) => document.toJS());
}

function cloudOf(clouds: readonly Cloud[], cluster?: string): Cloud {
  const cloud = clouds.find(({ name }) => cluster === undefined || name === cluster);
  if (!cloud) throw new Error(`the lab has no cluster "${cluster}"`);
  return cloud;
}

export class Lab implements AsyncDisposable {
  /** Both are of the first cluster. Each pool has its own cluster's. */
  readonly cloud: Cloud;
  readonly cluster: Cluster;

  private constructor(
    readonly clouds: readonly Cloud[],
    readonly wan: Switch,
    private readonly pools: readonly LabPool[],
    readonly logs: string,
    private readonly teardown: Teardown,
    readonly graceSeconds: number,
    readonly tolerationSeconds: number,
  ) {
    this.cloud = cloudOf(clouds);
    this.cluster = this.cloud.cluster;
  }

  /** Resolves once every node is Ready and runs kube-proxy and CoreDNS, and each pool with agents has a leader. */
  static async start(spec: LabSpec): Promise<Lab> {
    const { graceSeconds = DEFAULT_GRACE_SECONDS, tolerationSeconds = Math.round(graceSeconds * 1.5) } = spec;
    const { clusters = [USUAL_CLUSTER], dns = true } = spec;
    const [dir, logs] = [join(enclosure.scratch, spec.name), join(enclosure.logs, spec.name)];
    await rm(logs, { recursive: true, force: true });
    await mkdir(logs, { recursive: true });
    const teardown = new Teardown();
    teardown.defer(() => rm(dir, { recursive: true, force: true }));
    try {
      const wan = teardown.use(await Switch.create(CLOUD_ADDRESS));
      if (spec.capture) teardown.use(await Capture.start(wan, spec.capture));
      const isHosted = Object.values(spec.pools).some(({ nodes }) => nodes.some(({ controlPlane }) => controlPlane));
      const host = isHosted ? teardown.use(await createPublicHost(wan, CONTROL_PLANE_ADDRESS)) : undefined;
      const basics = { dir, logs, graceSeconds, tolerationSeconds, host };
      const images = await buildImages(join(dir, 'images'), { dns });
      const clouds = await startCloud(basics, clusters, teardown);
      const proxies = Object.entries(spec.pools).flatMap(([pool, { nodes }]) =>
        nodes.map((node, index) => [nodeName(pool, index), node] as const),
      );
      for (const { cluster, plane, podRange } of clouds) {
        await cluster.apply(
          ...kubeProxy(plane.admin.server, podRange, new Map(proxies)),
          ...(dns ? await coreDns() : []),
        );
      }

      let numbers = 1;
      const grounds = {
        ...basics,
        wan,
        images,
        teardown,
        logsKeys: spec.capture !== undefined,
        nextNumber: () => ++numbers,
      };
      const pools: LabPool[] = [];
      for (const [name, pool] of Object.entries(spec.pools)) {
        pools.push(await LabPool.create(name, pool, cloudOf(clouds, pool.cluster), grounds));
      }
      const lab = new Lab(clouds, wan, pools, logs, teardown, graceSeconds, tolerationSeconds);
      const { bootsAtOnce = lab.#nodes.length } = spec;
      await forEachLimited(lab.#nodes, bootsAtOnce, (node) => node.powerOn());
      const rounds = Math.ceil(lab.#nodes.length / bootsAtOnce) || 1;
      await lab.within(rounds * PATIENCE_SECONDS, 'the lab is up', () => lab.#expectUp(dns));
      return lab;
    } catch (error) {
      await teardown[Symbol.asyncDispose]();
      throw error;
    }
  }

  pool(name: string): LabPool {
    const pool = this.pools.find((candidate) => candidate.name === name);
    if (!pool) throw new Error(`the lab has no pool "${name}"`);
    return pool;
  }

  node(name: string): LabNode {
    const node = this.#nodes.find((candidate) => candidate.name === name);
    if (!node) throw new Error(`the lab has no node "${name}"`);
    return node;
  }

  /** What `rockpool status` says of a pool. */
  async status(pool: LabPool): Promise<PoolStatus | undefined> {
    return (await this.cloud.operator.status()).pools.find(({ name }) => name === pool.name);
  }

  /** Repeats a check until it passes. */
  eventually<T>(claim: string, check: () => Promise<T>): Promise<T> {
    return this.within(PATIENCE_SECONDS, claim, check);
  }

  /** Like `eventually`, for a promise that has a time in it. The check must have passed, not only begun, by then. */
  async within<T>(seconds: number, claim: string, check: () => Promise<T>): Promise<T> {
    const start = monotonicNow();
    const elapsed = (): number => (monotonicNow() - start) / 1000;
    this.#note(`waiting until ${claim}`);
    let obstacle: unknown = 'it came too late';
    while (elapsed() < seconds) {
      await this.#requireNoCrash();
      try {
        const result = await check();
        if (elapsed() > seconds) break;
        this.#note(`after ${elapsed().toFixed(1)} s, ${claim}`);
        return result;
      } catch (error) {
        obstacle = error;
      }
      await sleep(POLL_MS);
    }
    throw this.#failure(`Not within ${seconds} s: ${claim}`, obstacle);
  }

  /** Repeats a check for a time, to show that something does not happen. */
  async throughout(seconds: number, claim: string, check: () => Promise<unknown>): Promise<void> {
    const end = monotonicNow() + seconds * 1000;
    do {
      await this.#requireNoCrash();
      await check().catch((error: unknown) => {
        throw this.#failure(`Not for all of ${seconds} s: ${claim}`, error);
      });
      await sleep(POLL_MS);
    } while (monotonicNow() < end);
    this.#note(`for ${seconds} s, ${claim}`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.teardown[Symbol.asyncDispose]();
  }

  get #nodes(): LabNode[] {
    return this.pools.flatMap(({ nodes }) => nodes);
  }

  async #expectUp(dns: boolean): Promise<void> {
    for (const { cloud, nodes } of this.pools) {
      const system = await cloud.cluster.pods('kube-system');
      for (const node of nodes.filter(({ isBlank }) => !isBlank)) {
        expect(await cloud.cluster.node(node), node.name).toMatchObject({ ready: true, taints: [] });
        const ready = system.filter((pod) => pod.node === node.name && pod.ready);
        expect(ready, `the system's pods on ${node.name}`).toHaveLength(dns ? 2 : 1);
      }
    }
    for (const pool of this.pools.filter(({ nodes }) => nodes.some(({ hasAgent }) => hasAgent))) {
      expect((await this.status(pool))?.leader, `the leader of ${pool.name}`).toBeTruthy();
    }
  }

  async #requireNoCrash(): Promise<void> {
    const daemons = this.clouds.flatMap((cloud) => cloud.daemons);
    const [crashed] = [...daemons.filter(({ died }) => died), ...this.#nodes.flatMap((n) => n.crashed)];
    if (crashed) throw await crashed.failure();
  }

  #failure(what: string, cause: unknown): Error {
    this.#note(`FAILED. ${what}`);
    return new Error(`${what}. ${messageOf(cause)}\nThe logs are in ${this.logs}`, { cause });
  }

  /** The story so far, with the times by which to read the other logs. */
  #note(line: string): void {
    appendFileSync(join(this.logs, 'story.log'), `${new Date().toISOString()} ${line}\n`);
  }
}
