// Turns what the cloud sends into orders: verified, stored in the cluster, and never older than the last.
import { ProtocolError } from '../../../lib/protocol/envelope.ts';
import { keyId } from '../../../lib/protocol/releases/keys.ts';
import { digestOf } from '../../../lib/protocol/releases/signed-file.ts';
import { importPublicKey } from '../../../lib/protocol/signatures.ts';
import { type ListPointer, unsealAssignment } from '../../../lib/protocol/versions/assignment.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import { Backoff } from '../../../lib/runtime/tasks.ts';
import { Bell, type Context } from '../context.ts';
import type { Orders } from '../machine.ts';
import type { ClusterPort, Delivery } from '../ports.ts';
import { checkPointer, compareGeneration, type Trust, verifyList } from './trust.ts';

/** Any that is dropped comes again with the answer to the next report. */
const MAX_WAITING = 4;

/** Verifies them again. Gives undefined if a file is missing, which the cloud will then send once more. */
export async function readOrders(cluster: ClusterPort, trust: Trust, signal: AbortSignal): Promise<Orders | undefined> {
  const sealed = await cluster.blobs.get(trust.assignment.digest, signal);
  const bytes = await cluster.blobs.get(trust.list.digest, signal);
  if (!sealed || !bytes) return undefined;
  const assignment = unsealAssignment(sealed, importPublicKey(trust.assignment.clusterKey));
  const { list, signers } = verifyList(bytes, assignment.list, trust.pinned);
  return { assignment, list, signers };
}

export class Intake {
  #trust: Trust | undefined;
  #orders: Orders | undefined;
  #waiting: Delivery[] = [];
  /** A list that has not been accepted. The cloud offers it again with every answer, and the link may be metered. */
  #pending: Buffer | undefined;
  readonly #bell = new Bell();

  constructor(
    private readonly context: Context,
    private readonly askAgain: () => void,
  ) {}

  get orders(): Orders | undefined {
    return this.#orders;
  }

  /** The digests of the files that it needs kept. */
  get files(): string[] {
    return this.#trust ? [this.#trust.list.digest, this.#trust.assignment.digest] : [];
  }

  async load(signal: AbortSignal): Promise<void> {
    const { cluster, log } = this.context;
    this.#trust = await cluster.trust.read(signal);
    try {
      this.#orders = this.#trust && (await readOrders(cluster, this.#trust, signal));
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      log.warn({ reason: error.message }, 'the stored orders do not verify, and are set aside');
    }
  }

  offer(delivery: Delivery): void {
    this.#waiting = [...this.#waiting, delivery].slice(-MAX_WAITING);
    this.#bell.ring();
  }

  async run(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(500, 60_000);
    while (!signal.aborted) {
      const delivery = this.#waiting.pop();
      if (!delivery) {
        await this.#bell.wait(signal);
        continue;
      }
      try {
        await this.#take(delivery, signal);
        backoff.reset();
      } catch (error) {
        if (signal.aborted) return;
        const isRefusal = error instanceof ProtocolError;
        if (isRefusal) this.context.count('refused');
        this.context.setProblem(
          'orders',
          `${isRefusal ? 'refused' : 'cannot take'} an assignment: ${messageOf(error)}`,
        );
        // Asking again would only bring the same forgery.
        if (!isRefusal) await backoff.wait(signal).then(this.askAgain);
      }
    }
  }

  async #take(delivery: Delivery, signal: AbortSignal): Promise<void> {
    const { cluster, log, count, blobTurns } = this.context;
    const { clusterKey } = delivery;
    // Read each time: deleting it is how an administrator has a cluster pin the keys in its settings anew.
    const before = await cluster.trust.read(signal);
    const sealed = await delivery.sealed(signal);
    const assignment = unsealAssignment(sealed, importPublicKey(clusterKey));
    const newness = compareGeneration(assignment, clusterKey, before);
    if (newness < 0) return count('replay_ignored');
    // A write whose answer was lost leaves the cluster ahead of this process, which must then still take the orders up.
    if (newness === 0 && this.#orders && this.#trust?.assignment.digest === before?.assignment.digest) return;

    checkPointer(assignment.list, before);
    const bytes = await this.#fetchList(assignment.list, delivery.listUrl, signal);
    const keys = before?.pinned ?? (await cluster.settings(signal)).keys;
    const { list, pinned, signers } = verifyList(bytes, assignment.list, keys);
    const [{ generation }, { sequence }] = [assignment, list];
    await blobTurns.take(async () => {
      const trust: Trust = {
        format: 1,
        pinned,
        list: { sequence, digest: await cluster.blobs.put(bytes, signal) },
        assignment: { clusterKey, generation, digest: await cluster.blobs.put(sealed, signal) },
      };
      await cluster.trust.write(trust, signal);
      this.#trust = trust;
    });
    this.#orders = { assignment, list, signers };
    this.#pending = undefined;
    if (sequence !== before?.list.sequence) count('list_accepted');
    log.info({ generation, sequence, keys: pinned.map(keyId) }, 'accepted an assignment');
    this.context.setProblem('orders', undefined);
    this.context.news.ring();
  }

  async #fetchList({ sha256: digest, size }: ListPointer, url: string, signal: AbortSignal): Promise<Buffer> {
    const { cluster, link } = this.context;
    if (this.#pending && digestOf(this.#pending) === digest) return this.#pending;
    this.#pending = (await cluster.blobs.get(digest, signal)) ?? (await link.fetch({ digest, size }, signal, url));
    return this.#pending;
  }
}
