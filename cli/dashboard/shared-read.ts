// One read of the operator API, shared by every tab. It has no timer: while no page asks, nothing is read.
import { messageOf } from '../../lib/runtime/errors.ts';
import { Backoff, monotonicNow, Scope, sleep } from '../../lib/runtime/tasks.ts';

/** After this long, a page gets the last answer instead of waiting for a new one. */
const PATIENCE_MS = 2000;
/** A fleet that is slow to read is read less often, so that the dashboard never keeps its API busy. */
const REST_PER_READ = 4;
const LONGEST_REST_MS = 8000;

export interface Reading<T> {
  /** From the last read that worked. */
  readonly value?: T;
  readonly ageMs: number;
  /** Why the value may be out of date. Absent while it is current. */
  readonly trouble?: string;
  /** When it is worth asking again. */
  readonly againInMs: number;
}

export class SharedRead<T> {
  readonly #backoff: Backoff;
  #last?: { readonly value: T; readonly at: number };
  #failure?: string;
  #dueAt = 0;
  #pending?: Promise<void>;

  constructor(
    private readonly read: () => Promise<T>,
    private readonly intervalMs: number,
  ) {
    this.#backoff = new Backoff(Math.min(intervalMs, LONGEST_REST_MS), LONGEST_REST_MS);
  }

  async get(): Promise<Reading<T>> {
    if (monotonicNow() >= this.#dueAt) {
      this.#pending ??= this.#refresh().finally(() => {
        this.#pending = undefined;
      });
      using waiting = new Scope();
      await Promise.race([this.#pending, sleep(PATIENCE_MS, waiting.signal)]);
    }
    const now = monotonicNow();
    const isLate = now - this.#dueAt > LONGEST_REST_MS;
    return {
      value: this.#last?.value,
      ageMs: Math.round(now - (this.#last?.at ?? now)),
      trouble: this.#failure ?? (isLate && this.#last ? 'The operator API has not answered yet.' : undefined),
      againInMs: Math.ceil(Math.max(0, this.#dueAt - now)),
    };
  }

  async #refresh(): Promise<void> {
    const startedAt = monotonicNow();
    try {
      this.#last = { value: await this.read(), at: monotonicNow() };
      this.#failure = undefined;
      this.#backoff.reset();
      const rest = Math.min(LONGEST_REST_MS, (this.#last.at - startedAt) * REST_PER_READ);
      this.#dueAt = this.#last.at + Math.max(this.intervalMs, rest);
    } catch (error) {
      this.#failure = messageOf(error);
      this.#dueAt = monotonicNow() + this.#backoff.next();
    }
  }
}

/** A shared read for each key, such as a pool. Only those used last are kept. */
export class SharedReads<T> {
  readonly #reads = new Map<string, SharedRead<T>>();

  constructor(
    private readonly intervalMs: number,
    private readonly limit = 32,
  ) {}

  get(key: string, read: () => Promise<T>): Promise<Reading<T>> {
    const shared = this.#reads.get(key) ?? new SharedRead(read, this.intervalMs);
    this.#reads.delete(key);
    this.#reads.set(key, shared);
    const [oldest = key] = this.#reads.keys();
    if (this.#reads.size > this.limit) this.#reads.delete(oldest);
    return shared.get();
  }
}
