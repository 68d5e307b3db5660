// Fetches, verifies and stores the bundles that are wanted, and collects those that no longer are. It runs beside the
// state machine, so that a slow download never holds up a rollback.
import { ProtocolError } from '../../../lib/protocol/envelope.ts';
import { type BundleRef, openListedBundle, type Release, readBundle } from '../../../lib/protocol/releases/bundle.ts';
import { digestOf } from '../../../lib/protocol/releases/signed-file.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import { Backoff, monotonicNow } from '../../../lib/runtime/tasks.ts';
import { Bell, type Context } from '../context.ts';
import type { Stocked } from '../machine/track.ts';

export interface Needs {
  /** From the list in force, whose `signers` must have signed them. */
  readonly listed: readonly BundleRef[];
  readonly signers: readonly string[];
  /** Verified under this list or an earlier one, so their digests vouch for them. */
  readonly proven: readonly BundleRef[];
  /** A newly listed bundle is downloaded at a random moment within this time. */
  readonly spreadMs: number;
  /** The digests of other files to keep. It is asked at the last moment. */
  spared(): readonly string[];
}

const AUDIT_MS = 5 * 60_000;

export class Stock {
  readonly #held = new Map<string, Stocked>();
  /** Why each was refused. The same bytes would be refused again, until the signers change. */
  readonly #refused = new Map<string, string>();
  readonly #bell = new Bell();
  #needs: Needs | undefined;
  #summary = '';
  #downloadsAt = 0;

  /** `ownImage` is the manager of a release that names none. */
  constructor(
    private readonly context: Context,
    private readonly ownImage: string,
  ) {}

  get held(): ReadonlyMap<string, Stocked> {
    return this.#held;
  }

  need(needs: Needs): void {
    const digests = (refs: readonly BundleRef[]): string[] => [...new Set(refs.map(({ digest }) => digest))];
    const summary = JSON.stringify([digests(needs.listed), digests(needs.proven), needs.spared(), needs.signers]);
    if (needs.signers.join() !== this.#needs?.signers.join()) this.#refused.clear();
    const known = new Set(digests(this.#needs?.listed ?? []));
    if (needs.listed.some(({ digest }) => !known.has(digest))) {
      this.#downloadsAt = monotonicNow() + Math.random() * needs.spreadMs;
    }
    this.#needs = needs;
    if (summary !== this.#summary) this.#bell.ring();
    this.#summary = summary;
  }

  /** The link has come up, so a download that failed may work now. */
  retry(): void {
    this.#bell.ring();
  }

  async run(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(500, AUDIT_MS);
    let isAudit = false;
    while (!signal.aborted) {
      const isEarly = this.#isEarly;
      const problems: string[] = await this.#restock(isAudit, signal).catch((error: unknown) => [messageOf(error)]);
      if (signal.aborted) return;
      this.context.setProblem('bundles', problems[0] ?? this.#refused.values().next().value);
      if (problems.length === 0) backoff.reset();
      const restMs = isEarly ? Math.max(1, this.#downloadsAt - monotonicNow()) : AUDIT_MS;
      const hasNews = await this.#bell.wait(signal, problems.length > 0 ? backoff.next() : restMs);
      isAudit = !hasNews && !isEarly && problems.length === 0;
    }
  }

  get #isEarly(): boolean {
    return monotonicNow() < this.#downloadsAt;
  }

  /** Gives the failures that another attempt may mend. An audit reads each bundle back, to find damage. */
  async #restock(isAudit: boolean, signal: AbortSignal): Promise<string[]> {
    const needs = this.#needs;
    if (!needs) return [];
    const stored = new Set(await this.#collect(signal));
    const proven = new Set(needs.proven.map(({ digest }) => digest));
    const refs = new Map([...needs.listed, ...needs.proven].map((ref) => [ref.digest, ref]));
    for (const digest of this.#held.keys()) {
      const isSound = stored.has(digest) && (!isAudit || (await this.context.cluster.blobs.get(digest, signal)));
      if (!isSound) this.#held.delete(digest);
    }
    for (const digest of this.#refused.keys()) if (!refs.has(digest)) this.#refused.delete(digest);

    const problems: string[] = [];
    for (const [digest, ref] of refs) {
      if (this.#held.has(digest) || this.#refused.has(digest)) continue;
      if (this.#isEarly && !proven.has(digest) && !stored.has(digest)) continue;
      const open = (bytes: Buffer): Release =>
        proven.has(digest) ? readBundle(bytes, digest) : openListedBundle(bytes, ref, needs.signers);
      await this.#obtain(ref, open, signal).catch((error: unknown) => {
        if (!(error instanceof ProtocolError)) return problems.push(`cannot fetch ${ref.version}: ${messageOf(error)}`);
        this.#refused.set(digest, `refused the bundle of ${ref.version}: ${error.message}`);
        return this.context.count('refused');
      });
    }
    return problems;
  }

  async #obtain(ref: BundleRef, open: (bytes: Buffer) => Release, signal: AbortSignal): Promise<void> {
    const { cluster, link, log, news } = this.context;
    const { version, digest, size } = ref;
    const stored = await cluster.blobs.get(digest, signal);
    const bytes = stored ?? (await link.fetch(ref, signal));
    // Bytes that were altered on the way say nothing about the bundle, so they are worth another download.
    if (digestOf(bytes) !== digest) throw new Error('what arrived does not match its digest');
    const managerImage = open(bytes).manager?.image ?? this.ownImage;
    if (!stored) {
      await cluster.blobs.put(bytes, signal);
      log.info({ version, digest }, 'stored a bundle');
    }
    this.#held.set(digest, { version, digest, size, managerImage });
    news.ring();
  }

  /** Gives the digests of the files that are left. */
  #collect(signal: AbortSignal): Promise<string[]> {
    const { cluster, blobTurns } = this.context;
    return blobTurns.take(async () => {
      const left: string[] = [];
      for (const digest of await cluster.blobs.list(signal)) {
        if (this.#isNeeded(digest)) {
          left.push(digest);
        } else {
          this.#held.delete(digest);
          await cluster.blobs.delete(digest, signal);
        }
      }
      return left;
    });
  }

  #isNeeded(digest: string): boolean {
    if (!this.#needs) return true;
    const { listed, proven, spared } = this.#needs;
    return [...listed, ...proven].some((ref) => ref.digest === digest) || spared().includes(digest);
  }
}
