// When a site's uplink returns, the API server is back a moment before the feed. Passing every client through for that
// moment costs each a list over the uplink, so a stale replica gets a short, bounded time to become fresh first.
import type { Timing } from '../../lib/protocol/timing.ts';
import { monotonicNow, Notifier } from '../../lib/runtime/tasks.ts';
import type { Freshness } from '../cache/freshness.ts';
import type { Upstream } from './upstream.ts';

export class FeedWait {
  /** When `isOn` may have changed. */
  readonly changed = new Notifier();
  /** When the API server is back from a long outage, and so the cloud is likely to be. */
  readonly returned = new Notifier();
  /** It is set during the outage, so that nobody who hears of the return can get ahead of it. */
  #isArmed = false;
  /** Since the replica was last fresh. A link that flaps while the cloud is down must not keep clients waiting. */
  #waitedMs = 0;

  constructor(
    private readonly freshness: Pick<Freshness, 'isFresh' | 'isCatchingUp' | 'changed'>,
    private readonly upstream: Pick<Upstream, 'reachable' | 'changed'>,
    private readonly timing: () => Timing,
  ) {}

  /** Whether what would be passed through for a stale replica should wait instead. */
  get isOn(): boolean {
    return this.#isArmed && this.upstream.reachable && !this.freshness.isFresh;
  }

  async untilOver(signal: AbortSignal): Promise<void> {
    await this.changed.until(() => !this.isOn, signal);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { freshness, upstream } = this;
    freshness.changed.subscribe(() => {
      if (freshness.isFresh) this.#waitedMs = 0;
    }, signal);
    for (const { changed } of [freshness, upstream]) changed.subscribe(() => this.changed.notify(), signal);
    while ((await this.changed.until(() => !upstream.reachable, signal)) && !signal.aborted) {
      // Replacing a dead connection is no outage, and its watchers have lost enough time in finding it dead.
      if (await this.changed.until(() => upstream.reachable, signal, this.timing().linkSilence)) continue;
      this.#isArmed = true;
      if (!(await this.changed.until(() => upstream.reachable, signal))) return;
      this.returned.notify();
      await this.#wait(signal);
      this.#isArmed = false;
      this.changed.notify();
    }
  }

  /** For one report's interval, and for another if the feed is by then on its way. */
  async #wait(signal: AbortSignal): Promise<void> {
    const { report } = this.timing();
    const since = monotonicNow() - this.#waitedMs;
    await this.changed.until(() => !this.isOn, signal, since + report - monotonicNow());
    const isOver = (): boolean => !this.isOn || !this.freshness.isCatchingUp;
    await this.changed.until(isOver, signal, since + 2 * report - monotonicNow());
    if (!this.freshness.isFresh) this.#waitedMs = monotonicNow() - since;
  }
}
