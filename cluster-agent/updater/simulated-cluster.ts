// A cluster in memory, with a manager that answers at once. For tests, and for running a whole fleet in one process.
import { identityOf, type Manifest } from '../../lib/protocol/releases/manifest.ts';
import { digestOf } from '../../lib/protocol/releases/signed-file.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import type { AddonStatus, Progress, State, Status } from '../state/status.ts';
import { type Target, targetId } from '../state/target.ts';
import type { Trust } from './cloud/trust.ts';
import type { Memory } from './machine/memory.ts';
import type { ClusterPort, Observation, Settings, Stored, Workload } from './ports.ts';

export interface Simulation extends Settings {
  /** The API server's `gitVersion`. */
  readonly kubernetes: string;
  /** The updater's ConfigMap. */
  readonly config: Readonly<Record<string, string>>;
  /** Whether the API server answers. */
  readonly reachable: boolean;
  /** Whether a pod of this image starts. */
  starts(image: string): boolean;
  /** How a release fares in the cluster, or in one of its pools. */
  fares(version: string, pool?: string): State;
  /** The cluster's add-ons besides `core`, as the manager reports them for a release. */
  others(version: string): AddonStatus[];
}

interface Cell<T> extends Stored<T> {
  value?: T;
}

const DEFAULTS: Omit<Simulation, 'keys'> = {
  deployer: true,
  kubernetes: 'v1.34.3',
  config: {},
  reachable: true,
  starts: () => true,
  fares: () => 'healthy',
  others: () => [],
};

/** Each release has one add-on for the cluster, `core`, and one for every pool, `app`. */
export class SimulatedCluster implements ClusterPort {
  readonly changed = new Notifier();
  readonly memory = this.#cell<Memory>();
  readonly trust = this.#cell<Trust>();
  readonly files = new Map<string, Buffer>();
  /** The common manifests that it holds, by `identityOf`. */
  common = new Map<string, Manifest>();
  target: Target | undefined;
  managerImage: string | undefined;
  updaterImage: string | undefined;
  #status: Status | undefined;
  #world: Simulation;

  constructor(world: Pick<Simulation, 'keys'> & Partial<Simulation>) {
    this.#world = { ...DEFAULTS, ...world };
  }

  /** Changes the world around the updater. */
  set(changes: Partial<Simulation>): void {
    this.#world = { ...this.#world, ...changes };
    this.#runManager();
  }

  readonly blobs: ClusterPort['blobs'] = {
    put: (bytes) =>
      this.#call(() => {
        const digest = digestOf(bytes);
        this.files.set(digest, Buffer.from(bytes));
        return digest;
      }),
    get: (digest) => this.#call(() => this.files.get(digest)),
    list: () => this.#call(() => [...this.files.keys()]),
    delete: (digest) => this.#call(() => void this.files.delete(digest)),
  };

  settings(): Promise<Settings> {
    return this.#call(() => this.#world);
  }

  observe(): Promise<Observation> {
    const { kubernetes, config, starts } = this.#world;
    const workload = (image?: string): Workload | undefined => (image ? { image, ready: starts(image) } : undefined);
    const workloads = { manager: workload(this.managerImage), updater: workload(this.updaterImage) };
    const state = { target: this.target, status: this.#status };
    return this.#call(() => ({ kubernetes, settings: this.#world, config, ...workloads, ...state }));
  }

  deployManager(image: string): Promise<void> {
    return this.#call(() => {
      if (image === this.managerImage) return;
      this.managerImage = image;
      this.#runManager();
    });
  }

  setUpdaterImage(image: string): Promise<void> {
    return this.#call(() => {
      this.updaterImage = image;
    });
  }

  writeTarget(target: Target): Promise<void> {
    return this.#call(() => {
      this.target = target;
      this.#runManager();
    });
  }

  keepCommon(manifests: readonly Manifest[]): Promise<readonly string[]> {
    return this.#call(() => {
      this.common = new Map(manifests.map((manifest) => [identityOf(manifest), manifest]));
      return [];
    });
  }

  #runManager(): void {
    const { target, managerImage } = this;
    if (target && managerImage && this.#world.starts(managerImage)) {
      const progress = (name: string, { version, digest }: Target['release'], pool?: string): Progress => {
        const state = this.files.has(digest) ? this.#world.fares(version, pool) : 'failed';
        return { name, state, desired: version, applied: version, healthy: state === 'healthy' ? version : undefined };
      };
      const core = { ...progress('core', target.release), perPool: false };
      const others = this.#world.others(target.release.version);
      this.#status = {
        format: 1,
        target: targetId(target),
        managerVersion: managerImage.slice(managerImage.lastIndexOf(':') + 1),
        state: others.find(({ state }) => state !== 'healthy')?.state ?? core.state,
        addons: [core, ...others],
        pools: target.pools.map(({ name, release = target.release }) => {
          const app = progress('app', release, name);
          return { ...app, name, addons: [app] };
        }),
      };
    }
    this.changed.notify();
  }

  async #call<T>(answer: () => T): Promise<T> {
    if (!this.#world.reachable) throw new Error('the API server does not answer');
    return answer();
  }

  #cell<T>(): Cell<T> {
    const cell: Cell<T> = {
      read: () => this.#call(() => cell.value),
      write: (value) =>
        this.#call(() => {
          cell.value = value;
        }),
    };
    return cell;
  }
}
