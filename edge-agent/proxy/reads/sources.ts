// Chooses between this node's copy and the API server. The copy serves while it is current, or is all there is.
import { StatusError } from '../../../lib/kube/status.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import type { Caller } from '../caller.ts';
import type { FeedWait } from '../feed-wait.ts';
import { type Patience, UnreachableError, type Upstream } from '../upstream.ts';
import type { Read } from './read.ts';
import type { LocalSource, Source } from './source.ts';

/** Whether the API server failed to serve, as opposed to refusing the request. */
export function isOutage(error: unknown): boolean {
  return (
    error instanceof UnreachableError || !(error instanceof StatusError) || error.code === 502 || error.code === 503
  );
}

export class Sources {
  constructor(
    readonly local: LocalSource,
    /** Undefined for a read that only the local source serves: once the API server is back, its client starts over. */
    private readonly remote: ((patience: Patience) => Source) | undefined,
    private readonly upstream: Upstream,
    private readonly caller: Caller,
    /** For a copy that the feed brings up to date. */
    private readonly feedWait?: Pick<FeedWait, 'isOn' | 'changed'>,
  ) {}

  /** Opens a get or a list at the best source. If the API server fails before it has answered, the copy steps in. */
  async open<T>(read: Read, open: (source: Source) => Promise<T>): Promise<T> {
    if (!this.remote || this.local.isCurrent(read)) return open(this.local);
    try {
      return await open(this.remote(this.local.has(read) ? 'impatient' : 'patient'));
    } catch (error) {
      if (!isOutage(error)) throw error;
      return open(this.local);
    }
  }

  /** Undefined when the watch should end. */
  forChanges(read: Read): Source | undefined {
    return this.#isLocal(read) ? this.local : this.remote?.('patient');
  }

  /** A scope that ends when `forChanges` would choose another source. */
  whileChosen(read: Read, signal: AbortSignal): Scope {
    const wasLocal = this.#isLocal(read);
    const scope = new Scope(signal);
    const check = (): void => void (this.#isLocal(read) !== wasLocal && scope.abort());
    for (const changed of [...this.local.changed, this.upstream.changed, this.feedWait?.changed])
      changed?.subscribe(check, scope.signal);
    return scope;
  }

  #isLocal(read: Read): boolean {
    if (this.local.isCurrent(read) || !this.upstream.reachable) return true;
    if (this.feedWait?.isOn && this.local.has(read)) return true;
    return !this.remote && this.upstream.isInDoubt(this.caller);
  }
}
