// A node: a disk, a kubelet, and an agent made of the real pool, peers, session, replica and store.
import type { Cipher } from '../../../edge-agent/cache/cipher.ts';
import { Freshness } from '../../../edge-agent/cache/freshness.ts';
import { Replica } from '../../../edge-agent/cache/replica.ts';
import { Store } from '../../../edge-agent/cache/store.ts';
import type { Identity } from '../../../edge-agent/host/identity.ts';
import { Membership } from '../../../edge-agent/pool/membership.ts';
import { Pool, type PoolParts } from '../../../edge-agent/pool/pool.ts';
import { runAll, Scope } from '../../../lib/runtime/tasks.ts';
import { logger } from '../engine/log.ts';
import { Machine } from '../engine/machine.ts';
import type { Process } from '../engine/process.ts';
import { world } from '../engine/world.ts';
import { Idle } from '../stand-ins/idle.ts';
import { Disk, disks } from '../stand-ins/vault.ts';
import { Kubelet, only } from './kubelet.ts';
import { type Kubernetes, timing } from './kubernetes.ts';

const LAN_PORT = 10_262;

export interface Agent {
  readonly pool: Pool;
  readonly replica: Replica;
  readonly freshness: Freshness;
}

export class SiteNode extends Machine {
  readonly disk = new Disk();
  readonly kubelet: Kubelet;
  /** Told whenever the replica changes. */
  onReplica: (replica: Replica) => void = () => {};
  #agent: Agent | undefined;

  constructor(
    readonly identity: Identity,
    private readonly neighbours: readonly string[],
    kubernetes: Kubernetes,
  ) {
    super(identity.enrolment.node, 5000);
    this.kubelet = new Kubelet(this.name, kubernetes);
    disks.set(this.name, this.disk);
  }

  /** Undefined unless it is running now. */
  get agent(): Agent | undefined {
    return this.process?.isAlive && this.process.frozenUntil < world.now ? this.#agent : undefined;
  }

  protected launch(process: Process): void {
    this.#agent = undefined;
    process.start(() => this.#run());
  }

  async #run(): Promise<void> {
    const { identity } = this;
    const { signal } = new Scope();
    const log = logger();
    const store = await Store.open(this.name, only<Cipher>({}), log);
    const replica = new Replica(store);
    replica.changed.subscribe(() => this.onReplica(replica), signal);
    await replica.load(identity.clusterKey);
    const freshness = new Freshness(replica, () => timing);
    const seeds = this.neighbours.map((host) => ({ host, port: LAN_PORT }));
    const parts = only<PoolParts>({
      ...(await this.kubelet.attach(store, signal)),
      config: { lan: { port: LAN_PORT, broadcast: false, seeds }, cloud: { url: 'https://enrolment' } },
      identity,
      membership: await Membership.load(identity, store, log),
      replica,
      freshness,
      site: new Idle(),
      tasks: [],
      cloud: {},
      timing: () => timing,
      log,
    });
    const pool = new Pool(parts);
    this.#agent = { pool, replica, freshness };
    await runAll([pool, freshness], signal);
  }
}
