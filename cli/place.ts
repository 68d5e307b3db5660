// The part of a fleet that `status` and `events` are asked about.
import { type Command, InvalidArgumentError } from 'commander';
import type { OperatorClient } from '../lib/operator/client.ts';
import { InputError } from '../lib/runtime/errors.ts';
import { chooseCluster } from './fleet.ts';
import { CLUSTER_FILTER, type ClusterOptions, nonEmpty } from './options.ts';

export interface PlaceOptions extends ClusterOptions {
  readonly pool?: string;
  readonly node?: string;
}

export type Place = Pick<PlaceOptions, 'cluster' | 'pool' | 'node'>;

function path(text: string): string {
  if (/^[^/]+(\/[^/]+){0,2}\/?$/.test(text)) return text.replace(/\/$/, '');
  throw new InvalidArgumentError(
    'Write CLUSTER, CLUSTER/POOL or CLUSTER/POOL/NODE, or just the name of a pool or node.',
  );
}

export function withPlace(command: Command): Command {
  return command
    .argument('[place]', 'CLUSTER, CLUSTER/POOL or CLUSTER/POOL/NODE, or just the name of a pool or node', path)
    .option(...CLUSTER_FILTER)
    .option('--pool <name>', 'only this pool', nonEmpty)
    .option('--node <name>', 'only this node', nonEmpty)
    .hook('preAction', () => {
      const { cluster, pool, node } = command.opts<PlaceOptions>();
      const [given] = command.args;
      if (given && (pool || node || (cluster && given.includes('/')))) {
        command.error('error: give the place once, either as a path or with --cluster, --pool and --node.');
      }
    });
}

export function placeText({ cluster, pool, node }: Place): string {
  return [cluster, pool, node].filter(Boolean).join('/');
}

/** A pool hides a node of the same name, as the pool's view shows that node too. */
async function search(operator: OperatorClient, name: string, within?: string, onlyNodes = false): Promise<Place[]> {
  const pools = await operator.listPools({ cluster: within });
  const named = pools.filter((pool) => pool.name === name && !onlyNodes);
  if (named.length > 0) return named.map(({ cluster }) => ({ cluster, pool: name }));
  const holding = pools.filter(({ members }) => members.includes(name));
  return holding.map(({ cluster, name: pool }) => ({ cluster, pool, node: name }));
}

function theOne(name: string, found: readonly Place[]): Place | undefined {
  if (found.length <= 1) return found[0];
  const some = found.slice(0, 5).map(placeText).join(', ');
  throw new InputError(`"${name}" is in ${found.length} clusters. Give its path, such as ${some}.`);
}

/** A path is taken as it is, so that `events` can name what has been removed. */
export async function findPlace(operator: OperatorClient, given: string | undefined, options: Place): Promise<Place> {
  if (given?.includes('/')) {
    const [cluster, pool, node] = given.split('/');
    return { cluster, pool, node };
  }
  const { cluster, pool, node } = options;
  if (pool) return { cluster: await chooseCluster(operator, cluster), pool, node };
  if (node) return theOne(node, await search(operator, node, cluster, true)) ?? { cluster, node };
  if (!given) return { cluster };
  if (!cluster && (await operator.listClusters()).some(({ name }) => name === given)) return { cluster: given };
  const found = theOne(given, await search(operator, given, cluster));
  if (found) return found;
  throw new InputError(`There is no cluster, pool or node "${given}". See "rockpool status --all".`);
}
