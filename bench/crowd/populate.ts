// Fills an embedded cloud's folder with a simulated fleet.
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import type { CloudConfig } from '../../local/cloud/config.ts';
import type { ApiServers } from './api-servers.ts';
import { type PoolShape, type SeededPool, Seeder } from './seed.ts';

/** Without `servers`, the pools' clusters must be there already. */
export async function populate(
  cloud: Pick<CloudConfig, 'dir' | 'fleet' | 'mqttPort'>,
  shapes: readonly PoolShape[],
  servers?: ApiServers,
): Promise<SeededPool[]> {
  await using seeder = await Seeder.open(cloud);
  for (const [name, connection] of servers?.connections ?? []) await seeder.addCluster(name, connection);
  const pools: SeededPool[] = [];
  await forEachLimited(shapes, 4, async (shape) => void pools.push(await seeder.addPool(shape)));
  return pools;
}
