// Sends the latest report: when it changes, when the cloud asks, and on a slow timer. Each answer may bring an
// assignment, so this is also how the updater catches up on what it missed.
import { type ClusterReport, REPORT_INTERVAL_MS } from '../../../lib/protocol/versions/report.ts';
import { Backoff, monotonicNow, Notifier, sleep } from '../../../lib/runtime/tasks.ts';
import { Bell } from '../context.ts';
import { inDoubt } from '../machine/report.ts';
import type { Link } from '../ports.ts';

/** Changes come in bursts, and each report costs the cloud several writes. */
const GATHER_MS = 250;
/** After a burst of this many, reports go no faster than one in `SUSTAINED_MS`. */
const BURST = 30;
const SUSTAINED_MS = 2000;
const FLUSH_MS = 3000;

export class Reporter {
  #latest: { readonly report: ClusterReport; readonly text: string } | undefined;
  #taken: string | undefined;
  /** Runs while a report waits for a later one to take its place. */
  #held: NodeJS.Timeout | undefined;
  readonly #bell = new Bell();
  readonly #attempted = new Notifier();

  constructor(private readonly link: Link) {}

  /** Whether the cloud has ever answered this process. */
  get heard(): boolean {
    return this.#taken !== undefined;
  }

  /** Returns whether it is news. With `holdMs`, it may wait that long for a later report to take its place. */
  update(report: ClusterReport, holdMs = 0): boolean {
    const text = JSON.stringify(report);
    if (text === this.#latest?.text) return false;
    this.#latest = { report, text };
    if (holdMs > 0) this.#held ??= setTimeout(this.#bell.ring, holdMs).unref();
    else this.#bell.ring();
    return true;
  }

  /** For when the cluster cannot be seen: nothing that was healthy is known to be so still. */
  amend(problems: readonly string[]): void {
    if (this.#latest) this.update(inDoubt(this.#latest.report, problems));
  }

  readonly nudge = (): void => this.#bell.ring();

  /** Gives the cloud a moment to take the latest report. */
  async flush(signal: AbortSignal): Promise<void> {
    if (this.#held) this.#bell.ring();
    await this.#attempted.until(() => !this.link.connected || this.#taken === this.#latest?.text, signal, FLUSH_MS);
  }

  async run(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(1000, 60_000);
    let paidUntil = 0;
    while (!signal.aborted) {
      paidUntil = Math.max(paidUntil, monotonicNow()) + SUSTAINED_MS;
      const overdraft = paidUntil - monotonicNow() - BURST * SUSTAINED_MS;
      await sleep(Math.max(overdraft, GATHER_MS * (0.5 + Math.random())), signal);
      await this.#bell.wait(signal, 0);
      clearTimeout(this.#held);
      this.#held = undefined;
      const latest = this.#latest;
      const isDue = latest !== undefined && this.link.connected;
      const isTaken = isDue && (await this.link.report(latest.report, signal));
      if (isTaken) {
        this.#taken = latest.text;
        backoff.reset();
      }
      this.#attempted.notify();
      // A link that comes up nudges, so one that is down needs no retries.
      await this.#bell.wait(signal, isDue && !isTaken ? backoff.next() : REPORT_INTERVAL_MS * (1 - Math.random() / 5));
    }
  }
}
