// kubelet's Lease. It goes straight to the API server while that works; when it does not, the agent answers kubelet
// itself, and the pool's leader carries the heartbeat. In a metered pool the agent also answers for as long as the cloud
// confirms that it is renewing the Lease.
import { z } from 'zod';
import type { Timing } from '../../../lib/protocol/timing.ts';
import { monotonicNow, Notifier, Scope } from '../../../lib/runtime/tasks.ts';
import type { Store } from '../../cache/store.ts';
import { KUBELET } from '../caller.ts';
import { UnreachableError, type Upstream } from '../upstream.ts';
import type { HeldWrite, Reply } from './held-write.ts';
import { withoutManagedFields } from './managed-fields.ts';

const KEY = 'kubelet/lease';

/** A Lease as it was on the wire. It is never decoded, so protobuf serves as well as JSON. */
const heldSchema = z.object({ contentType: z.string(), base64: z.string() });

type Way = Pick<Upstream, 'transport' | 'reachable' | 'refusesNode'>;

/** It keeps the resourceVersion, so at its next true renewal kubelet gets one 409 and reads the true Lease. */
function echoOf({ exchange, contentType = 'application/json', body }: HeldWrite): Reply {
  return { status: exchange.method === 'POST' ? 201 : 200, contentType, body };
}

export class KubeletLease {
  /** At each renewal. */
  readonly changed = new Notifier();
  /** Whether the last renewal failed to reach the API server. */
  unheard = false;
  #renewedAt = Number.NEGATIVE_INFINITY;
  #heardAt = Number.NEGATIVE_INFINITY;
  #carriedAt = Number.NEGATIVE_INFINITY;
  /** Whether the API server's last verdict on a renewal was to take it. */
  #isWelcome = false;

  private constructor(
    private held: z.infer<typeof heldSchema> | undefined,
    private readonly upstream: Way,
    private readonly store: Store,
    private readonly timing: () => Timing,
  ) {}

  static async load(upstream: Way, store: Store, timing: () => Timing): Promise<KubeletLease> {
    return new KubeletLease(await store.getJson(KEY, heldSchema), upstream, store, timing);
  }

  /** Whether kubelet has tried to renew lately. */
  get isAlive(): boolean {
    return monotonicNow() - this.#renewedAt < 2 * this.timing().report;
  }

  /** A metered pool must not keep a node Ready whose kubelet has missed a renewal, or is turned away. */
  get mayRide(): boolean {
    const isPunctual = monotonicNow() - this.#renewedAt < 1.5 * this.timing().report;
    return isPunctual && this.#isWelcome && !this.upstream.refusesNode;
  }

  /** Whether the cloud is renewing it. After an outage, one renewal goes to the API server to show that it is over. */
  get isCarried(): boolean {
    const isConfirmed = monotonicNow() - this.#carriedAt < this.timing().carried;
    return isConfirmed && this.mayRide && !this.unheard && this.upstream.reachable;
  }

  /** The cloud has renewed the Lease, no earlier than this time on the monotonic clock. */
  noteCarried(time: number): void {
    this.#carriedAt = time;
  }

  /** Whether the API server has taken a renewal since that time, on the monotonic clock. */
  isHeardSince(time: number): boolean {
    return Math.max(this.#heardAt, this.#carriedAt) > time;
  }

  /** Takes a get, a create or an update. */
  async answer(write: HeldWrite): Promise<Reply> {
    const { method, signal, request } = write.exchange;
    const isRenewal = method !== 'GET';
    if (isRenewal) this.#renewedAt = monotonicNow();
    if (method === 'PUT' && this.isCarried) {
      this.changed.notify();
      return echoOf(write);
    }
    // kubelet gives up after one interval, so half of that is all that the API server gets.
    using patience = new Scope(signal, this.timing().report / 2);
    const send = this.upstream.transport(KUBELET, isRenewal || this.held ? 'impatient' : 'patient');
    const lean = method === 'PUT' ? write.withBody(withoutManagedFields(write.body, write.contentType)) : write;
    const reply = await lean.attempt(send, 'as asked', patience.signal);
    const isOutage = reply instanceof UnreachableError;
    if (isRenewal) this.unheard = isOutage;
    if (isRenewal && !isOutage && reply.status !== 409) this.#isWelcome = reply.status < 300;
    if (!isOutage && reply.status < 300) this.#hold(reply, isRenewal);
    this.changed.notify();
    if (!isOutage) return reply;

    if (isRenewal) return echoOf(write);
    const { accept = '*/*' } = request.headers;
    const { contentType, base64 = '' } = this.held ?? {};
    if (!contentType || !(accept.includes(contentType) || (accept.includes('*/*') && contentType.endsWith('json'))))
      throw reply;
    return { status: 200, contentType, body: Buffer.from(base64, 'base64') };
  }

  /** Only the first is written, to spare the flash: kubelet needs a Lease to renew, and not the latest one. */
  #hold({ contentType, body }: Reply, isRenewal: boolean): void {
    if (isRenewal) this.#heardAt = monotonicNow();
    // Someone may read the Lease with kubelet's kubeconfig, in a form that kubelet did not ask for.
    else if (this.held) return;
    const lease = { contentType, base64: body.toString('base64') };
    if (this.held?.contentType !== contentType) this.store.putJson(KEY, lease);
    this.held = lease;
  }
}
