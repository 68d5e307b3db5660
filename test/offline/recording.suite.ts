// However a caller came by its data online, it has just that offline: no less, and no guess at the rest.
import { beforeAll, describe, expect, it } from 'vitest';
import type { Query } from '../../lib/kube/client.ts';
import { eventually, type TestFleet } from '../support/fleet.ts';
import type { Answer, Api, Watch } from '../support/fleet-api.ts';
import { configMapsIn } from '../support/fleet-cluster.ts';
import { acceptFor, define, GROUP } from './catalogue.ts';
import { expectNeverRead, onlyNode, rebootOffline, reconnect, sendJson } from './steps.ts';

const STREAMING = { sendInitialEvents: true, resourceVersionMatch: 'NotOlderThan', allowWatchBookmarks: true };
const CURL = { 'user-agent': 'curl/8.5.0', accept: '*/*' };
const SCALES = `/apis/${GROUP}/v1/scales`;

export function describeRecording(fleet: TestFleet): void {
  let agent: Api;
  /** What to do online, for each test. Each has a namespace, so that none lives off another's reads. */
  const preparations = new Map<string, (path: string) => Promise<unknown>>();
  const versions = new Map<string, string>();
  let canStream = true;

  function put(path: string, name: string, app: string): Promise<unknown> {
    return fleet.admin.apply(path, name, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { labels: { app } } });
  }

  function online(namespace: string, prepare: (path: string) => Promise<unknown>): string {
    preparations.set(namespace, prepare);
    return configMapsIn(namespace);
  }

  /** An API server that stalls for two seconds is out of reach to the agent, which then answers 503 and keeps nothing. */
  function readOnline(...request: Parameters<Api['get']>): Promise<Answer> {
    return eventually(async () => {
      const answer = await agent.get(...request);
      expect(answer.status, answer.body.toString()).toBeOneOf([200, 404]);
      expect(answer.source).not.toBe('cache');
      return answer;
    });
  }

  function watchOnline(path: string, query: Query): Promise<Watch> {
    return eventually(() => agent.watch(path, query));
  }

  async function watchChanges(path: string, query: Query): Promise<void> {
    using watch = await watchOnline(path, { labelSelector: 'app in (a,b)', ...query });
    await put(path, 'one', 'b');
    await put(path, 'two', 'left');
    await put(path, 'three', 'a');
    await fleet.admin.client.delete(`${path}/three`);
    await put(path, 'last', 'a');
    await eventually(() => expect(watch.story).toContain('ADDED last'));
    versions.set(path, watch.changes.at(-1)?.object.metadata.resourceVersion ?? '');
  }

  async function expectSame(path: string, query: Query, headers = {}): Promise<void> {
    const [got, wanted] = [await agent.get(path, query, headers), await fleet.admin.get(path, query, headers)];
    expect({ ...got.json, metadata: {} }).toEqual({ ...wanted.json, metadata: {} });
    expect(got.source).toBe('cache');
  }

  async function expectWatched(path: string): Promise<void> {
    const labelSelector = 'app in (a,b)';
    await expectSame(path, { labelSelector });
    expect((await agent.get(path, { labelSelector })).names).toEqual(['last', 'one']);
    const resumed = await agent.get(path, {
      ...{ labelSelector, watch: true, timeoutSeconds: 1 },
      resourceVersion: versions.get(path),
    });
    expect([resumed.status, resumed.body.toString()]).toEqual([200, '']);
    using behind = await agent.watch(path, { labelSelector, resourceVersion: 1 });
    await behind.ended;
    expect(behind.story).toEqual(['ERROR 410']);
  }

  describe('what was read online, after an offline restart', () => {
    beforeAll(async () => {
      const node = onlyNode(fleet);
      const rule = { apiGroups: ['', GROUP], resources: ['configmaps', 'scales'], verbs: ['get', 'list', 'watch'] };
      agent = fleet.through(node, (await fleet.admin.createAccount('recorded', [rule])).token);
      const prepared = [...preparations].map(async ([namespace, prepare]) => {
        const path = configMapsIn(namespace);
        await fleet.admin.putNamespace(namespace);
        await eventually(async () => expect((await fleet.admin.get(path)).names).toHaveLength(1));
        await put(path, 'one', 'a');
        await put(path, 'two', 'b');
        await prepare(path);
      });
      await Promise.all(prepared);
      await rebootOffline(node);
      return () => reconnect(fleet, node);
    });

    const selected = online('selected', async (path) => {
      for (const labelSelector of ['app=a', 'app=b']) await readOnline(path, { labelSelector });
    });
    it("gives each of one client's selections its own objects, and does not pass them off as all", async () => {
      for (const labelSelector of ['app=a', 'app=b', 'app=a,!tier']) await expectSame(selected, { labelSelector });
      await expectSame(`${selected}/one`, {});
      for (const labelSelector of [undefined, 'app=c', 'app!=a']) {
        expectNeverRead(await agent.get(selected, { labelSelector }));
      }
      expectNeverRead(await agent.get(`${selected}/absent`));
    });

    const resumed = online('resumed', async (path) =>
      watchChanges(path, { resourceVersion: (await readOnline(path, { labelSelector: 'app in (a,b)' })).version }),
    );
    it('has followed a watch that went on from a list', () => expectWatched(resumed));

    const adopted = online('adopted', async (path) =>
      watchChanges(path, { resourceVersion: (await fleet.admin.get(path)).version }),
    );
    it('has followed a watch whose list it never saw', () => expectWatched(adopted));

    const unversioned = online('unversioned', (path) => watchChanges(path, {}));
    it('has followed a watch with no resourceVersion', () => expectWatched(unversioned));

    const streamed = online('streamed', async (path) => {
      canStream = (await fleet.admin.get(path, { ...STREAMING, watch: true, timeoutSeconds: 1 })).status === 200;
      if (canStream) await watchChanges(path, STREAMING);
    });
    it('has followed a streaming list', async ({ skip }) => {
      skip(!canStream, 'this etcd is too old for streaming lists');
      await expectWatched(streamed);
    });

    const metadata = { accept: acceptFor('metadata', 'list') };
    const bare = online('bare', (path) => readOnline(path, {}, metadata));
    it('makes no whole objects or tables out of metadata', async () => {
      await expectSame(bare, {}, metadata);
      expectNeverRead(await agent.get(bare));
      expectNeverRead(await agent.get(bare, {}, { accept: acceptFor('table', 'list') }));
    });

    const forms = (['object', 'table', 'metadata'] as const).map((form) => ({ accept: acceptFor(form, 'list') }));
    const shaped = online('shaped', async (path) => {
      for (const headers of forms) await readOnline(path, {}, headers);
    });
    it('keeps the objects, the table and the metadata of one list, each in its own shape', async () => {
      const [objects, rows, bareObjects] = await Promise.all(forms.map((headers) => agent.get(shaped, {}, headers)));
      expect(objects?.items).toEqual((await fleet.admin.get(shaped)).items);
      expect(rows?.json).toMatchObject({ kind: 'Table', rows: { length: 3 } });
      expect(bareObjects?.json.kind).toBe('PartialObjectMetadataList');
      await expectSame(shaped, {}, metadata);
    });

    const begun = online('begun', (path) => readOnline(path, { limit: 2 }));
    it('does not take a first page for the whole list', async () => {
      const page = await agent.get(begun, { limit: 2 });
      expect(page.names).toEqual(['kube-root-ca.crt', 'one']);
      expectNeverRead(await agent.get(begun, { limit: 2, continue: page.json.metadata.continue }));
      expectNeverRead(await agent.get(begun));
    });

    const single = online('single', (path) => Promise.all([readOnline(`${path}/one`), readOnline(`${path}/absent`)]));
    it('knows an object, and the lack of one, from a get', async () => {
      for (const name of ['one', 'absent']) {
        expect((await agent.get(`${single}/${name}`)).json).toEqual((await fleet.admin.get(`${single}/${name}`)).json);
      }
      expectNeverRead(await agent.get(`${single}/two`));
      expectNeverRead(await agent.get(single));
    });

    const table = { ...CURL, accept: acceptFor('table', 'list') };
    const indented = online('indented', (path) =>
      Promise.all([readOnline(path, {}, CURL), readOnline(path, {}, table)]),
    );
    it('has kept what the API server indented for curl, and still sends an event a line', async () => {
      await expectSame(indented, {}, CURL);
      expect((await agent.get(indented, {}, table)).json).toMatchObject({ kind: 'Table', rows: { length: 3 } });
      using watch = await agent.watch(indented, { timeoutSeconds: 1 });
      await watch.ended;
      expect(watch.story).toEqual(['ADDED kube-root-ca.crt', 'ADDED one', 'ADDED two']);
    });

    online('filled', async () => {
      await define(fleet.admin, { plural: 'scales', kind: 'Weigher' }, 'Cluster');
      using watch = await watchOnline(SCALES, { resourceVersion: (await readOnline(SCALES)).version });
      const scale = { apiVersion: `${GROUP}/v1`, kind: 'Weigher', metadata: { name: 'first' } };
      await sendJson(fleet.admin, 'POST', SCALES, scale);
      await eventually(() => expect(watch.story).toEqual(['ADDED first']));
    });
    it('knows the kind of a custom resource whose list was empty at first', async () => {
      await expectSame(SCALES, {});
      using watch = await agent.watch(SCALES, STREAMING);
      await eventually(() => expect(watch.events).toHaveLength(2));
      expect(watch.events.map(({ object }) => object.kind)).toEqual(['Weigher', 'Weigher']);
    });
  });
}
