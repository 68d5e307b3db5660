// A cluster with the real updater and its link to the cloud. Its API server and its manager are the product's own
// `SimulatedCluster`, reached through calls that take time, fail, and can be the last that the updater makes.
import type { Target } from '../../../cluster-agent/state/target.ts';
import { CloudLink } from '../../../cluster-agent/updater/cloud/link.ts';
import type { Trust } from '../../../cluster-agent/updater/cloud/trust.ts';
import type { ClusterPort } from '../../../cluster-agent/updater/ports.ts';
import { SimulatedCluster } from '../../../cluster-agent/updater/simulated-cluster.ts';
import { runUpdater } from '../../../cluster-agent/updater/updater.ts';
import { CLUSTER_AGENTS } from '../../../functions/enrolment/items.ts';
import { POOLS, poolKey } from '../../../functions/registry/items.ts';
import type { Labels } from '../../../lib/kube/selectors.ts';
import { dialDirectly } from '../../../lib/net/dial.ts';
import type { ClusterEnrolment } from '../../../lib/protocol/enrolment.ts';
import { CLUSTER_AGENT_POOL } from '../../../lib/protocol/names.ts';
import { DEFAULT_POOL_SETTINGS } from '../../../lib/protocol/roster.ts';
import { Notifier, Scope } from '../../../lib/runtime/tasks.ts';
import type { Cloud } from '../cloud/cloud.ts';
import { addCluster, deviceOf, enrolmentOf, keysFor } from '../cloud/registry.ts';
import { Weather } from '../cloud/weather.ts';
import { logger } from '../engine/log.ts';
import { Machine } from '../engine/machine.ts';
import type { Process } from '../engine/process.ts';
import { START } from '../engine/world.ts';
import { RELEASE_KEY } from './operator.ts';

export class FleetCluster extends Machine {
  /** Of its own API server. */
  readonly weather = new Weather();
  readonly state = new SimulatedCluster({ keys: [RELEASE_KEY.publicKey] });
  /** Each is told just before the write. */
  onTarget: (target: Target) => void = () => {};
  onTrust: (trust: Trust) => void = () => {};
  readonly #enrolment: ClusterEnrolment;

  constructor(
    private readonly cloud: Cloud,
    name: string,
    labels: Labels,
  ) {
    super(name, 10_000);
    const cluster = addCluster(cloud, name, { labels, features: ['addons'] });
    this.#enrolment = enrolmentOf(`updater of ${name}`, cluster, CLUSTER_AGENT_POOL);
    const agent = { clusterUid: cluster.uid, device: this.#enrolment.device };
    cloud.table.set(CLUSTER_AGENTS, name, { ...agent, tokenCreatedAt: 0, enrolledAt: 0, replaced: [] });
  }

  addPool(name: string, labels: Labels): void {
    const members = [{ node: name, device: deviceOf(name), key: keysFor(name).publicKey }];
    const pool = { cluster: this.name, name, labels, members, settings: DEFAULT_POOL_SETTINGS };
    this.cloud.table.set(POOLS, poolKey(this.name, name), { ...pool, rosterVersion: 1, createdAt: START });
  }

  protected launch(process: Process): void {
    const life = new Scope();
    process.onDeath.add(() => life.abort());
    const changed = new Notifier();
    this.state.changed.subscribe(() => process.after(10, () => changed.notify()), life.signal);
    process.start(() => this.#run(this.#portWith(changed)));
  }

  async #run(cluster: ClusterPort): Promise<void> {
    const { signal } = new Scope();
    const log = logger();
    const link = new CloudLink(log);
    await Promise.all([
      link.connect({ enrolment: this.#enrolment, key: '', dial: dialDirectly }, signal),
      runUpdater({ cluster, link, log, version: '1.0.0', image: 'rockpool:1.0.0' }, signal),
    ]);
  }

  #portWith(changed: Notifier): ClusterPort {
    const { state } = this;
    const remote =
      <Args extends unknown[], Result>(call: (...args: Args) => Promise<Result>) =>
      (...args: Args): Promise<Result> =>
        this.weather.call('a call to the API server', () => call(...args));
    const { put, get, list, delete: remove } = state.blobs;
    return {
      changed,
      memory: { read: remote(state.memory.read), write: remote(state.memory.write) },
      trust: {
        read: remote(state.trust.read),
        write: remote((trust, signal) => {
          this.onTrust(trust);
          return state.trust.write(trust, signal);
        }),
      },
      blobs: { put: remote(put), get: remote(get), list: remote(list), delete: remote(remove) },
      settings: remote(() => state.settings()),
      observe: remote(() => state.observe()),
      deployManager: remote((image: string) => state.deployManager(image)),
      setUpdaterImage: remote((image: string) => state.setUpdaterImage(image)),
      keepCommon: remote(state.keepCommon.bind(state)),
      writeTarget: remote((target: Target) => {
        this.onTarget(target);
        return state.writeTarget(target);
      }),
    };
  }
}
