// Publishes agent releases, and checks the agents that a version list names.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { AgentReleaseView, ReleaseRequest, ReleaseResult } from '../../lib/operator/rollouts.ts';
import { agentRefSchema, openAgentList } from '../../lib/protocol/releases/agent-list.ts';
import { agentRefOf, openNewAgentRelease } from '../../lib/protocol/releases/agent-release.ts';
import { keyId } from '../../lib/protocol/releases/keys.ts';
import { openFile } from '../../lib/protocol/releases/signed-file.ts';
import type { OpenedList } from '../../lib/protocol/releases/version-list.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import type { Partition, Table } from '../platform/table.ts';
import { readAll } from '../platform/table.ts';
import type { Publication } from './items.ts';
import { readPublication } from './published.ts';
import { releaseView, storeOnce, trustedKeys } from './releases.ts';

/** Every pool is sent all of them, in one message. */
const MAX_CHANNELS = 20;

const agentReleaseSchema = agentRefSchema.extend({ signer: z.string(), publishedAt: z.number() });
type PublishedAgent = z.infer<typeof agentReleaseSchema>;

/** Keyed by version. An item is written once, after its blob. */
export const AGENT_RELEASES: Partition<PublishedAgent> = { name: 'agent-release', schema: agentReleaseSchema };

export function agentReleaseView(published: PublishedAgent): AgentReleaseView {
  return { ...releaseView(published), node: published.node };
}

export async function publishAgent(platform: Platform, { content, trust }: ReleaseRequest): Promise<ReleaseResult> {
  const bytes = Buffer.from(content, 'base64');
  const release = openNewAgentRelease(bytes, trustedKeys(await readPublication(platform.table), trust));
  const signer = openFile('agent release', bytes).signer.publicKey;
  const published = { ...agentRefOf(release, bytes), signer, publishedAt: platform.now() };
  return storeOnce(platform, AGENT_RELEASES, published, bytes);
}

/** What the publication keeps of a list's agents. `agentList` is the same part, signed by itself, in base64. */
export async function checkedAgents(
  table: Table,
  { list, pinned, signers }: OpenedList,
  agentList: string | undefined,
): Promise<Publication['agents']> {
  const { sequence, agents: channels } = list;
  if (!channels) return undefined;
  const offers = Object.values(channels);
  if (offers.length > MAX_CHANNELS) {
    throw new Refusal(422, `The list names agents for ${offers.length} channels, and the limit is ${MAX_CHANNELS}.`);
  }
  const signed = Buffer.from(agentList ?? '', 'base64');
  if (!agentList || !isDeepStrictEqual(openAgentList(signed, pinned).list, { sequence, agents: channels })) {
    throw new Refusal(422, 'The list names agents, so it must come with an agent list that says the same.');
  }
  const releases = await readAll(table, AGENT_RELEASES);
  // `publish` holds each `previous` to what an earlier list had here.
  for (const { current } of offers) {
    const published = releases.get(current.version);
    if (!published || !isDeepStrictEqual(agentRefSchema.parse(published), current)) {
      throw new Refusal(
        422,
        `The list names an agent ${current.version} that is not published. Publish its file first.`,
      );
    }
    if (!signers.includes(published.signer)) {
      throw new Refusal(
        422,
        `Agent ${current.version} is signed with key ${keyId(published.signer)}, which the list's key does not come ` +
          'from. Sign the list with the newest key. If that is a new line of keys, build the agent as a new version.',
      );
    }
  }
  return { channels, signed };
}
