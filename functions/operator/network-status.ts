// The network's part in the status of a page of pools. Pools whose network is off cost no read.
import type { PagedPool } from '../../lib/operator/status.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { Atlases } from '../network/atlas.ts';
import { type DeviceReport, HEADS, REPORTS } from '../network/items.ts';
import { Maps } from '../network/maps.ts';
import type { Platform } from '../platform/ports.ts';
import type { Item } from '../platform/table.ts';
import type { PoolOutline } from './status-items.ts';

export type PoolNetwork = NonNullable<PagedPool['network']> & { readonly reports: readonly DeviceReport[] };

/** By the pool's key. */
export async function readPoolNetworks(
  { table, blobs }: Platform,
  pools: readonly Item<PoolOutline>[],
  beside: (partition: typeof REPORTS) => Promise<Map<string, DeviceReport[]>>,
): Promise<Map<string, PoolNetwork>> {
  const networks = new Map<string, PoolNetwork>();
  const enabled = pools.filter(({ value }) => value.settings.network?.enabled);
  if (enabled.length === 0) return networks;
  const reports = await beside(REPORTS);
  await forEachLimited([...new Set(enabled.map(({ value }) => value.cluster))], 16, async (cluster) => {
    const head = (await table.get(HEADS, cluster))?.value;
    const atlas = head && (await new Atlases(blobs).read(cluster, head));
    const maps = atlas && new Maps(atlas);
    const sites = new Map(atlas?.chart.sites.map((site) => [site.pool, site]));
    for (const { key, value } of enabled.filter((pool) => pool.value.cluster === cluster)) {
      const site = sites.get(value.name);
      networks.set(key, {
        gateways: site?.gateways.map(({ node }) => node) ?? [],
        tunnels: site && maps ? maps.reachOf(site) : { direct: 0, transit: 0, none: 0 },
        reports: reports.get(key) ?? [],
      });
    }
  });
  return networks;
}
