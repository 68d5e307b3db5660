// Lets the invocations of one warm instance share a read of what many pools' reports all need.
const MAX_KEYS = 2000;

export class RecentReads<T> {
  readonly #known = new Map<string, { readonly value: T; readonly readAt: number }>();

  constructor(private readonly clock: { now(): number }) {}

  async get(key: string, maxAgeMs: number, read: () => Promise<T>): Promise<T> {
    let known = this.#known.get(key);
    if (!known || this.clock.now() - known.readAt >= maxAgeMs) {
      known = { readAt: this.clock.now(), value: await read() };
      if (this.#known.size >= MAX_KEYS) this.#known.clear();
      this.#known.set(key, known);
    }
    return known.value;
  }
}
