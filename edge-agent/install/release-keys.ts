// The operator's keys that `join` pins. They come from whoever runs it, and never from the cloud, which may be stolen.
import { readPublicKeys } from '../../lib/addons/key-file.ts';
import { keyId, publicKeySchema } from '../../lib/protocol/releases/keys.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { exists } from './files.ts';

async function keysIn(given: string): Promise<string[]> {
  if (publicKeySchema.safeParse(given.trim()).success) return [given.trim()];
  if (await exists(given)) return readPublicKeys(given);
  // It is not quoted, since it may be the private key.
  throw new InputError('--release-key takes the ".pub" file of "rockpool keys create", or the one line that is in it.');
}

export async function readReleaseKeys(given: readonly string[]): Promise<string[]> {
  return [...new Set((await Promise.all(given.map(keysIn))).flat())];
}

export function describePins(keys: readonly string[]): string {
  return keys.length > 0
    ? `The agent upgrades itself to releases that are signed with the key ${keys.map(keyId).join(' or ')}.`
    : 'No key is pinned, so the agent will not upgrade itself. To let it, run "rockpool join --release-key FILE.pub".';
}
