// The cloud's latest orders for this pool's agents. The leader asks for them, and the others hear them on the LAN.
import { ProtocolError } from '../../lib/protocol/envelope.ts';
import { type AgentOrders, openAgentOrders } from '../../lib/protocol/versions/agent-assignment.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { Backoff, Notifier } from '../../lib/runtime/tasks.ts';
import { Turns } from '../../lib/runtime/turns.ts';
import type { UpgradeLink } from './link.ts';
import type { Progress } from './progress.ts';

export class HeldOrders {
  readonly changed = new Notifier();
  #held: (AgentOrders & { readonly packed: Buffer }) | undefined;
  readonly #saving = new Turns();

  private constructor(
    private readonly path: string,
    private readonly link: UpgradeLink,
    private readonly progress: Progress,
  ) {}

  static async load(path: string, link: UpgradeLink, progress: Progress): Promise<HeldOrders> {
    const orders = new HeldOrders(path, link, progress);
    const stored = await readIfPresent(path);
    try {
      if (stored) orders.#adopt(stored);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      link.log.warn({ reason: error.message }, 'the stored agent assignment cannot be used');
    }
    return orders;
  }

  get held(): (AgentOrders & { readonly packed: Buffer }) | undefined {
    return this.#held;
  }

  /** Those that are held, unless the cloud has said that there are none any more. */
  get standing(): AgentOrders | undefined {
    const { pulse } = this.progress;
    return pulse && pulse.agents === undefined ? undefined : this.#held;
  }

  /** Whether the last pulse vouches for them. */
  get areCurrent(): boolean {
    return this.#held?.assignment.stamp === this.progress.pulse?.agents;
  }

  /** Adopts them if they are newer. Throws if they are not the cloud's. */
  offer(packed: Buffer): void {
    if (!this.#adopt(packed)) return;
    this.#saving
      .take(() => writeAtomically(this.path, packed))
      .catch((error: unknown) =>
        this.link.log.warn({ reason: messageOf(error) }, 'could not keep the agent assignment'),
      );
    this.changed.notify();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { session, reporter, timing, log } = this.link;
    const backoff = new Backoff(timing().reply, timing().boot);
    const mustAsk = (): boolean =>
      reporter.role === 'leader' && this.progress.pulse?.agents !== undefined && !this.areCurrent;
    while (await this.progress.changed.until(() => !signal.aborted && mustAsk(), signal)) {
      const asked = this.progress.pulse?.agents;
      try {
        const answer = await session.ask('versions', { type: 'agents' }, timing().lease, signal);
        if (answer?.type === 'refusal') throw new ProtocolError(answer.reason);
        if (answer?.type === 'agents') this.offer(answer.body);
      } catch (error) {
        if (!signal.aborted) log.warn({ reason: messageOf(error) }, 'could not fetch the agent assignment');
      }
      if (this.areCurrent) backoff.reset();
      else await this.progress.changed.until(() => this.progress.pulse?.agents !== asked, signal, backoff.next());
    }
    await this.#saving.take(async () => {});
  }

  #adopt(packed: Buffer): boolean {
    const { clusterKey, enrolment } = this.link.identity;
    const orders = openAgentOrders(packed, clusterKey, enrolment.pool);
    if (this.#held && orders.assignment.generation <= this.#held.assignment.generation) return false;
    this.#held = { ...orders, packed };
    return true;
  }
}
