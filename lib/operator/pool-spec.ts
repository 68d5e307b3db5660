// What a declaration means for a pool. The API and `pool apply --dry-run` must agree on this.
import { DEFAULT_NETWORK_SETTINGS, patchedNetwork } from '../protocol/network/settings.ts';
import { DEFAULT_POOL_SETTINGS, type PoolSettings, poolSettingsSchema } from '../protocol/roster.ts';
import type { PoolPatch, PoolSpec } from './pools.ts';

export interface Declared {
  readonly labels: Record<string, string>;
  readonly settings: PoolSettings;
}

export function patched(current: Declared, patch: PoolPatch): Declared {
  const labels = Object.entries({ ...current.labels, ...patch.labels }).flatMap(([key, value]): [string, string][] =>
    value === null ? [] : [[key, value]],
  );
  const filters = { ...current.settings.filters, ...patch.settings?.filters };
  const network = patchedNetwork(current.settings.network, patch.settings?.network);
  const merged = Object.entries({ ...current.settings, ...patch.settings, filters, network });
  const settings = poolSettingsSchema.parse(Object.fromEntries(merged.filter(([, value]) => (value ?? null) !== null)));
  return { labels: Object.fromEntries(labels), settings };
}

export function withDefaults(spec: PoolSpec): Declared {
  return patched({ labels: {}, settings: DEFAULT_POOL_SETTINGS }, spec);
}

function fieldsOf({ labels, settings: { filters, network, ...settings } }: Declared): Map<string, string> {
  return new Map([
    ...Object.entries(network ?? DEFAULT_NETWORK_SETTINGS).map(([key, value]): [string, string] => [
      `network ${key}`,
      JSON.stringify(value),
    ]),
    ...Object.entries(labels).map(([key, value]): [string, string] => [`label ${key}`, JSON.stringify(value)]),
    ...Object.entries(filters).map(([key, value]): [string, string] => [`filter ${key}`, JSON.stringify(value)]),
    ...Object.entries(settings).map(([key, value]): [string, string] => [key, JSON.stringify(value)]),
  ]);
}

/** A line for each difference, such as `label region: "north" -> "south"`. */
export function differences(before: Declared, after: Declared): string[] {
  const [old, wanted] = [fieldsOf(before), fieldsOf(after)];
  return [...new Set([...old.keys(), ...wanted.keys()])]
    .filter((field) => old.get(field) !== wanted.get(field))
    .sort()
    .map((field) => `${field}: ${old.get(field) ?? 'none'} -> ${wanted.get(field) ?? 'none'}`);
}
