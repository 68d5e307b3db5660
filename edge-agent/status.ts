// What `GET /rockpool/status` answers.
import type { UpgradeNote } from '../lib/protocol/notes/upgrade.ts';
import type { Freshness } from './cache/freshness.ts';
import type { Memory } from './memory.ts';
import type { NetworkSwitch } from './network/exchange/switch.ts';
import type { Pool, PoolStatus } from './pool/pool.ts';
import type { Reads } from './proxy/reads/reads.ts';
import type { Upstream } from './proxy/upstream.ts';
import type { Site } from './site/site.ts';

export interface AgentStatus {
  readonly node: string;
  readonly apiServer: 'reachable' | 'unreachable';
  /** Whether kubelet has lately renewed its Lease through the agent. */
  readonly kubelet: 'heard' | 'silent';
  /** Why the node takes no part in its pool, if it cannot. */
  readonly problem: string | undefined;
  readonly replica: { readonly seq: number | undefined; readonly fresh: boolean; readonly ageMs: number | undefined };
  readonly reads: Reads['counts'];
  readonly store: { readonly writable: boolean; readonly damaged: boolean; readonly cacheBytes: number };
  /** Writes that are still owed to the API server. */
  readonly outbox: number;
  /** The members whose own word on their pods stands above the cloud's, and those that are taken for dead. */
  readonly site: { readonly trusted: string[]; readonly dead: readonly string[] };
  /** Absent until the node has enrolled. */
  readonly pool: PoolStatus | undefined;
  /** Absent while the network is off. */
  readonly network: NetworkSwitch['status'];
  /** Which version this is, and where it stands with the one that it should run. */
  readonly upgrade: UpgradeNote;
}

export interface StatusParts extends Memory {
  readonly node: string;
  readonly upstream: Upstream;
  readonly freshness: Freshness;
  readonly reads: Reads;
  readonly site: Site;
  readonly pool: Pool | undefined;
  readonly network: NetworkSwitch;
  readonly upgrade: UpgradeNote;
  readonly problem: string | undefined;
}

export function statusOf({
  node,
  upstream,
  replica,
  freshness,
  reads,
  store,
  holdings,
  outbox,
  site,
  pool,
  network,
  upgrade,
  lease,
  problem,
}: StatusParts): AgentStatus {
  return {
    node,
    apiServer: upstream.reachable ? 'reachable' : 'unreachable',
    kubelet: lease.isAlive ? 'heard' : 'silent',
    problem,
    replica: { seq: replica.seq, fresh: freshness.isFresh, ageMs: freshness.ageMs },
    reads: reads.counts,
    store: { writable: store.isWritable, damaged: store.damaged, cacheBytes: holdings.bytes },
    outbox: outbox.size,
    site: { trusted: Object.keys(site.truth.pods), dead: site.truth.dead },
    pool: pool?.status,
    network: network.status,
    upgrade,
  };
}
