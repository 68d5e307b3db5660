// This device's totals over all its restarts, from which the cloud works out the pool's month.
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { type Counts, countsSchema } from '../../lib/protocol/notes/statements.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { sleep } from '../../lib/runtime/tasks.ts';
import type { Store, Urgency } from '../cache/store.ts';
import type { Traffic } from './traffic.ts';

const KEY = 'meter/1';

/** `device` is absent until the first reading. */
const keptSchema = countsSchema.extend({ device: z.string().optional() });
type Kept = z.infer<typeof keptSchema>;

const fromNothing = (): Kept => ({ meter: randomBytes(4).toString('base64url'), used: 0, saved: 0 });

export class UplinkMeter {
  private constructor(
    /** The totals when this process started. */
    private before: Kept,
    private readonly store: Pick<Store, 'putJson' | 'flushed'>,
    private readonly traffic: Pick<Traffic, 'used' | 'saved'>,
    private readonly timing: () => Timing,
  ) {}

  static async load(
    store: Store,
    traffic: Pick<Traffic, 'used' | 'saved'>,
    timing: () => Timing,
  ): Promise<UplinkMeter> {
    return new UplinkMeter((await store.getJson(KEY, keptSchema)) ?? fromNothing(), store, traffic, timing);
  }

  /** The disk has the totals before the cloud does, so that they do not go back after a power cut. */
  async read(device: string): Promise<Counts> {
    // What was counted under an earlier enrolment has been charged there.
    const isAnothers = this.before.device !== undefined && this.before.device !== device;
    this.before = { ...(isAnothers ? fromNothing() : this.before), device };
    const { meter, used, saved } = this.#keep('now');
    await this.store.flushed();
    return { meter, used, saved };
  }

  /** There are no readings while the cloud is out of reach, though the API server may not be. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await sleep(this.timing().reading, signal);
      this.#keep(signal.aborted ? 'now' : 'lazy');
    }
  }

  #keep(urgency: Urgency): Kept {
    const { before, traffic } = this;
    const kept = { ...before, used: before.used + traffic.used, saved: before.saved + traffic.saved };
    this.store.putJson(KEY, kept, urgency);
    return kept;
  }
}
