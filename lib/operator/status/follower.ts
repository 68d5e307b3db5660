// Keeps a large fleet's status fresh at little cost. Reading 1,200 pools takes thousands of DynamoDB read units, and
// asking the timeline what has changed takes two. So it reads again only the pools that events name, and all of them
// now and then, for what raises no event.
import { forEachLimited, monotonicNow } from '../../runtime/tasks.ts';
import type { OperatorClient } from '../client.ts';
import type { FleetStatus, PoolStatus, StatusScope } from '../status.ts';
import { EventFollower } from '../timeline.ts';

/** For each pool, between full reads: a minute at 1,200 pools. So watching costs the same at any size. */
const REST_MS_PER_POOL = 50;
/** A fleet of up to this many pools is simply read every time. */
const FEW_POOLS = 40;
/** To read more pools than this one by one is slower than to read them all. */
const MOST_SINGLE_READS = 50;

const keyOf = ({ cluster, name }: PoolStatus): string => `${cluster}/${name}`;

interface Held {
  readonly status: FleetStatus;
  readonly readAt: number;
  readonly events: EventFollower;
}

export class StatusFollower {
  #held?: Held;

  constructor(
    private readonly scope: StatusScope = {},
    private readonly now: () => number = monotonicNow,
  ) {}

  /** Call it every few seconds, and not again before it has answered. After a failure it reads everything. */
  async read(operator: OperatorClient): Promise<FleetStatus> {
    const held = this.#held;
    this.#held = undefined;
    this.#held = (held && (await this.#update(operator, held))) ?? (await this.#readAll(operator, held));
    return this.#held.status;
  }

  async #readAll(operator: OperatorClient, held: Held | undefined): Promise<Held> {
    const status = await operator.status(this.scope);
    // The follower is kept, so that what happened during the read is news the next time.
    const events = held?.events ?? new EventFollower({ cluster: this.scope.cluster, since: status.at, limit: 10_000 });
    return { status, readAt: this.now(), events };
  }

  /** Undefined if it is better to read everything. */
  async #update(operator: OperatorClient, held: Held): Promise<Held | undefined> {
    const { pools } = held.status;
    if (pools.length <= FEW_POOLS) return undefined;
    const news = await held.events.read(operator);
    if (this.now() - held.readAt >= pools.length * REST_MS_PER_POOL) return undefined;
    if (news.some(({ type }) => /^(Cluster|PoolCreated|PoolRemoved|Rollout|Wave)/.test(type))) return undefined;
    const named = new Set(news.map(({ detail }) => `${detail.cluster}/${detail.pool}`));
    const changed = pools.filter((pool) => named.has(keyOf(pool)));
    if (changed.length > MOST_SINGLE_READS) return undefined;

    const fresh = new Map<string, PoolStatus>();
    await forEachLimited(changed, 8, async ({ cluster, name }) => {
      for (const pool of (await operator.status({ cluster, pool: name })).pools) fresh.set(keyOf(pool), pool);
    });
    return { ...held, status: { ...held.status, pools: pools.map((pool) => fresh.get(keyOf(pool)) ?? pool) } };
  }
}
