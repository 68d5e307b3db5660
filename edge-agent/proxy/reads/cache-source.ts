// Reads from what the API server told this caller before.
import { compareVersions, type KubeObject, objectKey, readObject } from '../../../lib/kube/object.ts';
import { qualifiedName } from '../../../lib/kube/resources.ts';
import { matchesFields } from '../../../lib/kube/selectors.ts';
import { StatusError, unavailable } from '../../../lib/kube/status.ts';
import type { ObjectList } from '../../../lib/kube/watch.ts';
import { sleep } from '../../../lib/runtime/tasks.ts';
import { covers, type Form, type Holding, holdingId, requirementsOf } from '../../cache/holding.ts';
import type { Held, Holdings } from '../../cache/holdings.ts';
import type { Rows } from '../../cache/shelves.ts';
import { continueToken, type Read } from './read.ts';
import { canSelect } from './selection.ts';
import { inKeyOrder, type LocalSource, notFound, type SourceEvent, tooOld, versionObstacle } from './source.ts';

export interface Found {
  readonly meta: Holding;
  readonly rows: Rows;
}

/**
 * A booting kubelet asks for its pods one by one, and each is in the same list. So what has been read from the disk
 * and parsed is shared, until the holding changes or the memory is collected.
 */
const readings = new WeakMap<Holding, WeakRef<Promise<Found | undefined>>>();
const parsed = new WeakMap<Buffer, KubeObject>();

function readShared(holdings: Holdings, { id, meta }: Held): Promise<Found | undefined> {
  const reading = readings.get(meta)?.deref() ?? holdings.read(id);
  readings.set(meta, new WeakRef(reading));
  return reading;
}

function objectOf(row: Buffer): KubeObject {
  const object = parsed.get(row) ?? readObject(row);
  parsed.set(row, object);
  return object;
}

export function neverRead({ verb, resource, namespace, name }: Read): StatusError {
  const what = `${qualifiedName(resource)}${name ? ` "${name}"` : ''}${namespace ? ` in namespace "${namespace}"` : ''}`;
  return unavailable(
    `this node cannot reach the API server, and cannot ${verb} ${what} from its cache: ` +
      'this caller never read that, or all of that, in this form while the node was online',
  );
}

export class CacheSource implements LocalSource {
  readonly name = 'cache';
  readonly changed = [];
  #last: Found | undefined;

  constructor(
    private readonly holdings: Holdings,
    private readonly owner: string,
    private readonly form: Form,
  ) {}

  get ageMs(): number {
    return Date.now() - (this.#last?.meta.confirmedAt ?? 0);
  }

  isCurrent(): boolean {
    return false;
  }

  has(read: Read): boolean {
    return this.#candidates(read).length > 0;
  }

  /** The latest word on the read. Throws if that was a refusal. */
  async lookUp(read: Read): Promise<Found | undefined> {
    for (const { id, meta } of this.#candidates(read)) {
      if (meta.refusal) throw StatusError.fromBody(meta.refusal.code, Buffer.from(meta.refusal.json));
      const found = this.#last?.meta === meta ? this.#last : await readShared(this.holdings, { id, meta });
      // A list by label cannot say that an object does not exist, but can say what one is.
      if (!found || (read.name && !this.#covers(meta, read) && !found.rows.has(objectKey(read.namespace, read.name))))
        continue;
      this.#last = found;
      return found;
    }
    return undefined;
  }

  async get(read: Read): Promise<KubeObject> {
    const row = (await this.#require(read)).rows.get(objectKey(read.namespace, read.name ?? ''));
    if (!row) throw notFound(read);
    return objectOf(row);
  }

  async *list(read: Read): ObjectList {
    const { meta, rows } = await this.#require(read);
    const obstacle = versionObstacle(read, meta);
    if (obstacle) throw obstacle;
    const resourceVersion = read.currency.kind === 'exactly' ? read.currency.version : meta.version;
    const objects = inKeyOrder([...rows.values()].map(objectOf), read);
    const last = objects.at(-1);
    if (meta.partial && !last) throw neverRead(read);
    yield* objects;
    if (!meta.partial || !last) return { resourceVersion };
    return {
      resourceVersion,
      continue: continueToken(read, resourceVersion, last.key),
      remainingItemCount: meta.partial.remaining,
    };
  }

  /** It keeps no earlier states, so it has none for a watcher that is behind it. */
  async objectsAt(read: Read, version: string): Promise<Iterable<KubeObject>> {
    const { meta, rows } = await this.#require(read);
    if (compareVersions(version, meta.floor) < 0) throw tooOld(version, meta.floor);
    return [...rows.values()].map(objectOf);
  }

  // biome-ignore lint/correctness/useYield: nothing changes in the cache while it is what serves
  async *changes(read: Read, after: string, signal: AbortSignal): AsyncGenerator<SourceEvent> {
    const { floor } = (await this.#require(read)).meta;
    if (compareVersions(after, floor) < 0) throw tooOld(after, floor);
    await sleep(Number.POSITIVE_INFINITY, signal);
  }

  async #require(read: Read): Promise<Found> {
    const found = await this.lookUp(read);
    if (!found) throw neverRead(read);
    return found;
  }

  /** The holdings that may have something to say, the best first. */
  #candidates(read: Read): Held[] {
    const refusalId = holdingId(this.owner, read, 'refusal');
    const partialId = read.limit > 0 && holdingId(this.owner, read, `partial ${this.form}`);
    const held = this.holdings.find(this.owner, read.resource).filter(({ id, meta }) => {
      if (meta.refusal || meta.partial) return id === refusalId || id === partialId;
      if (meta.form !== this.form && !(this.form === 'metadata' && meta.form === 'object')) return false;
      return this.#covers(meta, read) || this.#mayHold(meta, read);
    });
    // That a caller may list does not undo that it may not get. And a whole list serves more than its first pages.
    const rank = ({ meta }: Held): number => (meta.refusal?.code === 403 ? 0 : meta.partial && !read.continued ? 2 : 1);
    return held.sort((a, b) => rank(a) - rank(b));
  }

  #covers({ question }: Holding, read: Read): boolean {
    return covers(question, read, (field) => canSelect(read.resource, this.form, field));
  }

  #mayHold({ question }: Holding, { name, namespace }: Read): boolean {
    if (!name || question.name || (question.namespace && question.namespace !== namespace)) return false;
    return matchesFields(
      requirementsOf(question).fields.filter(({ field }) => field === 'metadata.name'),
      () => name,
    );
  }
}
