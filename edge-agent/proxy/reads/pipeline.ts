// The one path of every read that the agent answers or alters: a source, then the stages that apply to the caller,
// then its selectors, then the shape that it asked for.
import type { ServerResponse } from 'node:http';
import type { KubeObject } from '../../../lib/kube/object.ts';
import { hasStatus } from '../../../lib/kube/status.ts';
import { drainList, type ListMeta, type ObjectList } from '../../../lib/kube/watch.ts';
import type { Lens } from '../../filters/stage.ts';
import { type Exchange, writePieces } from '../exchange.ts';
import type { Ledger } from './ledger.ts';
import { age } from './printers.ts';
import type { Read } from './read.ts';
import { listEnd, type Shape } from './shape.ts';
import { notFound, type Source } from './source.ts';
import type { Sources } from './sources.ts';
import { View } from './view.ts';

/** A list is written this much at a time, since each write that fills the socket's buffer costs a wait. */
const LIST_BATCH_BYTES = 128 * 1024;

export interface Pipeline {
  readonly exchange: Exchange;
  readonly read: Read;
  readonly sources: Sources;
  readonly lens: Lens;
  readonly selects: (object: KubeObject) => boolean;
  readonly shape: Shape;
  readonly ledger: Ledger;
  /** In the ledger. */
  readonly client: string;
  /** Told of each use of a source. */
  readonly used: (source: Source) => void;
}

/** kubectl shows the warning, and client-go logs it. */
export function markCached(response: ServerResponse, ageMs: number): void {
  const howOld =
    ageMs < 0
      ? "of unknown age, since this node's clock went back"
      : `up to ${age(new Date(0).toISOString(), ageMs)} old`;
  response.setHeader('warning', `299 - "the API server is out of reach; this answer is cached, and ${howOld}"`);
  if (ageMs >= 0) response.setHeader('age', Math.floor(ageMs / 1000));
}

export function setSourceHeaders({ exchange: { response }, sources: { local }, read }: Pipeline, source: Source): void {
  response.setHeader('content-type', 'application/json').setHeader('rockpool-source', source.name);
  if (source === local && !local.isCurrent(read)) markCached(response, local.ageMs);
}

function open<T>(pipeline: Pipeline, start: (source: Source) => Promise<T>): Promise<T> {
  return pipeline.sources.open(pipeline.read, async (source) => {
    const opened = await start(source).catch((error: unknown) => {
      // That an object does not exist is an answer too, and may be as old as any other.
      if (hasStatus(error, 404)) setSourceHeaders(pipeline, source);
      throw error;
    });
    setSourceHeaders(pipeline, source);
    pipeline.used(source);
    return opened;
  });
}

/** Waits for the first item, so that a source's refusal comes before any of the answer has been sent. */
export function openList(pipeline: Pipeline, view: View, signal: AbortSignal): Promise<ObjectList> {
  return open(pipeline, async (source) => {
    const page = view.page(source.list(pipeline.read, signal), pipeline.read);
    return resumed(await page.next(), page);
  });
}

async function* resumed(first: IteratorResult<KubeObject, ListMeta>, rest: ObjectList): ObjectList {
  if (first.done) return first.value;
  yield first.value;
  return yield* rest;
}

export async function answerGet(pipeline: Pipeline): Promise<void> {
  const { exchange, read, lens, selects, shape } = pipeline;
  const stored = await open(pipeline, (source) => source.get(read, exchange.signal));
  const object = new View(lens.stages(), selects).see(stored);
  if (!object) throw notFound(read);
  await writePieces(exchange.response, [...shape.single(object), '\n'], exchange.signal);
  exchange.response.end();
}

export async function answerList(pipeline: Pipeline): Promise<void> {
  const { exchange, read, lens, selects, shape, ledger, client } = pipeline;
  const { response, signal } = exchange;
  const view = new View(lens.stages(), selects);
  const list = await openList(pipeline, view, signal);
  await writePieces(response, [shape.listStart], signal);
  const batch: (string | Buffer)[] = [];
  let [separator, batchBytes] = ['', 0];
  const flush = (): Promise<void> => {
    batchBytes = 0;
    return writePieces(response, batch.splice(0), signal);
  };
  const meta = await drainList(list, async (object) => {
    batch.push(separator, ...shape.item(object));
    separator = ',';
    batchBytes += object.json.length;
    if (batchBytes >= LIST_BATCH_BYTES) await flush();
  });
  await flush();
  if (view.hasAltered) await ledger.noteAltered(client);
  else if (!read.continued) ledger.notePlain(client);
  ledger.noteEnd(client, meta.resourceVersion, view.signature);
  response.end(listEnd(meta));
}
