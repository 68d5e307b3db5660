// All that `rockpool status` and the dashboard show of a fleet, as the operator API gives it.
import { z } from 'zod';
import { NODE_STATES, type NodeState } from '../protocol/names.ts';
import { NETWORK_ROLES } from '../protocol/network/messages.ts';
import { type Note, noteSchema } from '../protocol/notes/note.ts';
import { deployerStatusSchema } from './status/deployer.ts';
import { poolUsageSchema } from './usage.ts';

const time = z.iso.datetime();

/** `idle`: the list has no release for it. `unknown`: it is silent, or has never reported. */
const addonsStateSchema = z.enum(['healthy', 'progressing', 'failed', 'idle', 'unknown']);

const clusterStatusSchema = z.object({
  name: z.string(),
  features: z.array(z.string()).optional(),
  deployer: deployerStatusSchema.optional(),
  /** Absent until the cluster has been watched, or an attempt to watch it has failed. */
  feed: z
    .object({ seq: z.number(), confirmedAt: time.nullable(), stale: z.boolean(), error: z.string().optional() })
    .optional(),
  /** Of a cluster with add-ons, as its updater last reported. */
  addons: z
    .object({
      state: addonsStateSchema,
      release: z.string().optional(),
      kubernetes: z.string().optional(),
      message: z.string().optional(),
      reportedAt: time.optional(),
    })
    .optional(),
});
export type ClusterStatus = z.infer<typeof clusterStatusSchema>;

const nodeSchema = z.object({
  name: z.string(),
  state: z.enum(NODE_STATES),
  /** Null until the cloud has first seen the node alive. Then `state` is only a guess, and `reason` says why. */
  since: time.nullable(),
  reason: z.string().optional(),
  /** An index into the pool's `notes`. Most members say the same, so a page has each note once. */
  note: z.int().optional(),
  /** How old its replica was at its last reading, which is up to five minutes ago. Absent while dead or dark. */
  feedLagMs: z.number().optional(),
  /** In a pool whose network is on, of a live node that has reported. */
  network: z.object({ role: z.enum(NETWORK_ROLES), problems: z.array(z.string()) }).optional(),
});

const poolSchema = z.object({
  cluster: z.string(),
  name: z.string(),
  labels: z.record(z.string(), z.string()).optional(),
  leader: z.string().nullable(),
  epoch: z.number(),
  /** When its last leader's lease ran out, while it has none. */
  leaderlessSince: time.optional(),
  usage: poolUsageSchema.optional(),
  /** Present if the pool's network is on. */
  network: z
    .object({
      /** Ranked. */
      gateways: z.array(z.string()),
      /** How many pools it has a tunnel to, how many it reaches through another, and how many it cannot reach. */
      tunnels: z.object({ direct: z.number(), transit: z.number(), none: z.number() }),
    })
    .optional(),
  notes: z.array(noteSchema).optional(),
  nodes: z.array(nodeSchema),
});
export type PagedPool = z.input<typeof poolSchema>;

/** `rockpool rollout status` has the rest. */
const rolloutSummarySchema = z.object({
  sequence: z.int(),
  state: z.string(),
  /** The last that has opened. */
  wave: z.string().optional(),
  reason: z.string().optional(),
  since: time,
});
export type RolloutSummary = z.infer<typeof rolloutSummarySchema>;

/** The clusters and the rollout are on the first page. */
export const statusPageSchema = z.object({
  /** The cloud's time. */
  at: time.optional(),
  clusters: z.array(clusterStatusSchema),
  rollout: rolloutSummarySchema.optional(),
  pools: z.array(poolSchema),
  next: z.string().optional(),
});
export type StatusPage = z.input<typeof statusPageSchema>;

export interface NodeStatus extends Omit<z.infer<typeof nodeSchema>, 'note'> {
  /** What the node last said of itself, however long ago. */
  readonly note?: Note;
}

export interface PoolStatus extends Omit<z.infer<typeof poolSchema>, 'notes' | 'nodes'> {
  readonly nodes: NodeStatus[];
}

export interface FleetStatus {
  readonly at?: string;
  readonly clusters: ClusterStatus[];
  readonly rollout?: RolloutSummary;
  readonly pools: PoolStatus[];
}

/** Without a cluster, it means the whole fleet. A pool needs its cluster. */
export type StatusScope = { readonly cluster?: string; readonly pool?: string };

export function joinPages(pages: readonly z.infer<typeof statusPageSchema>[]): FleetStatus {
  const pools = pages
    .flatMap((page) => page.pools)
    .map(({ notes, nodes, ...pool }) => ({
      ...pool,
      nodes: nodes.map(({ name, state, since, reason, note, feedLagMs, network }) => {
        // Named one by one, which over a whole fleet is several times quicker than a spread.
        return { name, state, since, reason, note: note === undefined ? undefined : notes?.[note], feedLagMs, network };
      }),
    }));
  return { at: pages[0]?.at, clusters: pages.flatMap(({ clusters }) => clusters), rollout: pages[0]?.rollout, pools };
}

/** `joining` is a member that the cloud has not yet seen alive, and so has not judged. */
export type ShownState = NodeState | 'joining';

export function shownState({ state, since }: Pick<NodeStatus, 'state' | 'since'>): ShownState {
  return since === null ? 'joining' : state;
}

export function isLive(node: Pick<NodeStatus, 'state'>): boolean {
  return node.state === 'direct' || node.state === 'relayed';
}

/** When the pool was found dark. Undefined if it is not. */
export function darkSince({ nodes }: Pick<PoolStatus, 'nodes'>): string | undefined {
  const judged = nodes.filter(({ since }) => since !== null);
  return judged.every(({ state }) => state === 'dark') ? (judged[0]?.since ?? undefined) : undefined;
}
