import { randomBytes } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Blobs } from '../../../../functions/platform/ports.ts';
import { createLogger } from '../../../../lib/runtime/log.ts';
import { forEachLimited } from '../../../../lib/runtime/tasks.ts';
import { LocalBlobs } from '../../../../local/cloud/blobs.ts';
import { HttpsServer } from '../../../../local/cloud/https-server.ts';
import { loadIdentity } from '../../../../local/cloud/identity.ts';
import { blobRoute } from '../../../../local/cloud/routes.ts';
import { fetchFrom } from '../../../local/cloud/test-cloud.ts';
import { scratchFolder } from '../../../support/scratch-folder.ts';
import { adaptersOf, openAwsPorts } from './adapters.ts';

interface Subject {
  readonly blobs: Blobs;
  download(url: string): Promise<{ status: number; text: string }>;
}

async function openLocal(now = Date.now): Promise<Subject> {
  const dir = await scratchFolder();
  const { authority, server, operatorToken, urlSigningKey } = await loadIdentity(dir);
  const https = new HttpsServer(server, operatorToken, createLogger('silent'));
  onTestFinished(() => https[Symbol.asyncDispose]());
  const blobs = new LocalBlobs({ dir, signingKey: urlSigningKey, origin: () => https.url, now });
  await https.listen(0, [blobRoute(blobs)]);
  return { blobs, download: (url) => fetchFrom({ url, ca: authority.cert }, url) };
}

async function openAws(endpoint: string): Promise<Subject> {
  return { blobs: (await openAwsPorts(endpoint)).blobs, download: (url) => fetchFrom({ url, ca: '' }, url) };
}

describe.each(adaptersOf(openLocal, openAws))('the $name blobs', ({ open }) => {
  test('give the last bytes put under a key, until it is deleted', async () => {
    const { blobs } = await open();
    const content = randomBytes(200_000);
    await blobs.put('feed/a/1', Buffer.of());
    expect(await blobs.get('feed/a/1')).toEqual(Buffer.of());
    await blobs.put('feed/a/1', content);
    expect((await blobs.get('feed/a/1'))?.equals(content)).toBe(true);
    expect(await blobs.get('feed/a')).toBeUndefined();

    await blobs.delete('feed/a/1');
    await blobs.delete('feed/a/1');
    expect(await blobs.get('feed/a/1')).toBeUndefined();
  });

  test('list every key with a prefix, past the thousand that fit in a page', async () => {
    const { blobs } = await open();
    const keys = Array.from({ length: 1003 }, (_, index) => `feed/a/${1000 + index}`);
    await forEachLimited([...keys, 'feed/ab/1'], 16, (key) => blobs.put(key, Buffer.of(1)));
    const listed = await blobs.list('feed/a/');
    expect(listed.map(({ key }) => key)).toEqual(keys);
    // In milliseconds, which is all that a tolerance of days can tell.
    expect(listed[0]?.writtenAt).toBeCloseTo(Date.now(), -9);
    expect(await blobs.list('feed/b/')).toEqual([]);
  });

  test('can be downloaded by anyone with a presigned URL', async () => {
    const { blobs, download } = await open();
    await blobs.put('feed/a b+c', Buffer.from('snapshot'));
    expect(await download(await blobs.presign('feed/a b+c'))).toEqual({ status: 200, text: 'snapshot' });
    expect((await download(await blobs.presign('absent'))).status).toBe(404);
  });
});

// moto checks neither a URL's signature nor its age.
test('a local URL is void once it is altered or 15 minutes old', async () => {
  let now = 0;
  const { blobs, download } = await openLocal(() => now);
  for (const key of ['public', 'private']) await blobs.put(key, Buffer.from(key));
  const url = await blobs.presign('public');
  const altered = [
    url.replace('public', 'private'),
    url.replace('expires=', 'expires=9'),
    url.replace(/&signature.*/, ''),
  ];
  for (const other of altered) expect((await download(other)).status).toBe(403);

  now = 15 * 60_000 - 1;
  expect((await download(url)).status).toBe(200);
  now++;
  expect((await download(url)).status).toBe(403);
});
