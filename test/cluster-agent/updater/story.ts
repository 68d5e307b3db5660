// Drives the state machine alone, against a simulated cluster and on a clock of its own.

import { type Memory, memorySchema, NEW_MEMORY } from '../../../cluster-agent/updater/machine/memory.ts';
import { reportOf } from '../../../cluster-agent/updater/machine/report.ts';
import type { Stocked } from '../../../cluster-agent/updater/machine/track.ts';
import { type Input, type Orders, type Step, step } from '../../../cluster-agent/updater/machine.ts';
import { SimulatedCluster, type Simulation } from '../../../cluster-agent/updater/simulated-cluster.ts';
import type { BundleRef } from '../../../lib/protocol/releases/bundle.ts';
import { digestOf } from '../../../lib/protocol/releases/signed-file.ts';
import type { Offer, VersionList } from '../../../lib/protocol/releases/version-list.ts';
import { minorOf } from '../../../lib/protocol/releases/versions.ts';
import type { Assignment, Take } from '../../../lib/protocol/versions/assignment.ts';
import type { ClusterReport } from '../../../lib/protocol/versions/report.ts';

export const MINUTE = 60;
const STEP_SECONDS = 3;

export function ref(version: string): BundleRef {
  return { version, digest: digestOf(Buffer.from(version)), size: version.length };
}

/** A channel, from each line's current release and maybe its previous one. */
export function lines(...offers: (readonly [current: string, previous?: string])[]): Record<string, Offer> {
  return Object.fromEntries(
    offers.map(([current, previous]) => [
      minorOf(current),
      { current: ref(current), previous: previous === undefined ? undefined : ref(previous) },
    ]),
  );
}

export function pools(takes: Readonly<Record<string, Take>>): Assignment['pools'] {
  return Object.entries(takes).map(([name, take]) => ({ name, take, labels: {}, values: {} }));
}

/** Release VERSION has the manager `manager:VERSION`. */
export class Story {
  readonly cluster: SimulatedCluster;
  /** Every release that the target has named for the cluster, in order. */
  readonly history: string[] = [];
  readonly reports: ClusterReport[] = [];
  memory: Memory = NEW_MEMORY;
  orders: Orders | undefined;
  image = 'updater:1';
  heard = true;
  downloads = true;
  readonly #stock = new Map<string, Stocked>();

  constructor(world: Partial<Simulation> = {}) {
    this.cluster = new SimulatedCluster({ keys: [], ...world });
    this.cluster.updaterImage = this.image;
  }

  /** A cluster that has settled on a release. */
  static async on(version: string, world?: Partial<Simulation>, assignment?: Partial<Assignment>): Promise<Story> {
    const story = new Story(world);
    story.publish({ channels: { stable: lines([version]) } }, assignment);
    await story.pass(MINUTE);
    return story;
  }

  get report(): ClusterReport | undefined {
    return this.reports.at(-1);
  }

  releaseOf(pool: string): string | undefined {
    const { target } = this.cluster;
    return (target?.pools.find(({ name }) => name === pool)?.release ?? target?.release)?.version;
  }

  publish(fields: Partial<VersionList>, assignment: Partial<Assignment> = {}): void {
    const sequence = (this.orders?.list.sequence ?? 0) + 1;
    const list = { channels: {}, common: [], ...this.orders?.list, sequence, ...fields };
    const first = { take: 'current', cluster: 'shops', labels: {}, values: {}, addons: {}, pools: [] } as const;
    const generation = (this.orders?.assignment.generation ?? 0) + 1;
    const pointer = { sequence, sha256: '', size: 0 };
    const earlier = { ...first, pools: [], ...this.orders?.assignment };
    this.orders = { list, signers: [], assignment: { ...earlier, ...assignment, generation, list: pointer } };
  }

  offer(current: string, previous?: string, assignment?: Partial<Assignment>): void {
    this.publish({ channels: { stable: lines([current, previous]) } }, assignment);
  }

  assign(assignment: Partial<Assignment>): void {
    this.publish({}, assignment);
  }

  /** The updater is as good as restarted before every step: only what its memory stores is carried over. */
  async pass(seconds: number, beforeEachStep?: (index: number) => void): Promise<void> {
    for (let index = 0; index < seconds / STEP_SECONDS; index++) {
      beforeEachStep?.(index);
      const { orders, image, heard } = this;
      const seen = await this.cluster.observe();
      const input: Input = { seen, orders, image, heard, stock: this.#stock, elapsedMs: STEP_SECONDS * 1000 };
      const decided = step(memorySchema.parse(JSON.parse(JSON.stringify(this.memory))), input);
      this.memory = decided.memory;
      this.reports.push(reportOf(decided, input, '0.1.0', []));
      await this.#act(decided);
    }
  }

  async #act({ wanted, manager, target, updater }: Step): Promise<void> {
    for (const release of this.downloads ? wanted : []) {
      await this.cluster.blobs.put(Buffer.from(release.version));
      this.#stock.set(release.digest, { ...release, managerImage: `manager:${release.version}` });
    }
    if (updater) await this.cluster.setUpdaterImage(updater);
    if (manager) await this.cluster.deployManager(manager);
    if (!target) return;
    await this.cluster.writeTarget(target);
    if (this.history.at(-1) !== target.release.version) this.history.push(target.release.version);
  }
}
