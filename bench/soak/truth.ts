// Reads the API server itself, with no agent or uplink in between.
import type { KubeClient } from '../../lib/kube/client.ts';
import { type Collection, drainList, listObjects, type WatchEvent, watchWindow } from '../../lib/kube/watch.ts';
import { History, type Objects } from './history.ts';
import { firstDifference, isSame } from './likeness.ts';

const WINDOW = { ms: 60_000, slackMs: 60_000 };

/** It fails rather than miss an event. */
export async function* watchFrom(
  admin: KubeClient,
  collection: Collection,
  version: string,
  signal: AbortSignal,
): AsyncGenerator<WatchEvent> {
  for (let after = version; ; ) {
    for await (const event of watchWindow(admin.transport, collection, { ...WINDOW, after }, signal)) {
      after = event.object.resourceVersion;
      yield event;
    }
  }
}

async function latest(admin: KubeClient, collection: Collection, signal: AbortSignal) {
  const objects: Objects = new Map();
  const list = listObjects(admin.transport, collection, signal);
  const { resourceVersion } = await drainList(list, (object) => objects.set(object.key, object));
  return { objects, version: resourceVersion };
}

export class Truth {
  private constructor(
    private readonly admin: KubeClient,
    readonly collection: Collection,
    readonly history: History,
  ) {}

  /** The collection's namespace must not exist yet. */
  static async begin(admin: KubeClient, collection: Collection, signal: AbortSignal): Promise<Truth> {
    return new Truth(admin, collection, new History((await latest(admin, collection, signal)).version));
  }

  async run(signal: AbortSignal): Promise<void> {
    const { admin, collection, history } = this;
    for await (const event of watchFrom(admin, collection, history.through, signal)) history.add(event, Date.now());
  }

  /** Throws unless the history ends where the API server is now. If it does, it is complete up to that version. */
  async requireCurrent(signal: AbortSignal): Promise<void> {
    const { objects, version } = await latest(this.admin, this.collection, signal);
    const difference = firstDifference(this.history.objectsAt(version), objects, isSame);
    if (difference) throw new Error(`the history ${difference}`);
    this.history.completeThrough(version);
  }
}
