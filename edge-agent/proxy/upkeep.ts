// Keeps what the agent remembers honest and small. On each reconnection and once an hour it asks the API server
// whether every remembered right still stands, and it lets go of what nobody has come back for.
import { CONFIG_MAPS, isSameResource, PODS, type ResourceName } from '../../lib/kube/resources.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { Scope, sleep } from '../../lib/runtime/tasks.ts';
import { type Holding, onlyNameOf } from '../cache/holding.ts';
import type { Held, Holdings } from '../cache/holdings.ts';
import type { Hours } from '../cache/hours.ts';
import type { Access } from './access.ts';
import { type Caller, KUBELET_ID } from './caller.ts';
import type { Callers } from './callers.ts';
import { type PodTokens, principalOf } from './pod-tokens.ts';
import { parsePlace } from './reads/read.ts';
import { type Action, review } from './review.ts';
import type { Upstream } from './upstream.ts';

export interface UpkeepParts {
  readonly upstream: Upstream;
  readonly holdings: Holdings;
  readonly access: Access;
  readonly callers: Callers;
  readonly tokens: PodTokens;
  readonly hours: Hours;
  readonly timing: () => Timing;
}

const HOUR_MS = 60 * 60_000;
/** kubelet renews a token at least daily. */
const UNUSED_HOURS = 72;
/** A client may read something once at its start, and run for months. */
const STRANGER_HOURS = 90 * 24;

const SECRETS = { ...CONFIG_MAPS, plural: 'secrets' };

/** Undefined for what takes no right to hold: a refusal, or discovery. */
function actionOf({ question, form, refusal }: Holding): Action | undefined {
  if (refusal) return undefined;
  if (form !== 'document') return { ...question, name: onlyNameOf(question) };
  // A document is named by its path.
  const place = parsePlace(question.resource.plural);
  return place && { ...place, verb: 'get' };
}

/** kubelet needs these only for a pod. Anything else it may have read just once. */
function isOfPods({ owner, question }: Holding): boolean {
  return (
    owner === KUBELET_ID && [PODS, CONFIG_MAPS, SECRETS].some((resource) => isSameResource(resource, question.resource))
  );
}

export class Upkeep {
  constructor(private readonly parts: UpkeepParts) {
    parts.callers.on('forgotten', (id) => void this.#forgetCallers((owner) => owner !== id));
  }

  /** Drops those of the holdings that the caller may no longer read. */
  async recheck(held: readonly Held[], callers?: readonly Caller[]): Promise<void> {
    for (const { id, meta } of held) {
      const action = actionOf(meta);
      const asked = action && (await this.#ask(callers ?? this.parts.callers.standingFor(meta.owner), action));
      if (asked?.allowed === false) await this.parts.holdings.forget([id]);
    }
  }

  /** Drops those of the caller's rights to a resource that no longer stand. One binding often gives them all. */
  async recheckRights(caller: Caller, resource: ResourceName): Promise<void> {
    const { access } = this.parts;
    for (const { owner, action } of access.grants) {
      const asked =
        owner === caller.id && isSameResource(action.resource, resource) && (await this.#ask([caller], action));
      if (asked && !asked.allowed) access.note(caller, action, false);
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    const { upstream, holdings, timing } = this.parts;
    await holdings.removeStrays();
    while ((await upstream.changed.until(() => upstream.isConnected, signal)) && !signal.aborted) {
      // Heartbeats go first.
      await sleep(timing().ping, signal);
      await this.#recheckAll(() => true, signal);
      await this.#stayOnline(signal);
    }
  }

  async #stayOnline(signal: AbortSignal): Promise<void> {
    const { upstream, hours, tokens, callers, holdings } = this.parts;
    using online = new Scope(signal);
    upstream.changed.subscribe(() => upstream.reachable || online.abort(), online.signal);
    while (upstream.reachable) {
      await sleep(HOUR_MS, online.signal);
      if (online.signal.aborted) return;
      // What the API server has confirmed within the hour, it has allowed within the hour.
      await this.#recheckAll(({ hour }) => hour < hours.now(), signal);
      hours.advance();
      tokens.collect(hours.now() - UNUSED_HOURS);
      callers.collect(hours.now() - STRANGER_HOURS);
      await this.#forgetCallers((id) => callers.knows({ id }));
      const isInUse = await (await import('../cache/in-use.ts')).namedByPods(holdings);
      const stale = holdings
        .find()
        .filter(
          ({ meta }) => (isOfPods(meta) || meta.refusal) && meta.hour < hours.now() - UNUSED_HOURS && !isInUse(meta),
        );
      await holdings.forget(stale.map(({ id }) => id));
    }
  }

  /** kubelet's rights follow its pods, and lag when an API server restarts, so only a real refusal takes one away. */
  async #recheckAll(isDue: (holding: Holding) => boolean, signal: AbortSignal): Promise<void> {
    const { holdings, access, callers, tokens } = this.parts;
    // An account's pods share what they have read, so one that lives must not vouch for one that has gone.
    const readers = new Set([...holdings.find().map(({ meta }) => meta), ...access.grants].map(({ owner }) => owner));
    for (const request of tokens.identities)
      if (readers.has(principalOf(request))) await tokens.recheck(request, signal);
    await this.recheck(holdings.find().filter(({ meta }) => meta.owner !== KUBELET_ID && isDue(meta)));
    for (const { owner, action } of access.grants) {
      const asked = owner === KUBELET_ID ? undefined : await this.#ask(callers.standingFor(owner), action);
      if (asked?.allowed === false) access.note(asked.caller, action, false);
    }
  }

  /** Asks as the first of the callers that the API server still accepts. */
  async #ask(callers: readonly Caller[], action: Action): Promise<{ caller: Caller; allowed: boolean } | undefined> {
    for (const caller of callers) {
      const outcome = await review(this.parts.upstream, caller, action, 'patient');
      if (outcome === 'unanswered') break;
      if (outcome !== 'stranger') return { caller, allowed: outcome === 'allowed' };
    }
    return undefined;
  }

  async #forgetCallers(isWanted: (owner: string) => boolean): Promise<void> {
    const { holdings, access } = this.parts;
    access.keepOnly(isWanted);
    await holdings.forget(holdings.find().flatMap(({ id, meta }) => (isWanted(meta.owner) ? [] : id)));
  }
}
