// Watches of a real replica, over real sockets, by clients that do not all keep up.
import { once } from 'node:events';
import { createServer, get, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setImmediate } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Replica } from '../../../../edge-agent/cache/replica.ts';
import { KUBELET } from '../../../../edge-agent/proxy/caller.ts';
import { LONGEST_STALL_MS } from '../../../../edge-agent/proxy/exchange.ts';
import { Ledger } from '../../../../edge-agent/proxy/reads/ledger.ts';
import { parsePlace, parseRead } from '../../../../edge-agent/proxy/reads/read.ts';
import { ReplicaSource } from '../../../../edge-agent/proxy/reads/replica-source.ts';
import { shapeFromObjects } from '../../../../edge-agent/proxy/reads/shape.ts';
import { Sources } from '../../../../edge-agent/proxy/reads/sources.ts';
import { Watch } from '../../../../edge-agent/proxy/reads/watch.ts';
import { SERVICES } from '../../../../lib/kube/resources.ts';
import { ChangeEncoder } from '../../../../lib/protocol/feed/changes.ts';
import { sealEntry } from '../../../../lib/protocol/feed/entry.ts';
import { FeedState } from '../../../../lib/protocol/feed/state.ts';
import { deriveClusterKey } from '../../../../lib/protocol/signatures.ts';
import { timingFor } from '../../../../lib/protocol/timing.ts';
import { Notifier, Scope } from '../../../../lib/runtime/tasks.ts';
import { scratchFolder } from '../../../support/scratch-folder.ts';
import { objectOf } from '../../cache/story.ts';
import { openStore } from '../../cache/test-store.ts';

const KEY = deriveClusterKey('secret', 'uid');
const OBJECT_BYTES = 256 * 1024;
/** Together far more than the kernel holds for a Unix socket, and than a replica keeps of its past. */
const CHANGES = 24;

async function startAgent() {
  const folder = await scratchFolder();
  const store = await openStore(folder);
  const [replica, ledger, lifetime] = [new Replica(store), await Ledger.load(store), new Scope()];
  const cloud = new FeedState([SERVICES]);
  const entryOf = (seq: number, changes?: Buffer) =>
    sealEntry({ seq, time: 0, digest: cloud.digest(), changes, relisted: [] }, KEY);
  const first = new FeedState([SERVICES]);
  for (const state of [cloud, first]) state.setVersion(0, '1');
  replica.replace({ state: first, entry: entryOf(1) });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  void replica.run(lifetime.signal);

  const local = new ReplicaSource(replica, { isFresh: true, ageMs: 0, changed: new Notifier() });
  const sources = new Sources(local, undefined, { reachable: true, changed: new Notifier() }, KUBELET);
  const read = parseRead(parsePlace('/api/v1/services'), new URLSearchParams('watch=true&resourceVersion=1'));
  const lens = { stages: () => [], changed: [] };
  const parts = { read, sources, lens, ledger, shape: shapeFromObjects(SERVICES, 'object'), client: 'client' };
  const answers: ServerResponse[] = [];
  const server = createServer((_, response) => {
    const scope = new Scope(lifetime.signal);
    answers.push(response.on('close', () => scope.abort()));
    const pipeline = { ...parts, exchange: { response, signal: scope.signal }, selects: () => true, used: () => {} };
    new Watch(pipeline, timingFor(50)).run().catch(() => response.destroy());
  });
  const socketPath = join(folder, 'socket');
  await once(server.listen(socketPath), 'listening');
  onTestFinished(async () => {
    lifetime.abort();
    vi.useRealTimers();
    server.close().closeAllConnections();
    await store[Symbol.asyncDispose]();
  });
  return {
    replica,
    /** The client reads nothing until it is made to. */
    async watch(): Promise<{ client: IncomingMessage; answer: ServerResponse }> {
      const [client] = await once(get({ socketPath, agent: false }), 'response');
      return { client: client.on('error', () => {}), answer: answers.at(-1) };
    },
    change(version: number): void {
      const change = { collection: 0, object: objectOf('a', version, 'x'.repeat(OBJECT_BYTES)), deleted: false };
      const encoder = new ChangeEncoder(() => undefined);
      encoder.add(change);
      cloud.apply(change);
      replica.apply(entryOf(version, encoder.finish()));
    },
  };
}

async function* eventsOf(client: IncomingMessage) {
  for await (const line of createInterface(client)) {
    const { type, object } = JSON.parse(line);
    yield type === 'ERROR' ? `error ${object.code}` : object.metadata.resourceVersion;
  }
}

/** One watcher gets each change before the next is made, while another reads nothing. */
async function outrunOne() {
  const agent = await startAgent();
  const stalled = await agent.watch();
  const prompt = eventsOf((await agent.watch()).client);
  let mostHeld = 0;
  for (let version = 2; version < 2 + CHANGES; version++) {
    agent.change(version);
    expect((await prompt.next()).value).toBe(`${version}`);
    mostHeld = Math.max(mostHeld, stalled.answer.writableLength);
  }
  return { agent, stalled, prompt, mostHeld };
}

it('holds one event for a stalled watcher, and lets it delay nobody', async () => {
  const { mostHeld } = await outrunOne();
  expect(mostHeld).toBeGreaterThan(OBJECT_BYTES);
  expect(mostHeld).toBeLessThan(2 * OBJECT_BYTES);
});

it('lets go of a burst once it is over, and gives a watcher that fell behind no gap, but 410', async () => {
  const { agent, stalled } = await outrunOne();
  await vi.advanceTimersByTimeAsync(15_000);
  expect(agent.replica.collection(SERVICES).history.reaches('1')).toBe(true);
  await vi.advanceTimersByTimeAsync(30_000);
  expect(agent.replica.collection(SERVICES).history.allAfter('0').length).toBeLessThan(10);

  const seen: string[] = [];
  for await (const event of eventsOf(stalled.client)) seen.push(event);
  expect(seen.length).toBeLessThan(CHANGES);
  expect(seen).toEqual([...seen.slice(1).map((_, index) => `${index + 2}`), 'error 410']);
});

it('hangs up on a watcher that stays stalled, and not on one that is merely quiet', async () => {
  const { agent, stalled, prompt } = await outrunOne();
  await setImmediate();
  await vi.advanceTimersByTimeAsync(LONGEST_STALL_MS - 1);
  expect(stalled.answer.destroyed).toBe(false);
  await vi.advanceTimersByTimeAsync(1);
  expect(stalled.answer.destroyed).toBe(true);
  agent.change(2 + CHANGES);
  expect((await prompt.next()).value).toBe(`${2 + CHANGES}`);
});
