import { PassThrough, Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { SERVICES } from '../../../lib/kube/resources.ts';
import { drainList, listObjects, readWatchEvents, watchWindow } from '../../../lib/kube/watch.ts';
import type { Transport } from '../../../lib/net/http.ts';
import { Scope, TimeoutError } from '../../../lib/runtime/tasks.ts';
import { awkwardJson, collect, cuts, cutUp, fuzzed } from '../../support/properties.ts';

const { signal } = new Scope();

function objectOf(name: string, spec: unknown): string {
  return `{"metadata":{"name":"${name}","resourceVersion":"1"},"big":9223372036854775807,"spec":${JSON.stringify(spec)}}`;
}

function streamOf(objects: readonly string[]): Buffer {
  return Buffer.from(objects.map((object) => `{"type":"ADDED","object":${object}}\n`).join(''));
}

function answering(chunks: Buffer[], headers = {}, status = 200): Transport {
  return async () => ({ status, headers, body: Readable.from(chunks) });
}

describe('a watch', () => {
  it('gives events of 33 KB, 200 KB and 1 MB whole and in order, wherever the stream is cut', async () => {
    const objects = [33, 0, 200, 1024, 0].map((kb, index) => objectOf(`n${index}`, '}海"\\'.repeat(kb * 128)));
    const stream = streamOf(objects);
    const anywhere = fc.array(fc.noBias(fc.nat()), { maxLength: 60 });
    await fc.assert(
      fc.asyncProperty(anywhere, async (places) => {
        const events = await collect(readWatchEvents(cutUp(stream, places)));
        expect(events.map(({ object }, index) => String(object.json) === objects[index])).toEqual(Array(5).fill(true));
      }),
      fuzzed(15),
    );
  });

  it('fails when it ends at any byte inside an event', async () => {
    const stream = streamOf([objectOf('a', { text: '"}}\n' })]);
    for (let end = 1; end < stream.length - 1; end++) {
      await expect(collect(readWatchEvents([stream.subarray(0, end)]))).rejects.toThrow('ended in the middle');
    }
  });

  it("fails on a proxy's page, which must not pass for a quiet watch", async () => {
    await expect(collect(readWatchEvents([Buffer.from('<html>Top up your SIM</html>')]))).rejects.toThrow('not JSON');
  });

  it("throws an ERROR event's status", async () => {
    const event = Buffer.from('{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}');
    await expect(collect(readWatchEvents([event]))).rejects.toMatchObject({ code: 410, reason: 'Expired' });
  });

  it('fails when the server does not end the window', async () => {
    const silent: Transport = async (request) => ({ status: 200, headers: {}, body: new PassThrough(request) });
    const events = watchWindow(silent, { resource: SERVICES }, { after: '1', ms: 1000, slackMs: 0 }, signal);
    await expect(collect(events)).rejects.toThrow(TimeoutError);
  });
});

describe('a list', () => {
  const read = async (transport: Transport): Promise<{ items: string[]; resourceVersion: string }> => {
    const items: string[] = [];
    const list = listObjects(transport, { resource: SERVICES }, signal);
    return { items, ...(await drainList(list, ({ json }) => items.push(String(json)))) };
  };

  it('gives its items with their type, and then its metadata, gzipped or not and wherever it is cut', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(awkwardJson, { maxLength: 4 }), cuts, fc.boolean(), async (specs, places, gzip) => {
        const items = specs.map((spec, index) => objectOf(`n${index}`, spec));
        const body = Buffer.from(`{"items":[${items}],"metadata":{"resourceVersion":"9"}}`);
        const chunks = cutUp(gzip ? gzipSync(body) : body, places);
        expect(await read(answering(chunks, gzip ? { 'content-encoding': 'gzip' } : {}))).toEqual({
          items: items.map((item) => `{"kind":"Service","apiVersion":"v1",${item.slice(1)}`),
          resourceVersion: '9',
        });
      }),
      fuzzed(100),
    );
  });

  it('is never a short list when its answer is cut off', async () => {
    const body = Buffer.from(`{"metadata":{"resourceVersion":"9"},"items":[${objectOf('a', 1)},${objectOf('b', 2)}]}`);
    for (let end = 0; end < body.length; end++)
      await expect(read(answering([body.subarray(0, end)]))).rejects.toThrow();
  });

  it("throws a load balancer's error with its code", async () => {
    await expect(read(answering([Buffer.from('Bad Gateway')], {}, 502))).rejects.toMatchObject({ code: 502 });
  });
});
