// Sends each read its way. Pool-scope data comes from the replica, and what a filter applies to goes through the
// pipeline. Everything else is passed through and recorded, and comes from that record when the API server is gone.
import { requireSuccess } from '../../../lib/kube/client.ts';
import { isSameResource, qualifiedName, type Resource } from '../../../lib/kube/resources.ts';
import { StatusError } from '../../../lib/kube/status.ts';
import type { Transport } from '../../../lib/net/http.ts';
import type { Timing } from '../../../lib/protocol/timing.ts';
import { monotonicNow, Scope } from '../../../lib/runtime/tasks.ts';
import type { Freshness } from '../../cache/freshness.ts';
import { type Form, onlyNameOf } from '../../cache/holding.ts';
import type { Replica } from '../../cache/replica.ts';
import type { Filters } from '../../filters/filters.ts';
import type { Access } from '../access.ts';
import { clientOf, impersonates } from '../caller.ts';
import type { Exchange } from '../exchange.ts';
import type { FeedWait } from '../feed-wait.ts';
import { forwardOrElse } from '../forward.ts';
import type { Patience, Upstream } from '../upstream.ts';
import type { Answer } from './answers.ts';
import { CacheSource, neverRead } from './cache-source.ts';
import { type Accepted, acceptedForms } from './forms.ts';
import { hasRunItsTime, lapOf } from './laps.ts';
import { clientKey, type Ledger } from './ledger.ts';
import { LongWatches } from './long-watches.ts';
import { answerGet, answerList } from './pipeline.ts';
import { PoolSource } from './pool-source.ts';
import { parsePlace, parseRead, type Read } from './read.ts';
import { type BaseAt, Recorder, type RecorderParts } from './recorder.ts';
import { ReplicaSource } from './replica-source.ts';
import { canSelect, selectorFor } from './selection.ts';
import { type Shape, shapeFromHolding, shapeFromObjects } from './shape.ts';
import type { LocalSource, Source } from './source.ts';
import { Sources } from './sources.ts';
import { UpstreamSource } from './upstream-source.ts';
import { refuseToResume, Watch } from './watch.ts';

export interface ReadsParts extends RecorderParts {
  readonly replica: Replica;
  readonly freshness: Freshness;
  readonly feedWait: FeedWait;
  readonly upstream: Upstream;
  readonly access: Access;
  readonly filters: Filters;
  readonly ledger: Ledger;
  readonly timing: () => Timing;
  /** Resolves once a starting agent has what filters need, or has waited long enough for it. */
  readonly warm: Promise<void>;
  /** Likewise for a fresh replica, which may take longer. */
  readonly settled: Promise<void>;
}

interface Request {
  readonly exchange: Exchange;
  readonly read: Read;
  readonly forms: readonly Accepted[];
  /** In the ledger. */
  readonly client: string;
}

export class Reads {
  /** How often each source has served pool-scope data, and how often the cache has served anything else. */
  readonly counts: Record<Source['name'], number> = { replica: 0, upstream: 0, cache: 0 };
  readonly #longWatches = new LongWatches(() => this.parts.timing());

  constructor(private readonly parts: ReadsParts) {}

  /** Returns false, having done nothing, for any other request. */
  async serve(exchange: Exchange): Promise<boolean> {
    const { method, path, query, caller, request } = exchange;
    const place = method === 'GET' && caller.kind !== 'anonymous' && !impersonates(request.headers) && parsePlace(path);
    if (!place || place.subresource) return false;
    let read: Read;
    try {
      read = parseRead(place, query);
    } catch (error) {
      // The API server's own words are the best, so the agent's are only for when those cannot be had.
      await forwardOrElse(this.parts.upstream.transport(caller), exchange, () => Promise.reject(error));
      return true;
    }
    const forms = acceptedForms(read, request.headers.accept, query);
    const parsed = { exchange, read, forms, client: clientKey(caller.id, clientOf(request.headers), read) };
    const pooled = this.#poolResource(read);
    const filtered = this.parts.filters.resourceFor(exchange, read);
    if (pooled || filtered) await this.parts.warm;
    if (pooled && read.currency.kind !== 'latest') {
      await this.parts.settled;
      await this.parts.feedWait.untilOver(exchange.signal);
    }
    if (pooled && (await this.#fromReplica(parsed, pooled))) return true;
    const shape = filtered && shapeFromObjects(filtered, forms[0]);
    await (shape ? this.#filtered(parsed, filtered, shape) : this.#passedThrough(parsed));
    return true;
  }

  /** Returns false if the replica is not for this read or this caller. */
  async #fromReplica(request: Request, resource: Resource): Promise<boolean> {
    const { replica, freshness, upstream, access, holdings, timing } = this.parts;
    const { exchange, read, forms } = request;
    const { caller } = exchange;
    // A form that only the API server can give is worth asking it for.
    const shape = (upstream.reachable ? forms.slice(0, 1) : forms)
      .map((form) => shapeFromObjects(resource, form))
      .find(Boolean);
    if (!shape || read.requirements.fields.some(({ field }) => !canSelect(resource, 'object', field))) return false;
    const { verb, namespace } = read;
    const action = { verb, resource: read.resource, namespace, name: onlyNameOf(read) };
    const lap = lapOf(read, timing());
    const verdict = await access.check(caller, action, lap);
    if (verdict === 'denied' && !upstream.reachable && !read.fieldSelector) throw forbidden(read);
    if (verdict === 'denied' && verb === 'watch') await this.#throwAnyRefusal(exchange);
    if (verdict !== 'allowed') return false;
    const copy = new ReplicaSource(replica, freshness);
    const baseAt = (version: string): Answer | undefined => {
      const objects = copy.stateAt(read, version)?.filter(selectorFor(read, 'object'));
      return objects && { form: 'object', kind: resource.kind, objects, version };
    };
    const local = new PoolSource(copy, new CacheSource(holdings, caller.id, 'object'));
    const startedAt = monotonicNow();
    await this.#pipe(request, this.#sources(exchange, resource, local, baseAt), shape, 'object');
    if (lap && hasRunItsTime(lap, monotonicNow() - startedAt)) access.noteLap(caller, action);
    return true;
  }

  /**
   * The pipeline answers a watch before it has opened one upstream, which is too late to refuse it. A denied review
   * does not settle the matter, since a right may depend on the selectors, so the request itself is tried.
   */
  async #throwAnyRefusal({ caller, request, signal }: Exchange): Promise<void> {
    using trial = new Scope(signal);
    const call = {
      method: 'GET',
      path: request.url ?? '/',
      headers: { accept: 'application/json' },
      signal: trial.signal,
    };
    const response = await this.parts.upstream
      .transport(caller)(call)
      .catch(() => undefined);
    if (response?.status === 403) await requireSuccess(response);
  }

  #filtered(request: Request, resource: Resource, shape: Shape): Promise<void> {
    const cache = new CacheSource(this.parts.holdings, request.exchange.caller.id, 'object');
    return this.#pipe(request, this.#sources(request.exchange, resource, cache), shape, 'object');
  }

  async #passedThrough(request: Request): Promise<void> {
    const { holdings, upstream, ledger, filters } = this.parts;
    const { exchange, read, forms, client } = request;
    const { caller } = exchange;
    const caches = forms.flatMap((form) =>
      form === 'foreign' ? [] : { form, cache: new CacheSource(holdings, caller.id, form) },
    );
    const patience = caches.some(({ cache }) => cache.has(read)) ? 'impatient' : 'patient';

    const resumesAt =
      read.verb === 'watch' && read.initial === 'none' && 'version' in read.currency && read.currency.version;
    if (resumesAt && !upstream.isInDoubt(caller) && ledger.resume(client, resumesAt, '') === 'lost') {
      return refuseToResume(exchange.response);
    }
    // A filter that is switched on must not miss a watch that is open. Its client starts again, through the pipeline.
    using unfiltered = new Scope(exchange.signal);
    const wasFiltered = filters.resourceFor(exchange, read);
    filters.changed.subscribe(
      () => !wasFiltered && filters.resourceFor(exchange, read) && unfiltered.abort(),
      unfiltered.signal,
    );

    const send = this.#longWatches.transport(caller, upstream.transport(caller, patience));
    const recorded = new Recorder(this.parts, caller, send).transport;
    const noting: Transport = async (call) => {
      const response = await recorded(call);
      if (response.status === 200 && read.verb !== 'get' && !resumesAt && !read.continued) ledger.notePlain(client);
      this.#count('upstream', request);
      return response;
    };
    await forwardOrElse(noting, { ...exchange, signal: unfiltered.signal }, async () => {
      for (const { form, cache } of caches) {
        const found = await cache.lookUp(read);
        if (found)
          return this.#pipe(
            request,
            new Sources(cache, undefined, upstream, caller),
            shapeFromHolding(found.meta, form),
            form,
          );
      }
      throw neverRead(read);
    });
  }

  #pipe(request: Request, sources: Sources, shape: Shape, form: Form): Promise<void> {
    const { exchange, read, client } = request;
    const { filters, ledger, timing } = this.parts;
    const used = ({ name }: Source): void => this.#count(name, request);
    const lens = filters.lensFor(exchange, read, form);
    const pipeline = { exchange, read, client, sources, shape, lens, ledger, used, selects: selectorFor(read, form) };
    if (read.verb === 'watch') return new Watch(pipeline, timing()).run();
    return read.verb === 'get' ? answerGet(pipeline) : answerList(pipeline);
  }

  #poolResource(read: Read): Resource | undefined {
    return this.parts.replica.resources.find((resource) => isSameResource(resource, read.resource));
  }

  #count(source: Source['name'], { exchange, read }: Request): void {
    exchange.servedFrom?.(source);
    if (source === 'cache' || this.#poolResource(read)) this.counts[source]++;
  }

  /** The local source, and the API server with its answers recorded. */
  #sources({ caller, request }: Exchange, resource: Resource, local: LocalSource, baseAt?: BaseAt): Sources {
    const { upstream, feedWait } = this.parts;
    // The API server's audit log and flow control should see the client, not the agent.
    const userAgent = request.headers['user-agent'] && { 'user-agent': request.headers['user-agent'] };
    const remote = (patience: Patience): Source => {
      const send = upstream.transport(caller, patience);
      const asClient: Transport = (call) => send({ ...call, headers: { ...call.headers, ...userAgent } });
      return new UpstreamSource(new Recorder(this.parts, caller, asClient, baseAt).transport, resource);
    };
    return new Sources(local, remote, upstream, caller, local instanceof PoolSource ? feedWait : undefined);
  }
}

function forbidden({ resource, verb }: Read): StatusError {
  const details = { group: resource.group || undefined, kind: resource.plural };
  const message = `${qualifiedName(resource)} is forbidden: the API server did not let this caller ${verb} it`;
  return new StatusError(403, 'Forbidden', message, details);
}
