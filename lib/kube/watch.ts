// Streamed lists and watches of raw objects.
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { z } from 'zod';
import type { HttpResponse, Transport } from '../net/http.ts';
import { Scope } from '../runtime/tasks.ts';
import { type Query, requireSuccess, withQuery } from './client.ts';
import { type KubeObject, MAX_OBJECT_BYTES, readObject, typePrefix } from './object.ts';
import { memberValue, splitObjects } from './raw-json.ts';
import { collectionPath, type Resource } from './resources.ts';
import { StatusError } from './status.ts';

export interface WatchEvent {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: KubeObject;
}

const listMetaSchema = z.object({
  resourceVersion: z.string(),
  continue: z.string().optional(),
  remainingItemCount: z.number().optional(),
});
export type ListMeta = z.infer<typeof listMetaSchema>;

/** A list's items, and then its metadata, which for custom resources arrives last. */
export type ObjectList = AsyncGenerator<KubeObject, ListMeta>;

export interface Collection {
  readonly resource: Resource;
  readonly namespace?: string;
  readonly query?: Query;
}

const eventTypeSchema = z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']);

function decodedBody({ headers, body }: HttpResponse): Readable {
  // A failure destroys the last stream too, so it reaches whoever reads that.
  return headers['content-encoding'] === 'gzip' ? pipeline(body, createGunzip(), () => {}) : body;
}

/** Reads a watch's body. An ERROR event is thrown as its `StatusError`. */
export async function* readWatchEvents(body: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<WatchEvent> {
  for await (const event of splitObjects(body, { depth: 1, maxBytes: MAX_OBJECT_BYTES, keepRest: false })) {
    const type = eventTypeSchema.parse(JSON.parse(memberValue(event, 'type')?.toString() ?? 'null'));
    const json = memberValue(event, 'object') ?? Buffer.alloc(0);
    if (type === 'ERROR') throw StatusError.fromBody(500, json);
    yield { type, object: readObject(json) };
  }
}

/** Requests one page of a list. */
export async function* listObjects(transport: Transport, collection: Collection, signal: AbortSignal): ObjectList {
  const { resource, namespace, query } = collection;
  using scope = new Scope(signal);
  const response = await transport({
    method: 'GET',
    path: withQuery(collectionPath(resource, namespace), query),
    headers: { accept: 'application/json', 'accept-encoding': 'gzip' },
    signal: scope.signal,
  });
  const { body } = await requireSuccess({ ...response, body: decodedBody(response) });
  const items = splitObjects(body, { depth: 3, maxBytes: MAX_OBJECT_BYTES, keepRest: true });
  const prefix = Buffer.from(typePrefix(resource));
  for (;;) {
    const { done, value } = await items.next();
    if (done) return z.object({ metadata: listMetaSchema }).parse(JSON.parse(value)).metadata;
    const typed = value.toString('latin1', 0, 11) !== '{"metadata"' && memberValue(value, 'kind');
    yield readObject(typed ? value : Buffer.concat([prefix, value.subarray(1)]));
  }
}

/** Visits a list's items and returns its metadata. */
export async function drainList(list: ObjectList, visit: (object: KubeObject) => unknown): Promise<ListMeta> {
  for (;;) {
    const { done, value } = await list.next();
    if (done) return value;
    await visit(value);
  }
}

/**
 * Watches for a few seconds. The API server ends the stream itself, so when this returns, every change up to then
 * has been yielded. If the stream is not ended on time this throws: a dead connection never looks like a quiet one.
 */
export async function* watchWindow(
  transport: Transport,
  { resource, namespace, query }: Collection,
  window: { readonly after: string; readonly ms: number; readonly slackMs: number },
  signal: AbortSignal,
): AsyncGenerator<WatchEvent> {
  const timeoutSeconds = Math.max(1, Math.round(window.ms / 1000));
  const watch = { watch: true, allowWatchBookmarks: true, resourceVersion: window.after, timeoutSeconds };
  using scope = new Scope(signal, timeoutSeconds * 1000 + window.slackMs);
  try {
    const response = await transport({
      method: 'GET',
      path: withQuery(collectionPath(resource, namespace), { ...query, ...watch }),
      headers: { accept: 'application/json' },
      signal: scope.signal,
    });
    yield* readWatchEvents((await requireSuccess(response)).body);
    scope.signal.throwIfAborted();
  } catch (error) {
    throw scope.signal.aborted ? scope.signal.reason : error;
  }
}
