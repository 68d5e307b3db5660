// Checks an uploaded version list against the keys in force and the published releases.
import type { z } from 'zod';
import type { listRequestSchema } from '../../lib/operator/rollouts.ts';
import { jsonText } from '../../lib/protocol/releases/json.ts';
import { keyId } from '../../lib/protocol/releases/keys.ts';
import { identityOf } from '../../lib/protocol/releases/manifest.ts';
import { digestOf } from '../../lib/protocol/releases/signed-file.ts';
import { type OpenedList, openVersionList } from '../../lib/protocol/releases/version-list.ts';
import { minorOf } from '../../lib/protocol/releases/versions.ts';
import { agentSideOf } from '../../lib/protocol/versions/agent-offers.ts';
import { sideOf } from '../../lib/protocol/versions/offers.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { readAll } from '../platform/table.ts';
import { checkedAgents } from './agent-releases.ts';
import { type Proposal, publish } from './commands.ts';
import { publishedBlob } from './items.ts';
import { digestOfJson } from './profile.ts';
import { readPublication } from './published.ts';
import { type PublishedRelease, RELEASES } from './releases.ts';

/** They are copied into an item that every report reads. */
const MAX_NAMED_OBJECTS = 100;
const MAX_LINES = 200;

function checkOffers({ list, signers }: OpenedList, releases: ReadonlyMap<string, PublishedRelease>): void {
  const lines = Object.values(list.channels).flatMap((offers) => Object.entries(offers));
  if (lines.length > MAX_LINES) {
    throw new Refusal(422, `The list has ${lines.length} lines, and the limit is ${MAX_LINES}. Drop some old minors.`);
  }
  for (const [minor, { current, previous }] of lines) {
    for (const { version, digest, size } of previous ? [current, previous] : [current]) {
      const published = releases.get(version);
      if (published?.digest !== digest || published.size !== size) {
        throw new Refusal(422, `The list names a release ${version} that is not published. Publish its bundle first.`);
      }
      if (minorOf(version) !== minor) throw new Refusal(422, `Release ${version} is not for Kubernetes ${minor}.`);
      // The previous release is not the operator's choice, and its key may have been lost since.
      if (digest === current.digest && !signers.includes(published.signer)) {
        throw new Refusal(
          422,
          `Release ${version} is signed with key ${keyId(published.signer)}, which the list's key does not come from. ` +
            'Sign the list with the newest key. If that is a new line of keys, build the release again as a new version.',
        );
      }
    }
  }
}

/** Stores the list's bytes, unless it would be refused now. Whether it is published is for `publish` to decide. */
export async function proposeList(platform: Platform, request: z.output<typeof listRequestSchema>): Promise<Proposal> {
  const { table, blobs } = platform;
  const bytes = Buffer.from(request.content, 'base64');
  const before = await readPublication(table);
  // A new line of keys replaces the old, which may be stolen: new clusters must not pin both.
  const opened = openVersionList(bytes, request.trust ? [request.trust] : (before?.keys ?? []));
  checkOffers(opened, await readAll(table, RELEASES));

  const { sequence, channels, agents, ...rest } = opened.list;
  const wantedAgents = agents ? [agentSideOf(agents, 'current')] : [];
  const plan = request.rollout;
  const proposal = {
    list: { sequence, sha256: digestOf(bytes), size: bytes.length },
    publishedAt: platform.now(),
    intent: digestOfJson([sideOf(channels, 'current'), jsonText(rest), opened.pinned, plan, ...wantedAgents]),
    channels,
    agents: await checkedAgents(table, opened, request.agentList),
    updaterImage: rest.updater?.image,
    common: { count: rest.common.length, objects: rest.common.slice(0, MAX_NAMED_OBJECTS).map(identityOf) },
    keys: opened.pinned,
    plan,
    supersede: request.supersede,
  };
  if (publish(before, proposal, platform.now()) !== before) await blobs.put(publishedBlob(proposal.list.sha256), bytes);
  return proposal;
}
