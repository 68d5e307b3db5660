// The labels and settings that `rockpool pool create` and `set` take.
import { type Command, InvalidArgumentError } from 'commander';
import type { PoolSpec } from '../../lib/operator/pools.ts';
import type { FilterName, Filters } from '../../lib/protocol/roster.ts';
import { parseDuration } from '../../lib/runtime/duration.ts';
import { parseSize } from '../../lib/runtime/size.ts';
import { type NetworkOptions, networkPatchOf, withNetworkOptions } from '../network-options.ts';
import { CLUSTER_OPTION, type ClusterOptions, labels, list, nonEmpty, onOrOff } from '../options.ts';

export interface SpecOptions extends ClusterOptions, NetworkOptions {
  readonly label?: Record<string, string>;
  readonly heartbeatRelay?: boolean;
  readonly metered?: boolean;
  readonly preferredLeaders?: string[];
  readonly filter?: Partial<Filters>;
  readonly keepPodsWhileDark?: string;
  readonly channel?: string;
  readonly maintenanceWindow?: string;
  readonly dataBudget?: number | 'none';
}

/** Not read from the schema, which help should not have to load. */
const FILTER_NAMES: readonly FilterName[] = ['serviceTopology', 'nodePorts', 'cloudOnlyServices', 'poolNodes'];

function filter(text: string, earlier: Partial<Filters> = {}): Partial<Filters> {
  const name = FILTER_NAMES.find((known) => text.startsWith(`${known}=`));
  if (!name) throw new InvalidArgumentError(`Write name=client,client, with one of: ${FILTER_NAMES.join(', ')}.`);
  return { ...earlier, [name]: list(text.slice(name.length + 1), earlier[name]) };
}

function stay(text: string): string {
  if (text === 'forever' || parseDuration(text) !== undefined) return text;
  throw new InvalidArgumentError('Write forever, 0, or a time such as 90s, 12h or 7d.');
}

function budget(text: string): number | 'none' {
  const given = text === 'none' ? text : parseSize(text);
  if (given) return given;
  throw new InvalidArgumentError('Write none, or a size above zero with its unit, such as 500MB, 1.5GB or 2GiB.');
}

/** In a patch, null takes a setting away. */
function orCleared<T>(given: T | 'none'): T | null {
  return given === 'none' ? null : given;
}

export function withSpecOptions(command: Command): Command {
  command
    .option(...CLUSTER_OPTION)
    .option('--label <key=value>', 'set a label (repeatable)', labels)
    .option('--heartbeat-relay <on|off>', 'keep a node Ready while only its leader can reach it', onOrOff)
    .option('--metered <on|off>', "carry every heartbeat in the leader's report, to save data", onOrOff)
    .option('--preferred-leaders <nodes>', 'the nodes that stand first for leader, or "" for none', list)
    .option('--filter <name=clients>', 'the clients that a filter applies to: names, * or none (repeatable)', filter)
    .option('--keep-pods-while-dark <time>', "how long a dark pool's pods stay: forever, 12h, or 0 for no help", stay)
    .option('--channel <name>', 'the channel that its agents follow, or none for the default', nonEmpty)
    .option('--maintenance-window <when>', 'when its agents may upgrade: "Sun 02:00-05:00 UTC", or none', nonEmpty)
    .option('--data-budget <size>', 'raise an event when a month needs more: 500MB, 2GB, or none', budget);
  return withNetworkOptions(command);
}

export function specOf(options: SpecOptions): PoolSpec {
  const { label, heartbeatRelay, metered, preferredLeaders, filter: filters, keepPodsWhileDark } = options;
  const network = networkPatchOf(options);
  const clearable = {
    channel: orCleared(options.channel),
    maintenanceWindow: orCleared(options.maintenanceWindow),
    dataBudget: orCleared<number | undefined>(options.dataBudget),
  };
  const settings = { heartbeatRelay, metered, preferredLeaders, filters, keepPodsWhileDark, network, ...clearable };
  return { labels: label, settings };
}
