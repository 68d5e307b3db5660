// The operator API for releases, version lists and their rollout.
import { z } from 'zod';
import { agentChannelsSchema, agentRefSchema } from '../protocol/releases/agent-list.ts';
import { bundleRefSchema } from '../protocol/releases/bundle.ts';
import { publicKeySchema } from '../protocol/releases/keys.ts';
import { versionListSchema } from '../protocol/releases/version-list.ts';
import { rolloutPlanSchema, storedPlanSchema } from '../protocol/versions/plan.ts';
import type { OperatorClient } from './client.ts';

const time = z.iso.datetime();

export const ROLLOUT_STATES = ['running', 'paused', 'halted', 'aborted', 'complete'] as const;

/**
 * `waiting`: it has not begun on the release. `absent`: it is offline, does not answer or waits for its maintenance
 * window, and is not waited for. `held`: its users have paused or pinned it, or its nodes cannot upgrade themselves.
 * `unaffected`: the list changes nothing for it.
 */
export const VERDICTS = ['waiting', 'updating', 'healthy', 'failed', 'absent', 'held', 'unaffected'] as const;
export type Verdict = (typeof VERDICTS)[number];

/** `retry` starts a halted or aborted rollout again, from its first wave. */
export const rolloutCommandSchema = z.enum(['pause', 'resume', 'abort', 'retry']);
export type RolloutCommand = z.infer<typeof rolloutCommandSchema>;

const uploadShape = {
  /** The signed file. */
  content: z.base64(),
  /** A key to trust beside those in force. A fleet that has no list yet needs one. */
  trust: publicKeySchema.optional(),
};

export const releaseRequestSchema = z.strictObject(uploadShape);
export type ReleaseRequest = z.infer<typeof releaseRequestSchema>;

export const listRequestSchema = z.strictObject({
  ...uploadShape,
  /** The list's `agents`, signed by themselves. It must fit in a message to a pool. */
  agentList: z.base64().max(100_000).optional(),
  rollout: rolloutPlanSchema.default({}),
  /** Replaces a rollout that has not ended. */
  supersede: z.boolean().default(false),
});
export type ListRequest = z.input<typeof listRequestSchema>;

const releaseViewSchema = bundleRefSchema.extend({ key: z.string(), publishedAt: time });
export type ReleaseView = z.infer<typeof releaseViewSchema>;

const agentReleaseViewSchema = releaseViewSchema.extend({ node: agentRefSchema.shape.node });
export type AgentReleaseView = z.infer<typeof agentReleaseViewSchema>;

/** A list's common manifests: how many, and the identities of the first hundred. */
export const commonSummarySchema = z.object({ count: z.int(), objects: z.array(z.string()) });

const listViewSchema = z.object({
  sequence: z.int(),
  publishedAt: time,
  channels: versionListSchema.shape.channels,
  /** The releases that last reached the whole fleet. The next list must have them as `previous`. */
  baseline: z.record(z.string(), z.record(z.string(), bundleRefSchema)),
  agents: agentChannelsSchema.optional(),
  agentBaseline: z.record(z.string(), agentRefSchema).optional(),
  updaterImage: z.string().optional(),
  common: commonSummarySchema.optional(),
  /** The public keys in force. */
  keys: z.array(z.string()),
});
export type ListView = z.infer<typeof listViewSchema>;

const countsSchema = z.partialRecord(z.enum(VERDICTS), z.int());
export type Counts = z.infer<typeof countsSchema>;

export const rolloutViewSchema = z.object({
  sequence: z.int(),
  state: z.enum(ROLLOUT_STATES),
  startedAt: time,
  endedAt: time.optional(),
  changes: z.array(z.object({ channel: z.string(), minor: z.string(), from: z.string().optional(), to: z.string() })),
  /** The changes to the nodes' agent. */
  agentChanges: z.array(z.object({ channel: z.string(), from: z.string().optional(), to: z.string() })).optional(),
  plan: storedPlanSchema,
  /** A wave has counts once it has opened, unless the rollout was reverted. */
  waves: z.array(
    z.object({
      name: z.string(),
      openedAt: time.optional(),
      /** Of all its targets. */
      counts: countsSchema.optional(),
      /** Of those among them that are a pool's agents. */
      agents: countsSchema.optional(),
    }),
  ),
  waitingFor: z.string().optional(),
  /** Why it halted. */
  reason: z.string().optional(),
  /** The worst first, and at most 100. After a revert: those that have not yet said that they went back. */
  troubles: z.array(
    z.object({
      /** `CLUSTER` or `CLUSTER/POOL`. */
      target: z.string(),
      /** Set if this is about the pool's agents, and not its add-ons. */
      agents: z.boolean().optional(),
      verdict: z.string(),
      message: z.string().optional(),
    }),
  ),
});
export type RolloutView = z.infer<typeof rolloutViewSchema>;

const outcome = z.enum(['created', 'unchanged']);
const releaseResultSchema = z.object({ outcome, release: releaseViewSchema });
export type ReleaseResult = z.infer<typeof releaseResultSchema>;
const listResultSchema = z.object({ outcome, list: listViewSchema, rollout: rolloutViewSchema });
export type ListResult = z.infer<typeof listResultSchema>;

export function listReleases(operator: OperatorClient): Promise<ReleaseView[]> {
  return operator.list('/v1/releases', {}, releaseViewSchema);
}

export function uploadRelease(operator: OperatorClient, request: ReleaseRequest): Promise<ReleaseResult> {
  return operator.call('POST', '/v1/releases', releaseResultSchema, request);
}

export function listAgentReleases(operator: OperatorClient): Promise<AgentReleaseView[]> {
  return operator.list('/v1/agent-releases', {}, agentReleaseViewSchema);
}

export function uploadAgentRelease(operator: OperatorClient, request: ReleaseRequest): Promise<ReleaseResult> {
  return operator.call('POST', '/v1/agent-releases', releaseResultSchema, request);
}

/** Undefined until one is published. */
export async function readPublishedList(operator: OperatorClient): Promise<ListView | undefined> {
  return (await operator.call('GET', '/v1/version-list', z.object({ list: listViewSchema.optional() }))).list;
}

export function uploadList(operator: OperatorClient, request: ListRequest): Promise<ListResult> {
  return operator.call('PUT', '/v1/version-list', listResultSchema, request);
}

/** The latest list's. Undefined until one is published. */
export async function readRollout(operator: OperatorClient): Promise<RolloutView | undefined> {
  return (await operator.call('GET', '/v1/rollout', z.object({ rollout: rolloutViewSchema.optional() }))).rollout;
}

/** The sequence keeps a command that was meant for one list from landing on the next. */
export function commandRollout(
  operator: OperatorClient,
  sequence: number,
  given: RolloutCommand,
): Promise<RolloutView> {
  return operator.call('POST', `/v1/rollout/${given}`, rolloutViewSchema, { sequence });
}
