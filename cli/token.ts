// `rockpool token`: the tokens with which nodes join a pool.
import { Command, Option } from 'commander';
import type { OperatorClient } from '../lib/operator/client.ts';
import { tokenIdOf } from '../lib/operator/join-token.ts';
import type { NewToken } from '../lib/operator/tokens.ts';
import { chooseCluster, confirm, connect } from './fleet.ts';
import { describeRevocation } from './node.ts';
import {
  CLUSTER_FILTER,
  CLUSTER_OPTION,
  type ClusterOptions,
  count,
  type FleetOptions,
  forFleet,
  JSON_OPTION,
  type ListOptions,
  nonEmpty,
  seconds,
  YES_OPTION,
} from './options.ts';
import { note, print, printJson, table } from './output.ts';

interface CreateOptions extends ClusterOptions {
  readonly pool?: string;
  readonly node?: string;
  readonly replace?: string;
  readonly clusterAgent?: boolean;
  readonly ttl?: number;
  readonly uses?: number;
  readonly yes?: boolean;
}

async function issue(operator: OperatorClient, cluster: string, options: CreateOptions): Promise<NewToken> {
  const { pool, node, replace, ttl: ttlSeconds, uses: maxUses } = options;
  if (pool) return operator.createToken({ cluster, pool, node, ttlSeconds, maxUses });
  const { createClusterAgentToken, getNode, replaceNode } = await import('../lib/operator/nodes.ts');
  if (!replace) return createClusterAgentToken(operator, cluster, ttlSeconds);
  const { state } = await getNode(operator, { cluster, name: replace });
  await confirm(`Revoke the present device of node "${cluster}/${replace}", which is ${state}?`, options);
  const { token, ...revocation } = await replaceNode(operator, { cluster, name: replace }, ttlSeconds);
  for (const line of describeRevocation(revocation)) note(line);
  return token;
}

function admitted({ cluster, pool, node, maxUses }: NewToken, { clusterAgent }: CreateOptions): string {
  if (clusterAgent) return `the add-on agent of ${cluster}`;
  const nodes = maxUses === 1 ? 'one node' : `${maxUses} nodes`;
  return `${node ? `node "${node}"` : nodes} to ${cluster}/${pool}`;
}

async function create(options: CreateOptions, command: Command): Promise<void> {
  if (!(options.pool || options.replace || options.clusterAgent)) {
    command.error('error: give --pool <name>, --replace <node> or --cluster-agent');
  }
  using operator = await connect(options);
  const issued = await issue(operator, await chooseCluster(operator, options.cluster), options);
  print(issued.token);
  note(`Token ${issued.id} admits ${admitted(issued, options)} until ${issued.expiresAt}. It cannot be shown again.`);
}

async function show(options: ListOptions & { pool?: string }): Promise<void> {
  using operator = await connect(options);
  const all = await operator.listTokens({ cluster: options.cluster });
  const tokens = all.filter(({ pool }) => !options.pool || pool === options.pool);
  if (options.json) return printJson(tokens);
  if (tokens.length === 0) return note('There are no tokens. Make one with "rockpool token create".');
  const rows = tokens.map(({ id, cluster, pool, node, state, uses, maxUses, expiresAt }) => {
    return [id, cluster, pool, state, `${uses}/${maxUses}`, expiresAt, node ?? ''];
  });
  print(table(['ID', 'CLUSTER', 'POOL', 'STATE', 'USES', 'EXPIRES', 'NODE'], rows));
}

async function revoke(given: string, options: FleetOptions & { yes?: boolean }): Promise<void> {
  const id = tokenIdOf(given);
  using operator = await connect(options);
  await confirm(`Revoke token ${id}? Nodes that have joined with it stay.`, options);
  const { cluster, pool } = await operator.revokeToken(id);
  print(`token ${id} of ${cluster}/${pool} revoked`);
}

export function tokenCommand(): Command {
  const token = new Command('token').description('create, list and revoke join tokens');
  forFleet(
    token.command('create'),
    'print a new join token',
    'token create --pool shop-17 --uses 5 --ttl 7d',
    'token create --replace till-3',
    'token create --cluster-agent --cluster ships',
  )
    .option('--pool <name>', 'the pool that it admits nodes to', nonEmpty)
    .addOption(
      new Option('--node <name>', 'admit only this name, even if the cluster has such a Node')
        .argParser(nonEmpty)
        .conflicts('uses'),
    )
    .addOption(
      new Option('--replace <node>', "revoke this node's device, and admit another in its place")
        .argParser(nonEmpty)
        .conflicts(['pool', 'node', 'uses', 'clusterAgent']),
    )
    .addOption(new Option('--cluster-agent', "admit the cluster's add-on agent").conflicts(['pool', 'node', 'uses']))
    .option(...CLUSTER_OPTION)
    .option('--ttl <time>', 'how long it lasts (default: 24h)', seconds)
    .option('--uses <count>', 'how many nodes it admits (default: 1)', count)
    .option(...YES_OPTION)
    .action(create);
  forFleet(token.command('list'), 'list the tokens, without their secrets', 'token list --pool shop-17')
    .option(...CLUSTER_FILTER)
    .option('--pool <name>', 'only pools of this name', nonEmpty)
    .option(...JSON_OPTION)
    .action(show);
  forFleet(token.command('revoke <id>'), 'revoke a token, given whole or by its id', 'token revoke 3f9c01ab77de')
    .option(...YES_OPTION)
    .action(revoke);
  return token;
}
