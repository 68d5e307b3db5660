// Whether a caller may do what the agent would do for it, such as read the replica. The API server decides, and the
// agent remembers for when it cannot ask.
import { z } from 'zod';
import { qualifiedName } from '../../lib/kube/resources.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import { questionSchema } from '../cache/holding.ts';
import { ACCESS_PREFIX as PREFIX } from '../cache/keys.ts';
import type { Store } from '../cache/store.ts';
import { type Caller, credentialOf } from './caller.ts';
import { type Lap, LONGEST_RUN_MS } from './reads/laps.ts';
import { type Action, type Review, review } from './review.ts';
import type { Patience, Upstream } from './upstream.ts';

export type Verdict = 'allowed' | 'denied' | 'unknown';

const MAX_PER_CALLER = 512;
const READ_VERBS = ['get', 'list', 'watch'];

const decisionSchema = z.object({
  owner: z.string(),
  action: questionSchema.extend({ verb: z.string(), subresource: z.string().optional() }),
  allowed: z.boolean(),
});

interface Decision extends z.infer<typeof decisionSchema> {
  /** When, on the monotonic clock, and for which of the caller's tokens. */
  readonly checked?: { readonly at: number; readonly credential: string };
  /** When a lap of a watch by that token last ran its time. */
  readonly lappedAt?: number;
}

function keyOf(owner: string, { resource, verb, subresource = '', namespace = '', name = '' }: Action): string {
  return [owner, qualifiedName(resource), subresource, verb, namespace, name].join('/');
}

/** The keys of the grants that would include this action. */
function widerKeys(owner: string, action: Action): string[] {
  const wider = [{ name: undefined }, { name: undefined, namespace: undefined }];
  return wider.map((scope) => keyOf(owner, { ...action, ...scope })).filter((key) => key !== keyOf(owner, action));
}

export class Access {
  readonly #reviewing = new Map<string, Promise<Review>>();

  private constructor(
    /** In the order of their last review. */
    private readonly decisions: Map<string, Decision>,
    private readonly upstream: Upstream,
    private readonly store: Store,
    private readonly timing: () => Timing,
  ) {}

  static async load(upstream: Upstream, store: Store, timing: () => Timing): Promise<Access> {
    return new Access(await store.entriesJson(PREFIX, decisionSchema), upstream, store, timing);
  }

  /** What has been allowed, for checking again. */
  get grants(): { readonly owner: string; readonly action: Action }[] {
    return [...this.decisions.values()].filter(({ allowed }) => allowed);
  }

  /** The action has no selectors: a right that depends on them is left to the API server. */
  async check(caller: Caller, action: Action, lap?: Lap): Promise<Verdict> {
    const held = this.decisions.get(keyOf(caller.id, action));
    if (!held || !this.#stands(held, caller, lap)) {
      // A client that lists goes on to watch, perhaps after the link has gone, so a newcomer's verbs are all asked.
      const verbs = !held && READ_VERBS.includes(action.verb) ? READ_VERBS : [action.verb];
      const patience = this.remembered(caller, action) === 'unknown' ? 'patient' : 'impatient';
      const reviews = await Promise.all(verbs.map((verb) => this.#review(caller, { ...action, verb }, patience)));
      if (reviews.includes('stranger')) return 'unknown';
      await this.store.flushed();
    }
    return this.remembered(caller, action);
  }

  remembered({ id }: Caller, action: Action): Verdict {
    const exact = this.decisions.get(keyOf(id, action));
    if (exact) return exact.allowed ? 'allowed' : 'denied';
    return widerKeys(id, action).some((key) => this.decisions.get(key)?.allowed) ? 'allowed' : 'unknown';
  }

  /** A watch has run its time, so the next lap may go on under the same decision. */
  noteLap(caller: Caller, action: Action): void {
    const key = keyOf(caller.id, action);
    const held = this.decisions.get(key);
    if (held?.allowed && held.checked?.credential === credentialOf(caller))
      this.decisions.set(key, { ...held, lappedAt: monotonicNow() });
  }

  /** Takes the API server's word, from a review or from its answer to the request itself. */
  note(caller: Caller, action: Action, allowed: boolean): void {
    const key = keyOf(caller.id, action);
    const decision = { owner: caller.id, action, allowed };
    if (!allowed) this.#forget(widerKeys(caller.id, action).filter((wider) => this.decisions.get(wider)?.allowed));
    if (this.decisions.get(key)?.allowed !== allowed) this.store.putJson(PREFIX + key, decision);
    this.decisions.delete(key);
    this.decisions.set(key, { ...decision, checked: { at: monotonicNow(), credential: credentialOf(caller) } });
    // A caller that asks for ever more names loses its own oldest decisions, and nobody else's.
    this.#forget(this.#keysOf(caller.id).slice(0, -MAX_PER_CALLER));
  }

  /** Drops the decisions of the callers that fail the test. */
  keepOnly(isWanted: (owner: string) => boolean): void {
    this.#forget([...this.decisions].filter(([, { owner }]) => !isWanted(owner)).map(([key]) => key));
  }

  /** Whether there is no need to ask again. */
  #stands({ checked, lappedAt }: Decision, caller: Caller, lap: Lap | undefined): boolean {
    if (checked?.credential !== credentialOf(caller)) return false;
    const { report, reply } = this.timing();
    const now = monotonicNow();
    const goesOn = lap && lappedAt !== undefined && now - lappedAt < reply;
    return now - checked.at < (goesOn ? LONGEST_RUN_MS - lap.ms : report);
  }

  #review(caller: Caller, action: Action, patience: Patience): Promise<Review> {
    const key = `${credentialOf(caller)}/${keyOf(caller.id, action)}`;
    const ask = async (): Promise<Review> => {
      const outcome = await review(this.upstream, caller, action, patience);
      if (outcome === 'allowed' || outcome === 'denied') this.note(caller, action, outcome === 'allowed');
      this.#reviewing.delete(key);
      return outcome;
    };
    const reviewing = this.#reviewing.get(key) ?? ask();
    this.#reviewing.set(key, reviewing);
    return reviewing;
  }

  #keysOf(id: string): string[] {
    return [...this.decisions].filter(([, { owner }]) => owner === id).map(([key]) => key);
  }

  #forget(keys: readonly string[]): void {
    for (const key of keys) if (this.decisions.delete(key)) this.store.delete(PREFIX + key);
  }
}
