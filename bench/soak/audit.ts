// Judges all that one client hears from an agent. An answer waits until the history has reached its version.
import { compareVersions, type KubeObject } from '../../lib/kube/object.ts';
import type { WatchEvent } from '../../lib/kube/watch.ts';
import type { Finding, Report } from './findings.ts';
import { apply, type Change, type History, type Objects } from './history.ts';
import { firstDifference, isSame, type Likeness } from './likeness.ts';

export interface Listing {
  readonly type: 'LIST';
  readonly objects: readonly KubeObject[];
  readonly version: string;
  /** The version that it was asked to be no older than. */
  readonly least: string;
}

export type Answer = Listing | WatchEvent;

function versionOf(answer: Answer): string {
  return answer.type === 'LIST' ? answer.version : answer.object.resourceVersion;
}

function nameOf({ type, object }: WatchEvent): string {
  return [type, object.key, 'at', object.resourceVersion].filter(Boolean).join(' ');
}

export class Audit {
  readonly judged = { lists: 0, events: 0, corrections: 0 };
  readonly #waiting: Answer[] = [];
  #held: Objects = new Map();
  /** The client has been told of every change up to here. */
  #cursor = '';

  constructor(
    private readonly client: string,
    private readonly history: History,
    private readonly isLike: Likeness,
    private readonly report: Report,
  ) {}

  /** The oldest change that the client has yet to hear of. */
  get owed(): Change | undefined {
    return this.#waiting.length > 0 ? undefined : this.history.firstAfter(this.#cursor);
  }

  /** How the client's copy differs from the API server's, with no allowance for the site's own endpoints. */
  get difference(): string | undefined {
    const difference = firstDifference(this.#held, this.history.objectsAt(this.history.through), isSame);
    return difference && `${this.client} ${difference}`;
  }

  hear(answer: Answer): void {
    this.#waiting.push(answer);
  }

  judge(): void {
    for (let [next] = this.#waiting; next; [next] = this.#waiting) {
      if (compareVersions(versionOf(next), this.history.through) > 0) return;
      this.#waiting.shift();
      if (next.type === 'LIST') this.#judgeList(next);
      else this.#judgeEvent(next);
    }
  }

  /** Call it once the history has gone past all that was heard. */
  close(): void {
    this.judge();
    const [beyond] = this.#waiting;
    if (beyond) this.#find('invented', `got version ${versionOf(beyond)}, which the API server has not reached`);
  }

  #judgeList({ objects, version, least }: Listing): void {
    this.judged.lists++;
    this.#held = new Map(objects.map((object) => [object.key, object]));
    this.#cursor = version;
    const fault =
      (compareVersions(version, least) < 0 && `is older than the ${least} that was asked for`) ||
      (this.#held.size < objects.length && 'has an object twice') ||
      firstDifference(this.#held, this.history.objectsAt(version), this.isLike);
    if (fault) this.#find('list', `got a list of ${objects.length} at ${version} that ${fault}`);
  }

  #judgeEvent(event: WatchEvent): void {
    const { type, object } = event;
    const order = compareVersions(object.resourceVersion, this.#cursor);
    if (type !== 'BOOKMARK') this.judged.events++;
    if (order > 0) this.#judgeNews(event);
    else if (this.#isCorrection(event)) this.judged.corrections++;
    else if (type !== 'BOOKMARK' || order < 0) this.#find('repeated', `got ${nameOf(event)} after ${this.#cursor}`);
    apply(this.#held, event);
  }

  #judgeNews(event: WatchEvent): void {
    const { type, object } = event;
    const due = this.history.firstAfter(this.#cursor);
    const real = this.history.changeAt(object.resourceVersion);
    if (type !== 'BOOKMARK' && (real?.type !== type || !this.isLike(object, real.object))) {
      this.#find('invented', `got ${nameOf(event)}: ${object.json}`);
    }
    const order = due ? compareVersions(due.object.resourceVersion, object.resourceVersion) : 1;
    const isSkipped = type === 'BOOKMARK' ? order <= 0 : order < 0;
    if (due && isSkipped) this.#find('lost', `got ${nameOf(event)}, and never ${nameOf(due)}`);
    this.#cursor = object.resourceVersion;
  }

  /** When a site's own endpoints change, watchers get the slice again under the version that it has. */
  #isCorrection({ type, object }: WatchEvent): boolean {
    const held = this.#held.get(object.key);
    const real = this.history.changeAt(object.resourceVersion);
    if (type !== 'MODIFIED' || !real || held?.resourceVersion !== object.resourceVersion) return false;
    return !isSame(object, held) && this.isLike(object, real.object);
  }

  #find(wrong: Finding['wrong'], what: string): void {
    this.report({ wrong, detail: `${this.client} ${what}` });
  }
}
