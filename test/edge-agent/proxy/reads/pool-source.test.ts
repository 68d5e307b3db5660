import { expect, it } from 'vitest';
import { CacheSource } from '../../../../edge-agent/proxy/reads/cache-source.ts';
import { PoolSource } from '../../../../edge-agent/proxy/reads/pool-source.ts';
import { parsePlace, parseRead } from '../../../../edge-agent/proxy/reads/read.ts';
import { readObject } from '../../../../lib/kube/object.ts';

const read = parseRead(parsePlace('/api/v1/services'), new URLSearchParams('watch=true&resourceVersion=10'));
const serviceAt = (resourceVersion: string) =>
  readObject(Buffer.from(JSON.stringify({ metadata: { name: 'a', resourceVersion } })));

/** The replica is stale at version 10, and the caller has since been passed through for a list at 30. */
async function versionsSeenAt(cursor: string): Promise<string[]> {
  const replica = { isFresh: false, versionOf: () => '10', objectsAt: async () => [serviceAt('10')] };
  const cache = new CacheSource(undefined, 'caller', 'object');
  cache.lookUp = async () => ({ meta: { floor: '30', version: '30' }, rows: new Map([['a', serviceAt('30').json]]) });
  const objects = await new PoolSource(replica, cache).objectsAt(read, cursor, new AbortController().signal);
  return [...objects].map(({ resourceVersion }) => resourceVersion);
}

it('shows a watcher the objects at its own cursor, and never later ones', async () => {
  expect([await versionsSeenAt('10'), await versionsSeenAt('30')]).toEqual([['10'], ['30']]);
  await expect(versionsSeenAt('20')).rejects.toMatchObject({ code: 410 });
});
