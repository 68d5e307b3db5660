// Signs a version list as the fleet's next one, and publishes it.
import { isDeepStrictEqual } from 'node:util';
import { sealAgentList } from '../protocol/releases/agent-list.ts';
import { keysOf, type SigningKey } from '../protocol/releases/keys.ts';
import { sealVersionList, type VersionList } from '../protocol/releases/version-list.ts';
import { type AgentBaseline, withPreviousAgents } from '../protocol/versions/agent-offers.ts';
import { type Baseline, withPrevious } from '../protocol/versions/offers.ts';
import type { RolloutPlan } from '../protocol/versions/plan.ts';
import { InputError } from '../runtime/errors.ts';
import { type OperatorClient, OperatorError } from './client.ts';
import { type ListResult, type ListView, readPublishedList, uploadList } from './rollouts.ts';

/** What an operator decides. The sequence and the previous releases come from the fleet. */
export interface ListDraft extends Partial<Omit<VersionList, 'sequence' | 'channels' | 'agents'>> {
  readonly releases: Baseline;
  /** Without it, the agents stay those whose rollout last completed. */
  readonly agents?: AgentBaseline;
  readonly rollout?: RolloutPlan;
}

export interface PublishOptions {
  readonly supersede?: boolean;
  /** Lets in a key that does not come from one in force. */
  readonly newKey?: boolean;
}

/** The key that an upload asks the cloud to trust. A fleet with no list yet trusts the first key that it is shown. */
export function keyToTrust(
  published: ListView | undefined,
  key: SigningKey,
  { newKey }: PublishOptions,
): string | undefined {
  if (!published || newKey) return keysOf(key)[0];
  if (keysOf(key).some((one) => published.keys.includes(one))) return undefined;
  throw new InputError(
    'The fleet does not trust this key: it is retired, or from another line of keys. Use the newest key. ' +
      'If that is lost, pin this one in every cluster, and then publish with --new-key.',
  );
}

export function nextList(published: ListView | undefined, draft: ListDraft): VersionList {
  const { releases, updater, common = [] } = draft;
  const agents = withPreviousAgents(draft.agents ?? {}, published?.agentBaseline ?? {});
  const channels = withPrevious(releases, published?.baseline ?? {});
  return { sequence: (published?.sequence ?? 0) + 1, channels, ...(agents && { agents }), updater, common };
}

/** `published` is the list that the operator saw. If another has followed it, this one is refused, and not rebased. */
export async function publishList(
  operator: OperatorClient,
  published: ListView | undefined,
  draft: ListDraft,
  key: SigningKey,
  options: PublishOptions = {},
): Promise<ListResult> {
  const attempt = (after: ListView | undefined): Promise<ListResult> => {
    const list = nextList(after, draft);
    const { sequence, agents } = list;
    return uploadList(operator, {
      content: sealVersionList(list, key).toString('base64'),
      agentList: agents && sealAgentList({ sequence, agents }, key).toString('base64'),
      trust: keyToTrust(after, key, options),
      rollout: draft.rollout,
      supersede: options.supersede,
    });
  };
  try {
    return await attempt(published);
  } catch (error) {
    if (!(error instanceof OperatorError && error.status === 409)) throw error;
    // The same list's rollout may have completed meanwhile, which changes only what counts as previous.
    const latest = await readPublishedList(operator);
    const [was, is] = [published, latest].map((view) => [view?.baseline, view?.agentBaseline]);
    if (latest?.sequence !== published?.sequence || isDeepStrictEqual(was, is)) throw error;
    return attempt(latest);
  }
}
