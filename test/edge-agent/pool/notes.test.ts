import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Author } from '../../../edge-agent/pool/notes/author.ts';
import { type CourierParts, keepDelivering } from '../../../edge-agent/pool/notes/courier.ts';
import { Notes } from '../../../edge-agent/pool/notes/notes.ts';
import { Postbag } from '../../../edge-agent/pool/notes/postbag.ts';
import { unpackBatch } from '../../../lib/protocol/notes/messages.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';

const timing = timingFor(50);

describe("a node's note", () => {
  it('changes only when a section does', () => {
    const notes = new Notes(createLogger('silent'));
    notes.set('versions', { agent: '1.0.0' });
    const first = notes.own;
    notes.set('versions', { agent: '1.0.0' });
    expect(notes.own).toBe(first);
    notes.set('versions', { agent: 'x'.repeat(2000) });
    expect(notes.own).toEqual({});
  });

  it('is signed again after the first tick, which an earlier process may have used, and then only when it changes', () => {
    const [author, note] = [new Author(), {}];
    const signed = [0, 100, 100, 200, 300].map((tick) => {
      if (tick > 0) author.hear(tick);
      return author.stamp(note).isNew;
    });
    expect(signed).toEqual([true, true, false, true, false]);
    expect([author.stamp({}).stamp, author.stamp({}).stamp]).toEqual([
      { tick: 300, count: 0 },
      { tick: 300, count: 1 },
    ]);
  });
});

describe('the courier', () => {
  function start(speaksFor: CourierParts['speaksFor'] = () => true) {
    vi.useFakeTimers();
    const scope = new Scope();
    onTestFinished(() => {
      scope.abort();
      vi.useRealTimers();
    });
    const bag = new Postbag();
    const cloud = { sent: [] as string[][], answers: true, lacks: [] as string[] };
    const ask: CourierParts['session']['ask'] = async (_channel, _message, _ms, _signal, body = Buffer.of()) => {
      cloud.sent.push(unpackBatch(Buffer.from(body)).map(String));
      return cloud.answers ? { type: 'noted', re: 1, lacks: cloud.lacks.splice(0), body: Buffer.of() } : undefined;
    };
    void keepDelivering({ bag, session: { connected: true, ask }, speaksFor, timing: () => timing }, scope.signal);
    const put = (node: string, text: string, kind: 'note' | 'reading' = 'note', tick = 1) =>
      bag.put({ node, kind, tick }, Buffer.from(text));
    return { cloud, put, wait: vi.advanceTimersByTimeAsync };
  }

  it('sends what came together in one message, then nothing, until the cloud lacks a note', async () => {
    const { cloud, put, wait } = start();
    put('a', 'a1');
    put('b', 'b1');
    put('c', 'undated', 'note', 0);
    await wait(3_600_000);
    put('a', 'a1');
    cloud.lacks.push('b');
    put('b', 'reading', 'reading');
    await wait(3_600_000);
    expect(cloud.sent).toEqual([['a1', 'b1'], ['reading'], ['b1']]);
  });

  it('speaks only for itself when it does not lead', async () => {
    const { cloud, put, wait } = start((node) => node === 'a');
    put('a', 'a1');
    put('b', 'b1');
    await wait(60_000);
    expect(cloud.sent).toEqual([['a1']]);
  });

  it('slows down for a section that flaps, and still ends with its last word', async () => {
    const { cloud, put, wait } = start();
    for (let second = 1; second <= 600; second++) {
      put('a', String(second));
      await wait(1000);
    }
    await wait(60_000);
    expect(cloud.sent.length).toBeLessThan(32);
    expect(cloud.sent.at(-1)).toEqual(['600']);
  });

  it('tries ever less often while the cloud does not answer, and loses nothing', async () => {
    const { cloud, put, wait } = start();
    cloud.answers = false;
    put('a', 'a1');
    await wait(3_600_000);
    expect(cloud.sent.splice(0).length).toBeLessThan(32);
    cloud.answers = true;
    await wait(3_600_000);
    expect(cloud.sent).toEqual([['a1']]);
  });
});
