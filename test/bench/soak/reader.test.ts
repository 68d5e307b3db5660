import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import type { Answer } from '../../../bench/soak/audit.ts';
import type { Finding } from '../../../bench/soak/findings.ts';
import { Reader } from '../../../bench/soak/reader.ts';
import { ENDPOINT_SLICES } from '../../../lib/kube/resources.ts';
import { StatusError } from '../../../lib/kube/status.ts';
import type { Transport } from '../../../lib/net/http.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { object } from './objects.ts';

const list = (version: number): string => `{"metadata":{"resourceVersion":"${version}"},"items":[]}`;
const failure = (code: number): string => JSON.stringify({ type: 'ERROR', object: new StatusError(code, '', 'no') });

/** Follows an agent that gives these bodies in turn. */
async function follow(...bodies: string[]) {
  using scope = new Scope();
  const [asked, heard, findings]: [string[], Answer[], Finding[]] = [[], [], []];
  const transport: Transport = async ({ path }) => {
    const { searchParams: query } = new URL(path, 'https://agent');
    asked.push(`${query.has('watch') ? 'watch' : 'list'} ${query.get('resourceVersion')}`);
    if (asked.length > bodies.length) {
      scope.abort();
      throw new Error('connection refused');
    }
    return { status: 200, headers: {}, body: Readable.from([Buffer.from(bodies[asked.length - 1] ?? '')]) };
  };
  await new Reader({
    name: 'the client',
    transport,
    collection: { resource: ENDPOINT_SLICES },
    audit: { hear: (answer) => heard.push(answer) },
    report: (finding) => findings.push(finding),
  }).follow(scope.signal);
  return { asked, heard, findings };
}

describe.concurrent('a reader', () => {
  it('resumes where it was, and lists again only after a 410', async () => {
    const added = `{"type":"ADDED","object":${object('a', 7).json}}`;
    const { asked, heard, findings } = await follow(list(5), added + failure(503), failure(410), list(9));
    expect(asked).toEqual(['list 0', 'watch 5', 'watch 7', 'list 7', 'watch 9']);
    expect(heard.map(({ type }) => type)).toEqual(['LIST', 'ADDED', 'LIST']);
    expect(findings).toEqual([]);
  });

  it.each([
    ['a refusal', failure(403)],
    ['an internal error', failure(500)],
    ['an event that is not one', '{"type":"CHANGED","object":{}}'],
  ])('reports %s', async (_, body) => {
    expect((await follow(list(5), body)).findings).toMatchObject([{ wrong: 'refused' }]);
  });
});
