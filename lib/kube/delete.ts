// Deletes one very object, and not a later one of the same name.
import { Scope } from '../runtime/tasks.ts';
import { type KubeClient, requireSuccess } from './client.ts';
import { hasStatus } from './status.ts';

const TIMEOUT_MS = 30_000;

/** Succeeds if it is already gone. */
export async function deleteByUid(client: KubeClient, path: string, uid: string, signal: AbortSignal): Promise<void> {
  using scope = new Scope(signal, TIMEOUT_MS);
  const body = Buffer.from(JSON.stringify({ preconditions: { uid } }));
  // Node frames the body of a DELETE only when it is told the length.
  const headers = { accept: 'application/json', 'content-type': 'application/json', 'content-length': body.length };
  try {
    const response = await client.transport({ method: 'DELETE', path, headers, body, signal: scope.signal });
    await (await requireSuccess(response)).body.toArray();
  } catch (error) {
    if (!hasStatus(error, 404, 409)) throw error;
  }
}
