// Answers a cluster's updater: stores its report and gives it any newer assignment, or says where a bundle is.
// Pools ask about their agents on the same channel.
import { z } from 'zod';
import { decodeMessage, type Received } from '../../lib/protocol/envelope.ts';
import { CLUSTER_AGENT_POOL } from '../../lib/protocol/names.ts';
import { agentRequestSchema } from '../../lib/protocol/versions/agent-assignment.ts';
import { type VersionsRequest, versionsRequestSchema } from '../../lib/protocol/versions/messages.ts';
import { unpackReport } from '../../lib/protocol/versions/report.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { type DeviceMessage, type Handler, readTopicEvent } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import type { Table } from '../platform/table.ts';
import { ClusterAccess } from '../registry/cluster-access.ts';
import type { Cluster } from '../registry/items.ts';
import { answerMember } from './agent-requests.ts';
import { assignmentOf, Courier, generationFor } from './courier.ts';
import { splitGeneration } from './generation.ts';
import { type Publication, publishedBlob, type Standing } from './items.ts';
import { isNews } from './news.ts';
import { digestOfJson, type RevisedProfile, readProfile, reviseProfile } from './profile.ts';
import { readPublication } from './published.ts';
import { requireAgentsCluster, storeReport } from './standing.ts';

/** By how much the broker's clock and this one may differ. */
const CLOCK_SKEW_MS = 250;

const requestSchema = z.discriminatedUnion('type', [versionsRequestSchema, agentRequestSchema]);

/** Undefined if the cluster has gone, or turns out to hold the right assignment. */
async function profileToSend(
  table: Table,
  cluster: Cluster,
  held: number,
  publication: Publication,
  known: Standing['profile'],
): Promise<RevisedProfile | undefined> {
  const expected = generationFor(publication, cluster, known?.revision ?? 0);
  if (known && held === expected) return undefined;
  // It is ahead only if the cloud has lost count, and it would then take whatever follows for a replay.
  if (held > expected) return reviseProfile(table, cluster, splitGeneration(held).revision + 1);
  if (!known) return reviseProfile(table, cluster);
  const profile = await readProfile(table, cluster);
  return digestOfJson(profile) === known.digest ? { profile, revision: known.revision } : reviseProfile(table, cluster);
}

class Desk {
  readonly #courier: Courier;
  readonly #access: ClusterAccess;
  #last: { readonly publication?: Publication; readonly readAt: number } | undefined;

  constructor(private readonly platform: Platform) {
    this.#courier = new Courier(platform);
    this.#access = new ClusterAccess(platform);
  }

  async answer(event: unknown): Promise<void> {
    const message = readTopicEvent(event);
    const { sender, payload } = message;
    let request: Received<z.infer<typeof requestSchema>> | undefined;
    try {
      request = decodeMessage(payload, requestSchema);
      if (request.type === 'report') await this.#note(message, request);
      else if (request.type === 'locate') await this.#locate(message, request.id, request.sha256);
      else await answerMember(this.platform, this.#access, event);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.platform.log.warn({ ...sender, reason: error.message }, 'refused a message');
      await this.#courier.send(sender.device, { type: 'refusal', re: request?.id, reason: error.message });
    }
  }

  /** The broker's word is enough here. It admits a replaced agent for minutes at most, which learns no new digest. */
  async #locate({ sender }: DeviceMessage, re: number, sha256: string): Promise<void> {
    if (sender.pool !== CLUSTER_AGENT_POOL) throw new InputError("only a cluster's agent may ask for a release");
    const url = await this.platform.blobs.presign(publishedBlob(sha256));
    await this.#courier.send(sender.device, { type: 'link', re, url });
  }

  async #note({ sender, receivedAt }: DeviceMessage, { id: re, body }: Received<VersionsRequest>): Promise<void> {
    const { table, events } = this.platform;
    const noted = () => this.#courier.send(sender.device, { type: 'noted', re });
    const arrival = { sender, report: unpackReport(body), packed: body, receivedAt, requestId: re };
    const { standing, before } = await storeReport(table, arrival);
    const publication = await this.#publicationSince(receivedAt);
    if (!publication) return noted();

    const seen = { name: sender.cluster, labels: standing.vouched.labels };
    if (isNews(publication, seen, before, arrival)) await events.put([{ type: 'RolloutDue', detail: {} }]);
    const held = arrival.report.generation;
    if (standing.profile && held === generationFor(publication, seen, standing.profile.revision)) return noted();
    const cluster = await requireAgentsCluster(table, sender);
    const revised = await profileToSend(table, cluster, held, publication, standing.profile);
    return revised ? this.#courier.deliver(cluster, sender.device, assignmentOf(publication, revised), re) : noted();
  }

  /** What was read after a message was sent is new enough to answer it, so a backlog shares its reads. */
  async #publicationSince(receivedAt: number): Promise<Publication | undefined> {
    if (!this.#last || this.#last.readAt < receivedAt + CLOCK_SKEW_MS) {
      const readAt = this.platform.now();
      this.#last = { publication: await readPublication(this.platform.table), readAt };
    }
    return this.#last.publication;
  }
}

export function versionsReportHandler(platform: Platform): Handler {
  const desk = new Desk(platform);
  return async (event) => desk.answer(event);
}
