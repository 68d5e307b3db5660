import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { httpEventSchema, readEventDetail } from '../../../functions/platform/invocation.ts';
import { MAX_MESSAGE_BYTES } from '../../../lib/protocol/topics.ts';
import {
  CONTROL_PATHS,
  isCloudServing,
  publishAsCloud,
  readCloudEndpoint,
  readDomainEvents,
  setCloudFaults,
} from '../../../local/cloud/control.ts';
import { MAX_BODY_BYTES } from '../../../local/cloud/https-server.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { fetchFrom, startTestCloud, type TestCloud } from './test-cloud.ts';

const messageIn = ({ text }: { text: string }): string => JSON.parse(text).message;
const sweptBy = (cloud: TestCloud): string[] =>
  cloud
    .invocationsOf('sweep')
    .flatMap((event) => readEventDetail(event, z.object({ clusters: z.string().array() })).clusters);

describe('HTTPS', () => {
  test("a request becomes API Gateway's event, and the result its response", async () => {
    const cloud = await startTestCloud({ operatorApi: async () => ({ statusCode: 201, headers: {}, body: 'made' }) });
    const answer = await fetchFrom(cloud, '/v1/pools/a?b=c%20d', { method: 'PUT', token: cloud.token, body: 'é' });

    expect(answer).toEqual({ status: 201, text: 'made' });
    expect(cloud.invocationsOf('operatorApi').map((event) => httpEventSchema.parse(event))).toEqual([
      {
        rawPath: '/v1/pools/a',
        headers: expect.objectContaining({ authorization: `Bearer ${cloud.token}` }),
        rawQueryString: 'b=c%20d',
        body: Buffer.from('é').toString('base64'),
        isBase64Encoded: true,
        requestContext: { http: { method: 'PUT' } },
      },
    ]);
  });

  test.each([
    ['GET', '/v1/status'],
    ['GET', CONTROL_PATHS.health],
    ['PUT', CONTROL_PATHS.faults],
    ['POST', CONTROL_PATHS.publish],
  ])("%s %s needs the operator's token", async (method, path) => {
    const cloud = await startTestCloud();
    for (const token of [undefined, '', 'wrong', `${cloud.token}x`]) {
      const answer = await fetchFrom(cloud, path, { method, token });
      expect([answer.status, messageIn(answer)]).toEqual([401, expect.stringContaining('bearer token')]);
    }
    expect(cloud.invocationsOf('operatorApi')).toEqual([]);
  });

  test('enrolment needs no token, and an unknown route or oversized body gets a JSON error', async () => {
    const cloud = await startTestCloud();
    expect(await fetchFrom(cloud, '/enrol/v1', { method: 'POST' })).toEqual({ status: 200, text: 'enrol' });
    const unknown = await fetchFrom(cloud, '/enrol/v1');
    expect([unknown.status, messageIn(unknown)]).toEqual([404, 'There is no route for GET /enrol/v1.']);
    const large = await fetchFrom(cloud, '/enrol/v1', { method: 'POST', body: 'x'.repeat(2 * MAX_BODY_BYTES) });
    expect([large.status, messageIn(large)]).toEqual([413, expect.stringContaining('larger than the limit')]);
    expect(cloud.invocationsOf('enrol')).toHaveLength(1);
  });

  test('a function that fails gives an error without its cause, which goes to the log', async () => {
    const cloud = await startTestCloud({
      enrol: () => Promise.reject(new Error('a private detail')),
      operatorApi: async () => 'not a response',
    });
    const failed = await fetchFrom(cloud, '/enrol/v1', { method: 'POST' });
    expect([failed.status, messageIn(failed)]).toEqual([500, expect.not.stringContaining('private')]);
    expect(cloud.logged.join()).toContain('a private detail');
    expect((await fetchFrom(cloud, '/v1/status', { token: cloud.token })).status).toBe(502);
  });
});

describe('triggers', () => {
  test('a schedule fires at the start, and then again each minute', async () => {
    const slow = await startTestCloud({}, { minuteMs: 3_600_000 });
    await expect.poll(() => slow.invocationsOf('dispatch')).toMatchObject([{ 'detail-type': 'Scheduled Event' }]);
    const fast = await startTestCloud({}, { minuteMs: 20 });
    await expect.poll(() => fast.invocationsOf('dispatch').length).toBeGreaterThan(3);
  });

  test('an event goes to the function that names it, and only domain events go to the log', async () => {
    const cloud = await startTestCloud();
    await cloud.platformOf('enrol').events.put([
      { type: 'SweepDue', detail: { clusters: ['shops'] } },
      { type: 'PoolDark', detail: { cluster: 'shops', pool: 'leeds' } },
    ]);
    expect(sweptBy(cloud)).toEqual(['shops']);
    expect(cloud.invocationsOf('feedShift')).toEqual([]);
    expect(await readDomainEvents(cloud.dir)).toEqual([
      { time: expect.any(String), type: 'PoolDark', detail: { cluster: 'shops', pool: 'leeds' } },
    ]);
  });
});

describe('controls', () => {
  test('faults strike events, and a stopped function is not invoked', async () => {
    const cloud = await startTestCloud();
    const faults = { dropped: { drop: 1 }, twice: { repeat: 1 }, stopped: { stopped: ['sweep' as const] }, once: {} };
    for (const [cluster, fault] of Object.entries(faults)) {
      await setCloudFaults(cloud.dir, fault);
      await cloud.platformOf('enrol').events.put([{ type: 'SweepDue', detail: { clusters: [cluster] } }]);
    }
    expect(sweptBy(cloud)).toEqual(['twice', 'twice', 'once']);

    await setCloudFaults(cloud.dir, { stopped: ['enrol'] });
    const answer = await fetchFrom(cloud, '/enrol/v1', { method: 'POST' });
    expect([answer.status, messageIn(answer)]).toEqual([503, 'Unavailable: enrol is stopped.']);
  });

  test('a bad fault or message is refused with its cause', async () => {
    const { dir } = await startTestCloud();
    await expect(setCloudFaults(dir, { drop: 2 })).rejects.toThrow(/drop: .*1/);
    await expect(publishAsCloud(dir, 'a', Buffer.alloc(MAX_MESSAGE_BYTES + 1))).rejects.toThrow('over the limit');
  });

  test('a folder in which no cloud has run says so', async () => {
    const dir = await scratchFolder();
    expect(await isCloudServing(dir)).toBe(false);
    expect(await readDomainEvents(dir)).toEqual([]);
    await expect(readCloudEndpoint(dir)).rejects.toThrow('No embedded cloud has run in');
  });
});
