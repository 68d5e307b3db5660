// The head of a cluster's feed, for its pools' pulses.
import { timingFor } from '../../lib/protocol/timing.ts';
import type { Platform } from '../platform/ports.ts';
import { RecentReads } from '../platform/recent-reads.ts';
import type { Cluster } from '../registry/items.ts';
import { FEEDS, type Feed } from './items.ts';

/** Make one per handler. A head says when it was confirmed, so one that is a second old cannot pass for newer. */
export class FeedHeads {
  readonly #heads: RecentReads<Feed['head']>;

  constructor(private readonly platform: Pick<Platform, 'table' | 'now'>) {
    this.#heads = new RecentReads(platform);
  }

  of({ uid, graceSeconds }: Cluster): Promise<Feed['head']> {
    const read = async (): Promise<Feed['head']> => (await this.platform.table.get(FEEDS, uid))?.value.head;
    return this.#heads.get(uid, timingFor(graceSeconds).ping, read);
  }
}
