// The stamp of a pool's agent assignment, for its pulse.
import { timingFor } from '../../lib/protocol/timing.ts';
import type { Platform } from '../platform/ports.ts';
import type { Cluster, Pool } from '../registry/items.ts';
import { agentOrdersOf } from './agent-orders.ts';
import type { Publication } from './items.ts';
import { readPublication } from './published.ts';

/** Make one per handler. The whole fleet shares one item, so most reports cost no read. */
export class AgentStamps {
  #known: { readonly publication: Publication | undefined; readonly readAt: number } | undefined;

  constructor(private readonly platform: Pick<Platform, 'table' | 'now'>) {}

  async of(cluster: Cluster, pool: Pool): Promise<number | undefined> {
    const { table, now } = this.platform;
    if (!this.#known || now() - this.#known.readAt >= timingFor(cluster.graceSeconds).confirm) {
      this.#known = { readAt: now(), publication: await readPublication(table) };
    }
    const { publication } = this.#known;
    return publication && agentOrdersOf(publication, cluster, pool, now())?.assignment.stamp;
  }
}
