// Whether the replica is current. Only the cloud's signed word counts, aged on this node's monotonic clock.
import type { Pulse } from '../../lib/protocol/pulse.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { monotonicNow, Notifier } from '../../lib/runtime/tasks.ts';
import type { Replica } from './replica.ts';

interface Confirmation {
  readonly seq: number;
  /** On the monotonic clock. */
  readonly at: number;
}

const KEPT_CONFIRMATIONS = 8;

export class Freshness {
  /** When `isFresh` changes. */
  readonly changed = new Notifier();
  readonly #wake = new Notifier();
  #confirmations: Confirmation[] = [];
  #fresh = false;

  constructor(
    private readonly replica: Replica,
    private readonly timing: () => Timing,
  ) {}

  get isFresh(): boolean {
    return this.#fresh;
  }

  /** Whether it is stale only for want of entries that the cloud has lately vouched for. */
  get isCatchingUp(): boolean {
    const since = monotonicNow() - this.timing().stale;
    return !this.#fresh && this.#confirmations.some(({ at }) => at > since);
  }

  /** How long ago the API server was known to have nothing that the replica lacks. */
  get ageMs(): number | undefined {
    const best = this.#best;
    return best && monotonicNow() - best.at;
  }

  /** `issuedAt` is the earliest that the pulse can have left the cloud, on the monotonic clock. */
  confirm({ head, tick }: Pick<Pulse, 'head' | 'tick'>, issuedAt: number): void {
    if (!head) return;
    const confirmation = { seq: head.seq, at: issuedAt - Math.max(0, tick - head.confirmedAt) };
    // The one that counts now stays, however many come for heads that the replica has yet to reach.
    const best = this.#best;
    const others = [...this.#confirmations.filter((each) => each !== best), confirmation].slice(-KEPT_CONFIRMATIONS);
    this.#confirmations = best ? [best, ...others] : others;
    this.#update();
    this.#wake.notify();
  }

  async run(signal: AbortSignal): Promise<void> {
    this.replica.changed.subscribe(() => this.#wake.notify(), signal);
    while (!signal.aborted) {
      this.#update();
      await this.#wake.next(signal, this.#fresh ? this.timing().stale - (this.ageMs ?? 0) : undefined);
    }
  }

  get #best(): Confirmation | undefined {
    const { seq = -1 } = this.replica;
    return this.#confirmations.filter((each) => each.seq <= seq).sort((a, b) => b.at - a.at)[0];
  }

  #update(): void {
    const fresh = (this.ageMs ?? Number.POSITIVE_INFINITY) < this.timing().stale;
    if (fresh === this.#fresh) return;
    this.#fresh = fresh;
    this.changed.notify();
  }
}
