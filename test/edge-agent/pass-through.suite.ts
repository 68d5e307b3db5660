// What is not the agent's to answer reaches the API server as it is, and comes back as it is.
import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { beforeAll, describe, expect, it } from 'vitest';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { type DevNode, eventually, GRACE_MS, type TestFleet } from '../support/fleet.ts';
import { Answer, Api, Watch } from '../support/fleet-api.ts';
import { configMapsIn, READ_POOL_DATA, slicesIn } from '../support/fleet-cluster.ts';

const PROTOBUF = 'application/vnd.kubernetes.protobuf';
const JSON_BODY = { 'content-type': 'application/json' };
const NAMESPACE = 'passed';
const PATH = configMapsIn(NAMESPACE);

function configMap(name: string, bytes: number): { text: string; body: Buffer } {
  const text = randomBytes(bytes * 0.75).toString('base64');
  return { text, body: Buffer.from(JSON.stringify({ metadata: { name }, data: { text } })) };
}

function* piecesOf(body: Buffer): Generator<Buffer> {
  for (let at = 0, size = 1; at < body.length; at += size, size = (size * 7) % 20_011)
    yield body.subarray(at, at + size);
}

/** Decodes a body as its headers say, and checks its length against them. */
function decoded({ status, headers, body }: Answer): Answer {
  expect(Number(headers['content-length'] ?? body.length)).toBe(body.length);
  return new Answer(status, headers, headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body);
}

export function describePassThrough(fleet: TestFleet): void {
  let node: DevNode;
  let agent: Api;

  describe('passing through', () => {
    beforeAll(async () => {
      ({ follower: node } = await fleet.heal());
      await fleet.admin.putNamespace(NAMESPACE);
      const edit = { apiGroups: [''], resources: ['configmaps'], verbs: ['*'] };
      agent = fleet.through(node, (await fleet.admin.createAccount('editor', [edit, READ_POOL_DATA])).token);
    });

    it.each([33_000, 200_000, 1_000_000])(
      'carries %i bytes both ways, whole or in chunks, and in a watch',
      async (bytes) => {
        using watch = await agent.watch(PATH, { resourceVersion: (await fleet.admin.get(PATH, { limit: 1 })).version });
        const [whole, chunked] = [configMap(`whole-${bytes}`, bytes), configMap(`chunked-${bytes}`, bytes)];

        const answers = [
          await agent.send('POST', PATH, { headers: JSON_BODY, body: whole.body }),
          await agent.send('POST', PATH, { headers: JSON_BODY, body: Readable.from(piecesOf(chunked.body)) }),
        ];

        const sent = [{ text: whole.text }, { text: chunked.text }];
        expect(answers.map(({ status }) => status)).toEqual([201, 201]);
        expect(answers.map(({ json }) => json.data)).toEqual(sent);
        await eventually(() => expect(watch.changes).toHaveLength(2));
        expect(watch.changes.map(({ object }) => object.data)).toEqual(sent);
      },
    );

    it("gives the API server's refusal of a body that is too large, and carries on", async () => {
      const { body } = configMap('too-large', 4_000_000);
      expect((await agent.send('POST', PATH, { headers: JSON_BODY, body })).json).toMatchObject({ code: 413 });
      expect((await agent.get(PATH, { limit: 1 })).status).toBe(200);
    });

    it('leaves protobuf untouched in both directions', async () => {
      await fleet.admin.putConfigMap(NAMESPACE, 'binary', { colour: 'green' });
      const path = `${PATH}/binary`;
      const [got, wanted] = await Promise.all(
        [agent, fleet.admin].map((api) => api.get(path, {}, { accept: PROTOBUF })),
      );
      expect(got?.headers['content-type']).toBe(PROTOBUF);
      expect(got?.body).toEqual(wanted?.body);

      const body = Buffer.from(got?.body.toString('latin1').replace('green', 'amber') ?? '', 'latin1');
      expect((await agent.send('PUT', path, { headers: { 'content-type': PROTOBUF }, body })).status).toBe(200);
      expect((await fleet.admin.get(path)).json.data).toEqual({ colour: 'amber' });
    });

    it('keeps the headers of a gzipped list true to its body, whoever answers', async () => {
      const annotations = { ballast: 'compressible '.repeat(15_000) };
      await fleet.admin.putSlice(NAMESPACE, 'bulky', { annotations });
      await fleet.admin.putConfigMap(NAMESPACE, 'bulky', annotations);
      const gzip = { 'accept-encoding': 'gzip' };
      for (const path of [PATH, slicesIn(NAMESPACE)]) {
        const wanted = await fleet.admin.get(path, {}, gzip);
        expect(wanted.headers['content-encoding']).toBe('gzip');
        expect(decoded(await agent.get(path, {}, gzip)).items).toEqual(decoded(wanted).items);
        expect((await agent.get(path)).items).toEqual(decoded(wanted).items);
        await eventually(async () =>
          expect(decoded(await agent.list(path, {}, gzip)).items).toEqual(decoded(wanted).items),
        );
      }
    });

    it('holds 300 watches at once, still answers, and closes each one upstream when its client goes', async () => {
      const upstreamWatches = async (): Promise<number> =>
        (await fleet.admin.metrics())('apiserver_longrunning_requests', { resource: 'configmaps', verb: 'WATCH' });
      const before = await upstreamWatches();
      {
        using crowd = new Api(agent.connection);
        const query = { fieldSelector: 'metadata.name=awaited' };
        const paths = Array.from({ length: 150 }, () => [PATH, slicesIn(NAMESPACE)]).flat();
        const watches: Watch[] = [];
        // A few at a time: the nodes' uplinks run in this process, and 300 handshakes at once would stall them.
        await forEachLimited(paths, 4, async (path) => watches.push(await crowd.watch(path, query)));
        expect(
          (await agent.send('POST', PATH, { headers: JSON_BODY, body: configMap('awaited', 4).body })).status,
        ).toBe(201);
        await fleet.admin.putSlice(NAMESPACE, 'awaited');
        await eventually(() => expect(watches.map(({ story }) => story)).toEqual(paths.map(() => ['ADDED awaited'])));
      }
      await eventually(async () => expect(await upstreamWatches()).toBeLessThanOrEqual(before));
    });

    it("serves an informer's next watch from the request that served its last, and loses nothing between", async () => {
      const create = (name: string) => agent.send('POST', PATH, { headers: JSON_BODY, body: configMap(name, 4).body });
      const lapAfter = ({ version }: Answer) =>
        agent.open('GET', PATH, { query: { watch: true, resourceVersion: version, timeoutSeconds: GRACE_MS / 1000 } });
      const first = await lapAfter(await agent.get(PATH));
      using before = new Watch(first);
      const last = await create('in-a-lap');
      await before.ended;
      const [second] = await Promise.all([lapAfter(last), create('between-laps')]);
      using after = new Watch(second);
      await eventually(() => expect([before.story, after.story]).toEqual([['ADDED in-a-lap'], ['ADDED between-laps']]));
      expect(second.headers['audit-id']).toEqual(expect.stringMatching(`^${first.headers['audit-id']}$`));
    });

    it('lets real kubectl write', async () => {
      const args = ['create', 'configmap', 'by-kubectl', `--namespace=${NAMESPACE}`, '--from-literal=a=b'];
      expect(await fleet.kubectl(agent, args)).toMatchObject({ code: 0, stdout: 'configmap/by-kubectl created\n' });
      expect((await fleet.admin.get(`${PATH}/by-kubectl`)).json.data).toEqual({ a: 'b' });
    });
  });
}
