// The secret from the link. It leaves the address bar at once, so that a copied URL or a shared screen does not hold it.
import { currentRoute, setParams } from './route.ts';

const ITEM = 'rockpool-key';
let inMemory = '';

/** Storage belongs to one origin, port and all, and lets a new tab open a deep link. A browser may refuse it. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export function takeKeyFromLink(): void {
  const key = currentRoute().query.get('key');
  if (!key) return;
  inMemory = key.replace(/[^\w-]/g, '');
  withStorage((storage) => storage.setItem(ITEM, inMemory));
  setParams({ key: undefined });
}

export function currentKey(): string {
  return withStorage((storage) => storage.getItem(ITEM)) ?? inMemory;
}
