// What the API server has said of one collection, which is the truth that the agents' answers are held against.
import { compareVersions, type KubeObject, withoutManagedFields } from '../../lib/kube/object.ts';
import type { WatchEvent } from '../../lib/kube/watch.ts';

export interface Change extends WatchEvent {
  /** When it arrived. */
  readonly at: number;
}

export type Objects = Map<string, KubeObject>;

export function apply(objects: Objects, { type, object }: WatchEvent): void {
  if (type === 'DELETED') objects.delete(object.key);
  else if (type !== 'BOOKMARK') objects.set(object.key, object);
}

/** It must begin while the collection is empty. */
export class History {
  readonly #changes: Change[] = [];

  /** `through` is the version up to which no change is missing. */
  constructor(public through: string) {}

  get length(): number {
    return this.#changes.length;
  }

  add({ type, object }: WatchEvent, at: number): void {
    this.completeThrough(object.resourceVersion);
    if (type === 'BOOKMARK') return;
    this.#changes.push({ type, object: { ...object, json: withoutManagedFields(object.json) }, at });
  }

  completeThrough(version: string): void {
    if (compareVersions(version, this.through) > 0) this.through = version;
  }

  changeAt(version: string): Change | undefined {
    const change = this.#changes[this.#countThrough(version) - 1];
    return change?.object.resourceVersion === version ? change : undefined;
  }

  firstAfter(version: string): Change | undefined {
    return this.#changes[this.#countThrough(version)];
  }

  objectsAt(version: string): Objects {
    const objects: Objects = new Map();
    for (const change of this.#changes.slice(0, this.#countThrough(version))) apply(objects, change);
    return objects;
  }

  #countThrough(version: string): number {
    return this.#changes.findLastIndex(({ object }) => compareVersions(object.resourceVersion, version) <= 0) + 1;
  }
}
