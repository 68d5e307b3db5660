// Whether a new version is healthy: it has run for a while, and can do all that the old one could. No I/O.
import type { AgentStatus } from '../status.ts';

export type Vitals = Pick<AgentStatus, 'kubelet' | 'apiServer' | 'store' | 'replica' | 'network'> & {
  readonly pool: { readonly cloud: boolean; readonly peers: readonly string[] } | undefined;
};

interface Faculty {
  /** Completes "it did not". */
  readonly deed: string;
  readonly holds: (vitals: Vitals) => boolean;
  /** Whether it comes and goes with links, so that one loss proves little. */
  readonly isFickle?: boolean;
}

/** One version writes these names and another reads them, so none may change. An unknown one is ignored. */
const FACULTIES: Readonly<Record<string, Faculty>> = {
  kubelet: { deed: 'serve kubelet', holds: ({ kubelet }) => kubelet === 'heard' },
  store: { deed: 'keep its store', holds: ({ store }) => store.writable && !store.damaged },
  pool: { deed: 'take part in its pool', holds: ({ pool }) => pool !== undefined },
  apiServer: { deed: 'reach the API server', holds: ({ apiServer }) => apiServer === 'reachable', isFickle: true },
  cloud: { deed: 'reach the cloud', holds: ({ pool }) => pool?.cloud === true, isFickle: true },
  peers: { deed: 'find a peer', holds: ({ pool }) => Boolean(pool?.peers.length), isFickle: true },
  feed: { deed: 'follow the feed', holds: ({ replica }) => replica.fresh, isFickle: true },
  network: { deed: 'set up the network', holds: ({ network }) => network?.problems.length === 0, isFickle: true },
};

/** A follower says so little to the cloud that its connection outlives its uplink, so only an answer counts. */
export function facultiesOf(vitals: Vitals, hasCloudAnswered: boolean): string[] {
  const proven = { ...vitals, pool: vitals.pool && { ...vitals.pool, cloud: hasCloudAnswered } };
  return Object.keys(FACULTIES).filter((name) => FACULTIES[name]?.holds(proven));
}

export function lacking(had: readonly string[], vitals: Vitals): string[] {
  return had.filter((name) => FACULTIES[name]?.holds(vitals) === false);
}

export function areFickle(names: readonly string[]): boolean {
  return names.every((name) => FACULTIES[name]?.isFickle);
}

export function describeLack(names: readonly string[]): string {
  return `it did not ${names.map((name) => FACULTIES[name]?.deed ?? `regain "${name}"`).join(', nor ')}`;
}

export interface TrialTimes {
  /** A version passes no sooner than this. */
  readonly steadyMs: number;
  /** How long it has to regain all that the old one had. */
  readonly regainMs: number;
  /** The guard ends a trial that has reached no verdict by then. */
  readonly longestMs: number;
}

export function trialTimes({ trialSeconds }: { readonly trialSeconds: number }): TrialTimes {
  const steadyMs = trialSeconds * 1000;
  return { steadyMs, regainMs: steadyMs + 120_000, longestMs: steadyMs + 180_000 };
}

export type Verdict = 'undecided' | 'healthy' | 'wanting';

/** kubelet pauses for up to 7 s between tries at its Lease, whatever the cluster's grace period. */
const SHORTEST_KUBELET_WAIT_MS = 15_000;

export function judge(elapsedMs: number, missing: readonly string[], times: TrialTimes, graceMs: number): Verdict {
  if (missing.length === 0) return elapsedMs >= times.steadyMs ? 'healthy' : 'undecided';
  // The old version must be back before Kubernetes calls the node NotReady.
  const forKubelet = Math.min(times.regainMs, Math.max(graceMs / 2, SHORTEST_KUBELET_WAIT_MS));
  return elapsedMs >= (missing.includes('kubelet') ? forKubelet : times.regainMs) ? 'wanting' : 'undecided';
}
