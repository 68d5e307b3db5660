// Waiting, deadlines and retries for long-lived tasks. All of it runs on the monotonic clock.
import { setMaxListeners } from 'node:events';

/** Milliseconds on a clock that never steps. */
export function monotonicNow(): number {
  return performance.now();
}

/** Node fires a longer timer at once. This is 24 days, which is as good as never. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

function startTimer(fire: () => void, ms: number): NodeJS.Timeout | undefined {
  return ms > LONGEST_TIMER_MS ? undefined : setTimeout(fire, Math.max(0, ms));
}

/** Until the time is up, the signal aborts, or the listener that it adds for the while is called. */
function waitOn(listeners: Set<() => void> | undefined, ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      clearTimeout(timer);
      listeners?.delete(finish);
      signal?.removeEventListener('abort', finish);
      resolve();
    };
    const timer = startTimer(finish, ms);
    listeners?.add(finish);
    signal?.addEventListener('abort', finish);
  });
}

/** Waits, or returns early when the signal aborts. It never rejects, so loops test `signal.aborted`. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return waitOn(undefined, ms, signal);
}

export class TimeoutError extends Error {
  override readonly name = 'TimeoutError';
}

/** An abort with no reason would make one of these each time, and taking its stack costs more than all the rest. */
const ENDED = new DOMException('This operation was aborted', 'AbortError');

/**
 * A signal that aborts with its parent, after an optional time, or when the scope ends.
 * `AbortSignal.any` would do, but on Node 20 it leaks for as long as the parent lives.
 */
export class Scope implements Disposable {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(parent?: AbortSignal, timeoutMs = Number.POSITIVE_INFINITY) {
    // Any number of tasks may share a scope.
    setMaxListeners(0, this.signal);
    if (parent?.aborted) {
      this.abort(parent.reason);
      return;
    }
    const follow = (): void => this.abort(parent?.reason);
    const expire = (): void => this.abort(new TimeoutError(`no answer within ${Math.round(timeoutMs)} ms`));
    const timer = startTimer(expire, timeoutMs);
    parent?.addEventListener('abort', follow);
    this.signal.addEventListener('abort', () => {
      clearTimeout(timer);
      parent?.removeEventListener('abort', follow);
    });
  }

  abort(reason: unknown = ENDED): void {
    this.#controller.abort(reason);
  }

  [Symbol.dispose](): void {
    this.abort();
  }
}

/** Delays that double up to a limit, each with jitter. */
export class Backoff {
  #failures = 0;

  constructor(
    private readonly firstMs: number,
    private readonly longestMs: number,
  ) {}

  /** The next delay, for a caller that waits for something else as well. */
  next(): number {
    const ceiling = Math.min(this.longestMs, this.firstMs * 2 ** Math.min(this.#failures++, 20));
    return ceiling * (0.5 + Math.random() / 2);
  }

  wait(signal?: AbortSignal): Promise<void> {
    return sleep(this.next(), signal);
  }

  reset(): void {
    this.#failures = 0;
  }
}

/** Tells others that something changed. It carries no data: whoever wakes reads the state again. */
export class Notifier {
  readonly #listeners = new Set<() => void>();

  notify(): void {
    for (const listener of [...this.#listeners]) listener();
  }

  /** Calls the listener on each change, until the signal aborts. */
  subscribe(listener: () => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener), { once: true });
  }

  /** Returns at the next change, after the timeout or when the signal aborts, whichever is first. */
  next(signal?: AbortSignal, timeoutMs = Number.POSITIVE_INFINITY): Promise<void> {
    return waitOn(this.#listeners, timeoutMs, signal);
  }

  /** Waits for a condition, testing it at each change. Returns whether it holds. */
  async until(holds: () => boolean, signal?: AbortSignal, timeoutMs = Number.POSITIVE_INFINITY): Promise<boolean> {
    const deadline = monotonicNow() + timeoutMs;
    while (!holds()) {
      if (signal?.aborted || monotonicNow() >= deadline) return false;
      await this.next(signal, deadline - monotonicNow());
    }
    return true;
  }
}

/** Runs `work` on every item, `limit` at a time. One failure does not stop the rest; all are thrown at the end. */
export async function forEachLimited<T>(
  items: readonly T[],
  limit: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const queue = items.values();
  const errors: unknown[] = [];
  const drain = async (): Promise<void> => {
    for (const item of queue) {
      try {
        await work(item);
      } catch (error) {
        errors.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, drain));
  if (errors.length > 0) throw errors.length === 1 ? errors[0] : new AggregateError(errors);
}

/** Runs tasks side by side. The first failure stops the others, and is thrown once all have stopped. */
export async function runTogether(
  tasks: readonly ((signal: AbortSignal) => Promise<unknown>)[],
  signal: AbortSignal,
): Promise<void> {
  using scope = new Scope(signal);
  const running = tasks.map(async (task) => task(scope.signal));
  try {
    await Promise.all(running);
  } finally {
    scope.abort();
    await Promise.allSettled(running);
  }
}

export interface Runnable {
  run(signal: AbortSignal): Promise<unknown>;
}

/** `runTogether`, for parts that each have a life of their own. */
export function runAll(parts: readonly (Runnable | undefined)[], signal: AbortSignal): Promise<void> {
  return runTogether(
    parts.map((part) => async (until) => part?.run(until)),
    signal,
  );
}
