// Every caller's holdings, within a limit of size. Nothing is shared between callers, so none can read another's.
import { EventEmitter } from 'node:events';
import { compareVersions } from '../../lib/kube/object.ts';
import { isSameResource, qualifiedName, type ResourceName } from '../../lib/kube/resources.ts';
import type { WatchEvent } from '../../lib/kube/watch.ts';
import { KUBELET_ID } from '../proxy/caller.ts';
import { FORMS, type Form, type Holding, holdingId, holdingSchema, type Question } from './holding.ts';
import { type Restock, type Rows, Shelves } from './shelves.ts';
import type { Store, Urgency } from './store.ts';

export interface Held {
  readonly id: string;
  readonly meta: Holding;
}

/** What an answer says about itself. */
export type Facts = Pick<Holding, 'owner' | 'question' | 'form'> &
  Partial<Omit<Holding, 'floor' | 'confirmedAt' | 'order' | 'hour'>>;

/** These change every few seconds, and an old copy does as well as a new one. */
const VOLATILE = new Set(['leases.coordination.k8s.io', 'events', 'events.events.k8s.io']);

function urgencyOf({ group, plural }: ResourceName): Urgency {
  return VOLATILE.has(qualifiedName({ group, plural })) || group.endsWith('metrics.k8s.io') ? 'lazy' : 'now';
}

/** Emits `changed` when rows of one caller's resource may have changed. */
export class Holdings extends EventEmitter<{ changed: [owner: string, resource: ResourceName] }> {
  #order: number;

  private constructor(
    private readonly shelves: Shelves<Holding>,
    private readonly store: Store,
    private readonly limitBytes: number,
    private readonly hour: () => number,
  ) {
    super();
    this.#order = shelves.all.reduce((highest, { meta }) => Math.max(highest, meta.order), 0);
  }

  static async load(store: Store, limitBytes: number, hour: () => number): Promise<Holdings> {
    return new Holdings(await Shelves.load(store, holdingSchema), store, limitBytes, hour);
  }

  /** One answer may take a quarter of the cache. */
  get largestAnswerBytes(): number {
    return Math.min(this.limitBytes / 4, 64 * 1024 * 1024);
  }

  get bytes(): number {
    return this.shelves.all.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** While this is false, whatever would be kept is forgotten instead. */
  get canKeep(): boolean {
    return this.store.isWritable;
  }

  /** The most recently confirmed first. */
  find(owner?: string, resource?: ResourceName): Held[] {
    return this.shelves.all
      .filter(
        ({ meta }) =>
          (!owner || meta.owner === owner) && (!resource || isSameResource(meta.question.resource, resource)),
      )
      .sort((a, b) => b.meta.order - a.meta.order);
  }

  meta(id: string): Holding | undefined {
    return this.shelves.meta(id);
  }

  read(id: string): Promise<{ readonly meta: Holding; readonly rows: Rows } | undefined> {
    return this.shelves.read(id);
  }

  /** Keeps a whole answer, unless `supersedes` turns down what is held. */
  async keep(id: string, facts: Facts, rows: Rows, supersedes: (held: Holding) => boolean = () => true): Promise<void> {
    // A long list's first pages are mostly replaced by the whole of it within moments.
    const urgency = facts.partial && rows.size >= 100 ? 'lazy' : urgencyOf(facts.question.resource);
    const { kind = '', version = '' } = facts;
    await this.#restock(id, facts, (held) =>
      held && !supersedes(held)
        ? undefined
        : { meta: { ...facts, kind, version, floor: version, ...this.#confirmation() }, rows, whole: true, urgency },
    );
  }

  /**
   * Applies a watch's event. `after` is where the watch was before it, so a holding that has not come that far has
   * missed something and is left as it is.
   */
  async follow(
    owner: string,
    question: Question,
    form: Form,
    after: string,
    { type, object }: WatchEvent,
  ): Promise<void> {
    await this.#restock(
      holdingId(owner, question, form),
      type === 'BOOKMARK' ? undefined : { owner, question },
      (held) => {
        if (!held || compareVersions(after, held.version) > 0) return undefined;
        const isNew = compareVersions(object.resourceVersion, held.version) > 0;
        const version = isNew ? object.resourceVersion : held.version;
        const isChange = isNew && type !== 'BOOKMARK';
        return {
          meta: { ...held, version, floor: isChange ? version : held.floor, ...this.#confirmation() },
          rows: new Map(isChange ? [[object.key, type === 'DELETED' ? undefined : object.json]] : []),
          whole: false,
          urgency: urgencyOf(question.resource),
        };
      },
    );
  }

  async forget(ids: readonly string[]): Promise<void> {
    await Promise.all(ids.map((id) => this.shelves.remove(id)));
  }

  flushed(): Promise<void> {
    return this.store.flushed();
  }

  removeStrays(): Promise<void> {
    return this.shelves.removeStrays();
  }

  async #restock(
    id: string,
    changing: Pick<Holding, 'owner' | 'question'> | undefined,
    decide: (held: Holding | undefined) => Restock<Holding> | undefined,
  ): Promise<void> {
    if (!this.canKeep) return changing && this.forget([id]);
    const before = this.meta(id);
    const removed = await this.shelves.restock(id, decide);
    if (!changing) return;
    const { owner, question } = changing;
    // One object at one version is the same object, and those who listen would only read it from the disk again.
    if (question.verb === 'get' && before?.version && before.version === this.meta(id)?.version) return;
    // An object that has left a list may be gone altogether, so an earlier get of it is no longer to be believed.
    const gets = removed.flatMap((key) => {
      const [name, namespace] = key.split('/').reverse();
      return FORMS.map((form) => holdingId(owner, { verb: 'get', resource: question.resource, namespace, name }, form));
    });
    await this.forget([...gets.filter((get) => get !== id), ...this.#overflow()]);
    this.emit('changed', owner, question.resource);
  }

  /** What to drop to stay within the limit: the least recently confirmed, and kubelet's only after all others'. */
  #overflow(): string[] {
    let excess = this.bytes - this.limitBytes;
    if (excess <= 0) return [];
    const rank = ({ owner }: Holding): number => Number(owner === KUBELET_ID);
    const dropped: string[] = [];
    for (const { id, bytes } of this.shelves.all.sort(
      (a, b) => rank(a.meta) - rank(b.meta) || a.meta.order - b.meta.order,
    )) {
      if (excess <= 0) break;
      dropped.push(id);
      excess -= bytes;
    }
    return dropped;
  }

  #confirmation(): Pick<Holding, 'confirmedAt' | 'order' | 'hour'> {
    return { confirmedAt: Date.now(), order: ++this.#order, hour: this.hour() };
  }
}
