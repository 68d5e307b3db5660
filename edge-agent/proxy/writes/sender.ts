// Empties the outbox once the link is back: after kubelet's heartbeat, and one write at a time, so that a node that
// returns with much to say makes nobody's heartbeat late.
import { KubeClient } from '../../../lib/kube/client.ts';
import { hasStatus, StatusError } from '../../../lib/kube/status.ts';
import type { Timing } from '../../../lib/protocol/timing.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import type { Logger } from '../../../lib/runtime/log.ts';
import { Backoff, monotonicNow } from '../../../lib/runtime/tasks.ts';
import type { Outbox, OutboxItem } from '../../cache/outbox.ts';
import { KUBELET } from '../caller.ts';
import type { Callers } from '../callers.ts';
import type { Upstream } from '../upstream.ts';
import type { KubeletLease } from './kubelet-lease.ts';

export interface SenderParts {
  readonly outbox: Outbox;
  readonly upstream: Upstream;
  readonly callers: Callers;
  readonly lease: KubeletLease;
  readonly timing: () => Timing;
  readonly log: Logger;
}

async function deliver(client: KubeClient, { kind, path, content }: OutboxItem, signal: AbortSignal): Promise<void> {
  if (kind !== 'event') return void (await client.patch(path, 'strategic', content, { signal }));
  try {
    await client.create(path.slice(0, path.lastIndexOf('/')), content, { signal });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    const { count, lastTimestamp, message } = content;
    await client.patch(path, 'merge', { count, lastTimestamp, message }, { signal });
  }
}

/** The object is gone or replaced, or the write is not allowed. Sending it again would change nothing. */
function isFinal(error: unknown, { owner }: OutboxItem): boolean {
  if (!(error instanceof StatusError) || error.code >= 500 || error.code === 429) return false;
  return error.code !== 401 || owner !== KUBELET.id;
}

async function send(
  { upstream, callers, outbox, log }: SenderParts,
  item: OutboxItem,
  signal: AbortSignal,
): Promise<void> {
  let refusal: unknown = 'its writer is no longer known';
  for (const caller of callers.standingFor(item.owner)) {
    refusal = await deliver(new KubeClient(upstream.transport(caller)), item, signal).catch((error: unknown) => error);
    if (refusal && !isFinal(refusal, item)) throw refusal;
    // Another pod of the same ServiceAccount may still be here.
    if (!hasStatus(refusal, 401)) break;
  }
  if (refusal)
    log.info({ path: item.path, reason: messageOf(refusal) }, 'the API server refused a write that was made offline');
  outbox.remove(item);
}

/** A write on which the API server fails, as with a broken webhook, is put off so that it holds up no other. */
async function sendAll(parts: SenderParts, signal: AbortSignal): Promise<void> {
  const putOff = new Map<string, unknown>();
  const next = (): OutboxItem | undefined => parts.outbox.all.find(({ path }) => !putOff.has(path));
  for (let item = next(); item && !signal.aborted; item = next()) {
    try {
      await send(parts, item, signal);
    } catch (error) {
      if (!hasStatus(error, 500)) throw error;
      putOff.set(item.path, error);
    }
  }
  for (const error of putOff.values()) throw error;
}

export async function runSender(parts: SenderParts, signal: AbortSignal): Promise<void> {
  const { outbox, upstream, lease, timing, log } = parts;
  const backoff = new Backoff(250, 30_000);
  while ((await outbox.changed.until(() => outbox.size > 0, signal)) && !signal.aborted) {
    await upstream.changed.until(() => upstream.isConnected && !upstream.isInDoubt(KUBELET), signal);
    const backAt = monotonicNow();
    await lease.changed.until(() => lease.isHeardSince(backAt) || !lease.isAlive, signal, 1.2 * timing().report);
    try {
      await sendAll(parts, signal);
      backoff.reset();
    } catch (error) {
      log.debug({ reason: messageOf(error) }, 'the outbox has to wait');
      await backoff.wait(signal);
    }
  }
}
