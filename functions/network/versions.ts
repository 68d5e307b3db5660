// The version of a pool's map, for its pulse.
import { timingFor } from '../../lib/protocol/timing.ts';
import type { Platform } from '../platform/ports.ts';
import { RecentReads } from '../platform/recent-reads.ts';
import type { Cluster, Pool } from '../registry/items.ts';
import { HEADS, type Head, versionOf } from './items.ts';

/** Make one per handler. All of a cluster's pools share one item, so most reports cost no read. */
export class MapVersions {
  readonly #heads: RecentReads<Head | undefined>;

  constructor(private readonly platform: Pick<Platform, 'table' | 'now'>) {
    this.#heads = new RecentReads(platform);
  }

  async of(cluster: Cluster, pool: Pool): Promise<number | undefined> {
    if (!pool.settings.network?.enabled) return undefined;
    const read = async (): Promise<Head | undefined> => (await this.platform.table.get(HEADS, cluster.name))?.value;
    return versionOf(await this.#heads.get(cluster.uid, timingFor(cluster.graceSeconds).confirm, read), pool.name);
  }
}
