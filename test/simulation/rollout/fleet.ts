// A few clusters, the functions that roll releases out to them, and the truth about how each release fares.
import type { Target } from '../../../cluster-agent/state/target.ts';
import { operatorHandler } from '../../../functions/operator/handler.ts';
import { PUBLICATIONS, type Publication, THE_PUBLICATION } from '../../../functions/rollouts/items.ts';
import { versionsReportHandler } from '../../../functions/rollouts/report-handler.ts';
import { rolloutHandler } from '../../../functions/rollouts/rollout-handler.ts';
import type { RolloutPlan } from '../../../lib/protocol/versions/plan.ts';
import { Cloud } from '../cloud/cloud.ts';
import { world } from '../engine/world.ts';
import { FleetCluster } from './cluster.ts';
import { Operator } from './operator.ts';

export const FIRST_RELEASE = '1.34.0';
export const SOAK_MS = 60_000;
/** How long a release that `fails later` is well for, from its first install: past its trial, but not its soak. */
const WELL_FOR_MS = 45_000;

/** Who gives up on a release first. An updater that does so looks at its cluster 200 times, so that is the rarer. */
export const PATIENCE = {
  updater: { healthTimeout: '150s', timeout: '8m' },
  cloud: { healthTimeout: '10m', timeout: '90s' },
} as const;

export type Quality = 'is good' | 'is bad' | 'fails later' | 'fails in the last cluster';

/** The release that the manager is told to run in the cluster, and in each pool. */
export function releasesIn(cluster: string, target: Target | undefined): [place: string, version: string][] {
  if (!target) return [];
  const { release: own, pools } = target;
  const inPools = pools.map(({ name, release = own }): [string, string] => [`${cluster}/${name}`, release.version]);
  return [[cluster, own.version], ...inPools];
}

export class Fleet {
  readonly cloud = new Cloud({
    operatorApi: operatorHandler,
    versionsReport: versionsReportHandler,
    rollout: rolloutHandler,
  });
  readonly operator = new Operator();
  readonly clusters: readonly FleetCluster[];
  /** A cluster, or a pool as cluster/pool. */
  readonly canary: string;
  readonly plan: RolloutPlan;
  readonly qualities = new Map<string, Quality>([[FIRST_RELEASE, 'is good']]);
  /** When the canary was first told to run each release. */
  readonly triedAt = new Map<string, number>();

  constructor(
    size: number,
    canaryIs: 'cluster' | 'pool',
    readonly givesUp: keyof typeof PATIENCE,
  ) {
    const { healthTimeout, timeout } = PATIENCE[givesUp];
    this.clusters = Array.from({ length: size }, (_, index) => {
      const labels = { tier: index === 0 ? 'canary' : 'rest' };
      const cluster = new FleetCluster(this.cloud, `cluster-${index + 1}`, labels);
      if (index === 0 && canaryIs === 'pool') for (const tier of ['canary', 'rest']) cluster.addPool(tier, { tier });
      cluster.state.set({
        config: { healthTimeout },
        fares: (version) => (this.fails(version, cluster) ? 'failed' : 'healthy'),
      });
      return cluster;
    });
    this.canary = canaryIs === 'pool' ? 'cluster-1/canary' : 'cluster-1';
    this.plan = {
      canary: canaryIs === 'pool' ? { pools: 'tier=canary' } : { clusters: 'tier=canary' },
      soak: `${SOAK_MS / 1000}s`,
      timeout,
      waves: world.random.chance(0.3) ? [{ percent: 60, soak: 0 }] : [],
    };
  }

  get publication(): Publication | undefined {
    return this.cloud.table.peek(PUBLICATIONS, THE_PUBLICATION)?.value;
  }

  fails(version: string, cluster: FleetCluster): boolean {
    const quality = this.qualities.get(version);
    if (quality === 'fails later') return world.now >= (this.triedAt.get(version) ?? world.now) + WELL_FOR_MS;
    return quality === 'is bad' || (quality === 'fails in the last cluster' && cluster === this.clusters.at(-1));
  }

  noteTrial(version: string): void {
    if (this.triedAt.has(version)) return;
    this.triedAt.set(version, world.now);
    // This has the managers look again.
    world.director.after(WELL_FOR_MS, () => {
      for (const { state } of this.clusters) state.set({});
    });
  }

  /** Of the next patch version. */
  async publish(quality: Quality): Promise<void> {
    const version = `1.34.${this.qualities.size}`;
    this.qualities.set(version, quality);
    world.note('FAULT', `${version} is published, and ${quality}`);
    await this.operator.publish(version, this.plan);
  }
}
