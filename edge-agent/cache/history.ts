// A collection's recent events. Every watcher reads them from here at its own pace, so a slow one holds up nobody
// and costs no memory: it falls off the end, and gets 410.
import { compareVersions } from '../../lib/kube/object.ts';
import type { AppliedChange } from '../../lib/protocol/feed/state.ts';

const USUAL_BYTES = 4 * 1024 * 1024;
// A burst may exceed the usual size for a moment, so that it does not push out watchers that are keeping up.
const BURST_BYTES = 48 * 1024 * 1024;
const BURST_MS = 3000;
const BYTES_PER_EVENT = 512;
// As on the API server, a version stays good for five minutes, or for longer if few events have followed it.
const LIFE_MS = 5 * 60_000;
const AGELESS_EVENTS = 100;

interface Kept {
  readonly change: AppliedChange;
  readonly at: number;
}

function sizeOf({ object, previous }: AppliedChange): number {
  return BYTES_PER_EVENT + object.json.length + (previous?.json.length ?? 0);
}

export class History {
  readonly #kept: Kept[] = [];
  #bytes = 0;

  /** `floor` is the oldest version from which every later event is here. */
  constructor(public floor: string) {}

  add(change: AppliedChange, now: number): void {
    this.#kept.push({ change, at: now });
    this.#bytes += sizeOf(change);
    this.trim(now);
  }

  trim(now: number): void {
    for (let [oldest] = this.#kept; oldest; [oldest] = this.#kept) {
      if (this.#hasRoomFor(now - oldest.at)) break;
      this.#kept.shift();
      this.#bytes -= sizeOf(oldest.change);
      this.floor = oldest.change.object.resourceVersion;
    }
  }

  reaches(version: string): boolean {
    return compareVersions(version, this.floor) >= 0;
  }

  firstAfter(version: string): AppliedChange | undefined {
    return this.#kept[this.#indexAfter(version)]?.change;
  }

  allAfter(version: string): AppliedChange[] {
    return this.#kept.slice(this.#indexAfter(version)).map(({ change }) => change);
  }

  #hasRoomFor(ageMs: number): boolean {
    if (ageMs > LIFE_MS && this.#kept.length > AGELESS_EVENTS) return false;
    return this.#bytes <= (ageMs < BURST_MS ? BURST_BYTES : USUAL_BYTES);
  }

  #indexAfter(version: string): number {
    let [low, high] = [0, this.#kept.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (compareVersions(this.#kept[middle]?.change.object.resourceVersion ?? '', version) > 0) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
