// Downloads a release into a file, going on from whatever an earlier try left there.
import { open, readFile, rm, stat } from 'node:fs/promises';
import { HttpOrigin, type OriginOptions } from '../../lib/net/http.ts';
import type { AgentRef } from '../../lib/protocol/releases/agent-list.ts';
import { digestOf } from '../../lib/protocol/releases/signed-file.ts';
import { Scope } from '../../lib/runtime/tasks.ts';

/** A download may take as long as a thin link needs, but may not stand still for longer than this. */
const STALL_MS = 30_000;

export function bytesIn(path: string): Promise<number> {
  return stat(path).then(
    ({ size }) => size,
    () => 0,
  );
}

async function fetchRest(url: URL, size: number, path: string, options: OriginOptions, signal: AbortSignal) {
  let held = await bytesIn(path);
  if (held >= size) return;
  using origin = new HttpOrigin(url, options);
  using scope = new Scope(signal);
  const stalled = setTimeout(() => scope.abort(new Error(`the download from ${url.host} stalled`)), STALL_MS);
  scope.signal.addEventListener('abort', () => clearTimeout(stalled));
  const headers = held > 0 ? { range: `bytes=${held}-` } : {};
  const request = { method: 'GET', path: url.pathname + url.search, headers, signal: scope.signal };
  const { status, body } = await origin.send(request);
  if (status !== 200 && status !== 206) throw new Error(`${url.host} answered ${status} to a download`);
  // A server that knows no ranges starts again.
  if (status === 200) held = 0;
  const file = await open(path, held > 0 ? 'a' : 'w', 0o600);
  try {
    for await (const chunk of body) {
      stalled.refresh();
      await file.appendFile(chunk);
      held += chunk.length;
      if (held > size) return;
    }
  } finally {
    await file.close();
  }
  if (held < size) throw new Error(`the download from ${url.host} was cut short`);
}

/** Gives only the bytes that the digest names. */
export async function downloadRelease(
  url: URL,
  { size, digest }: Pick<AgentRef, 'size' | 'digest'>,
  path: string,
  options: OriginOptions,
  signal: AbortSignal,
): Promise<Buffer> {
  await fetchRest(url, size, path, options, signal);
  const bytes = await readFile(path);
  if (digestOf(bytes) === digest) return bytes;
  await rm(path);
  throw new Error(`the download from ${url.host} does not match its digest`);
}
