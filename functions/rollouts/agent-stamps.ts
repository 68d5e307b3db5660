// The stamp of a pool's agent assignment, for its pulse.
import { timingFor } from '../../lib/protocol/timing.ts';
import type { Platform } from '../platform/ports.ts';
import { RecentReads } from '../platform/recent-reads.ts';
import type { Cluster, Pool } from '../registry/items.ts';
import { agentOrdersOf } from './agent-orders.ts';
import type { Publication } from './items.ts';
import { readPublication } from './published.ts';

/** Make one per handler. The whole fleet shares one item, so most reports cost no read. */
export class AgentStamps {
  readonly #published: RecentReads<Publication | undefined>;

  constructor(private readonly platform: Pick<Platform, 'table' | 'now'>) {
    this.#published = new RecentReads(platform);
  }

  async of(cluster: Cluster, pool: Pool): Promise<number | undefined> {
    const { table, now } = this.platform;
    const { confirm } = timingFor(cluster.graceSeconds);
    const publication = await this.#published.get('', confirm, () => readPublication(table));
    return publication && agentOrdersOf(publication, cluster, pool, now())?.assignment.stamp;
  }
}
