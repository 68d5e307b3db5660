// A store in a folder of its own, and what it logs.
import { join } from 'node:path';
import { pino } from 'pino';
import { Cipher } from '../../../edge-agent/cache/cipher.ts';
import { Store } from '../../../edge-agent/cache/store.ts';

/** Each warning is added to `warnings`, as its line of the log. */
export async function openStore(dir: string, warnings: string[] = []): Promise<Store> {
  const log = pino({ level: 'warn' }, { write: (line) => void warnings.push(line) });
  return Store.open(join(dir, 'store'), await Cipher.load(join(dir, 'key'), log), log);
}
