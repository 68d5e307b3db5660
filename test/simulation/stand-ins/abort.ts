// An AbortController without events or stack traces. With Node's own, most of a run goes on making those.
const ABORTED = new DOMException('This operation was aborted', 'AbortError');

class Signal {
  aborted = false;
  reason: unknown;
  #listeners: (() => void)[] = [];

  addEventListener(_type: 'abort', listener: () => void, options?: { readonly signal?: Signal }): void {
    if (this.aborted || options?.signal?.aborted) return;
    this.#listeners.push(listener);
    options?.signal?.addEventListener('abort', () => this.removeEventListener('abort', listener));
  }

  removeEventListener(_type: 'abort', listener: () => void): void {
    const index = this.#listeners.lastIndexOf(listener);
    if (index < 0) return;
    if (index === this.#listeners.length - 1) this.#listeners.pop();
    else this.#listeners.splice(index, 1);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  fire(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    while (this.#listeners.length > 0) this.#listeners.shift()?.();
  }
}

export class AbortController {
  readonly signal = new Signal();

  abort(reason: unknown = ABORTED): void {
    this.signal.fire(reason);
  }
}
