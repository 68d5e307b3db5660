// The common start of every handler that answers a device: who sent this, is it well formed, and is it still news.
import type { z } from 'zod';
import { decodeMessage, ProtocolError, type Received } from '../../lib/protocol/envelope.ts';
import { type CloudMessage, encodeCloudMessage } from '../../lib/protocol/messages.ts';
import type { Member } from '../../lib/protocol/roster.ts';
import { type Timing, timingFor } from '../../lib/protocol/timing.ts';
import { deviceTopic } from '../../lib/protocol/topics.ts';
import { readTopicEvent } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import type { Item } from '../platform/table.ts';
import { CLUSTERS, type Cluster, POOLS, type Pool, poolKey } from './items.ts';

export interface MemberRequest<Message> {
  readonly message: Received<Message>;
  readonly cluster: Cluster;
  readonly pool: Pool;
  readonly sender: Member;
  readonly timing: Timing;
  /** To the sender, unless another member is named. */
  send(message: CloudMessage, body?: Uint8Array, to?: Member): Promise<void>;
}

/** Returns undefined for a message that needs nothing more. A sender at fault has been told why. */
export async function readMemberRequest<Message extends { readonly id: number }>(
  platform: Platform,
  event: unknown,
  schema: z.ZodType<Message>,
  readCluster = (name: string): Promise<Item<Cluster> | undefined> => platform.table.get(CLUSTERS, name),
): Promise<MemberRequest<Message> | undefined> {
  const { table, publisher, fleet, log } = platform;
  const { sender: address, payload, receivedAt } = readTopicEvent(event);
  const send = (message: CloudMessage, body?: Uint8Array, to: { device: string } = address): Promise<void> =>
    publisher.publish(deviceTopic({ fleet, device: to.device }), encodeCloudMessage(message, body));
  const refuse = async (reason: string, re?: number): Promise<undefined> => {
    log.warn({ ...address, reason }, 'refused a message');
    await send({ type: 'refusal', re, reason });
  };

  let message: Received<Message>;
  try {
    message = decodeMessage(payload, schema);
  } catch (error) {
    if (error instanceof ProtocolError) return refuse(error.message);
    throw error;
  }
  const [cluster, pool] = await Promise.all([
    readCluster(address.cluster),
    table.get(POOLS, poolKey(address.cluster, address.pool)),
  ]);
  const sender = pool?.value.members.find(({ device }) => device === address.device);
  if (!cluster || !pool || !sender) {
    return refuse(`this device is not a member of pool "${address.pool}". Enrol it with a new token`, message.id);
  }
  const timing = timingFor(cluster.value.graceSeconds);
  // Lambda may hold an event back for a long time, and by then its sender has asked again or lost its link.
  if (platform.now() - receivedAt > timing.report) return undefined;
  return { message, cluster: cluster.value, pool: pool.value, sender, timing, send };
}
