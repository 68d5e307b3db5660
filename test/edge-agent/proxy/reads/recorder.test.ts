// The dev cluster's etcd may be too old for streaming lists, so the API server's side of one is scripted here.
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { holdingId } from '../../../../edge-agent/cache/holding.ts';
import { Holdings } from '../../../../edge-agent/cache/holdings.ts';
import { KUBELET } from '../../../../edge-agent/proxy/caller.ts';
import { Recorder } from '../../../../edge-agent/proxy/reads/recorder.ts';
import { CONFIG_MAPS } from '../../../../lib/kube/resources.ts';
import { createLogger } from '../../../../lib/runtime/log.ts';
import { scratchFolder } from '../../../support/scratch-folder.ts';
import { openStore } from '../../cache/test-store.ts';

const PATH =
  '/api/v1/configmaps?watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true';
const ID = holdingId(KUBELET.id, { verb: 'watch', resource: CONFIG_MAPS }, 'object');

function event(type, metadata) {
  return `${JSON.stringify({ type, object: { kind: 'ConfigMap', apiVersion: 'v1', metadata } })}\n`;
}

const INITIAL = [
  event('ADDED', { namespace: 'shop', name: 'a', resourceVersion: '7' }),
  event('ADDED', { namespace: 'shop', name: 'b', resourceVersion: '3' }),
];
const END = event('BOOKMARK', { resourceVersion: '9', annotations: { 'k8s.io/initial-events-end': 'true' } });

async function record(events) {
  await using store = await openStore(await scratchFolder());
  const holdings = await Holdings.load(store, 2 ** 20, () => 0);
  const requests = [];
  const apiServer = async ({ path }) => {
    requests.push(path);
    return { status: 200, headers: {}, body: Readable.from(events.map((line) => Buffer.from(line))) };
  };
  const recorder = new Recorder({ holdings, log: createLogger('silent') }, KUBELET, apiServer);
  const { body } = await recorder.transport({ method: 'GET', path: PATH, signal: new AbortController().signal });
  expect((await buffer(body)).toString()).toBe(events.join(''));
  return { requests, held: await holdings.read(ID) };
}

it('keeps a streaming list, and the changes after it, with no list of its own', async () => {
  const deleted = event('DELETED', { namespace: 'shop', name: 'a', resourceVersion: '10' });
  const added = event('ADDED', { namespace: 'shop', name: 'c', resourceVersion: '11' });
  const { requests, held } = await record([...INITIAL, END, deleted, added]);

  expect(requests).toEqual([PATH]);
  expect([...held.rows.keys()].sort()).toEqual(['shop/b', 'shop/c']);
  expect(held.meta).toMatchObject({ kind: 'ConfigMap', version: '11' });
});

it('keeps nothing of a streaming list that ends before all its objects have come', async () => {
  expect((await record(INITIAL)).held).toBeUndefined();
});
