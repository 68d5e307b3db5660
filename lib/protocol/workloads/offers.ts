// What the cloud and a node say to each other about upgrades, in the Node's annotations. kubelet watches its Node
// anyway, so a node that has nothing to do spends no bytes on this. An offer carries no code: it only names what the
// cluster's own objects hold.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { isSubdomain } from '../../kube/selectors.ts';

/** Operators set this on a DaemonSet, to one of `UPGRADE_MODES`. */
export const UPGRADE_ANNOTATION = 'rockpool.dev/upgrade';
export const UPGRADE_MODES = ['auto', 'approve'] as const;
export type UpgradeMode = (typeof UPGRADE_MODES)[number];
/** The condition that the cloud keeps on such a DaemonSet. */
export const UPGRADED_CONDITION = 'rockpool.dev/Upgraded';

const OFFER_PREFIX = 'rockpool.dev/offer-';
/** Written by the node. */
export const REPORTS_ANNOTATION = 'rockpool.dev/static-pods';

const name = z.string().refine(isSubdomain);
/** The first is not written, to spare a Node's every watcher the bytes. Any other cannot be read. */
const format = z.literal(1).optional();

const staticPodOfferSchema = z.object({
  format,
  kind: z.literal('StaticPodSet'),
  name,
  /** What to get ready for. Without one, the node keeps what it has. */
  revision: z.string().optional(),
  /** The set's, so that the node reads it again when anything else in it changes. */
  generation: z.number().optional(),
  /** Whether it is this node's turn. */
  go: z.boolean(),
});
export type StaticPodOffer = z.infer<typeof staticPodOfferSchema>;

/** Made only where a person's approval is needed. */
const daemonOfferSchema = z.object({
  format,
  kind: z.literal('DaemonSet'),
  namespace: name,
  name,
  revision: z.string(),
  /** The uid of the pod that is out of date. */
  pod: z.string(),
  changes: z.array(z.string()),
  /** Why it must not be taken now. */
  held: z.string().optional(),
});
export type DaemonOffer = z.infer<typeof daemonOfferSchema>;

export const offerSchema = z.discriminatedUnion('kind', [staticPodOfferSchema, daemonOfferSchema]);
export type Offer = z.infer<typeof offerSchema>;

export type Workload = Pick<StaticPodOffer, 'kind' | 'name'> | Pick<DaemonOffer, 'kind' | 'namespace' | 'name'>;

/** As people read and type it. */
export function workloadId(workload: Workload): string {
  return workload.kind === 'DaemonSet'
    ? `daemonset/${workload.namespace}/${workload.name}`
    : `staticpodset/${workload.name}`;
}

export function offerKey(workload: Workload): string {
  return OFFER_PREFIX + createHash('sha256').update(workloadId(workload)).digest('hex').slice(0, 12);
}

type Annotations = Readonly<Record<string, string>>;

export function offerKeysIn(annotations: Annotations): string[] {
  return Object.keys(annotations).filter((key) => key.startsWith(OFFER_PREFIX));
}

function parsed<T>(text: string | undefined, schema: z.ZodType<T>): T | undefined {
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function offerAt(annotations: Annotations, key: string): Offer | undefined {
  return parsed(annotations[key], offerSchema);
}

/** One that cannot be read counts as not made. */
export function offersIn(annotations: Annotations): Offer[] {
  return offerKeysIn(annotations).flatMap((key) => offerAt(annotations, key) ?? []);
}

export const LONGEST_REPORT_REASON = 300;

export const reportSchema = z.object({
  format,
  name,
  revision: z.string(),
  /**
   * With its images there, it is `ready` for its turn or `waiting` for approval. `running` has passed its health check,
   * and `reverted` has failed it. `blocked` has changed nothing, and tries again by itself.
   */
  state: z.enum(['pulling', 'ready', 'waiting', 'trying', 'running', 'reverted', 'blocked']),
  reason: z.string().max(LONGEST_REPORT_REASON).optional(),
});
export type StaticPodReport = z.infer<typeof reportSchema>;

export function reportsIn(annotations: Annotations): StaticPodReport[] {
  const each = reportSchema.optional().catch(undefined);
  return parsed(annotations[REPORTS_ANNOTATION], z.array(each))?.flatMap((report) => report ?? []) ?? [];
}
