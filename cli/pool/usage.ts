// `rockpool pool usage`: what each site's link has carried this month, or one pool's history.
import { Command, Option } from 'commander';
import type { OperatorClient } from '../../lib/operator/client.ts';
import type { UsageQuery, UsageStep } from '../../lib/operator/usage.ts';
import { sizeText } from '../../lib/runtime/size-text.ts';
import { chooseCluster, connect } from '../fleet.ts';
import { CLUSTER_FILTER, forFleet, JSON_OPTION, type ListOptions, nonEmpty } from '../options.ts';
import { fittedTable, note, print, printJson, table } from '../output.ts';

/** How much of an ISO time names one step. */
const TIME_LENGTHS: Readonly<Record<UsageStep, number>> = { minute: 16, hour: 16, day: 10, month: 7 };

async function showMonth(operator: OperatorClient, { cluster, json }: ListOptions): Promise<void> {
  const { measured } = await import('../status/cells.ts');
  const pools = (await operator.status({ cluster })).pools
    .map(({ cluster, name, usage }) => ({ cluster, name, usage }))
    .sort((a, b) => (b.usage?.used ?? 0) - (a.usage?.used ?? 0));
  if (json) return printJson(pools);
  if (pools.length === 0) return note('There are no pools. Make one with "rockpool pool create".');
  const rows = pools.map(({ cluster, name, usage }) => {
    const budget = usage?.budget ? `${sizeText(usage.budget.bytes)} (${usage.budget.state})` : '';
    const used = measured(usage, 'used') || 'not measured yet';
    return [cluster, name, usage?.month ?? '', used, measured(usage, 'saved'), measured(usage, 'forecast'), budget];
  });
  print(fittedTable(['CLUSTER', 'POOL', 'MONTH', 'USED', 'SAVED', 'FORECAST', 'BUDGET'], rows));
}

async function showHistory(operator: OperatorClient, query: UsageQuery, json = false): Promise<void> {
  const history = await operator.usage(query);
  if (json) return printJson(history);
  const first = history.points.findIndex(({ used, saved }) => used + saved > 0);
  if (first < 0) return note(`Nothing has been measured in the last ${history.points.length} ${query.step}s.`);
  const rows = history.points.slice(first).map(({ at, used, saved }) => {
    return [at.slice(0, TIME_LENGTHS[query.step]), sizeText(used), sizeText(saved)];
  });
  print(table([`${query.step.toUpperCase()} (UTC)`, 'USED', 'SAVED'], rows));
}

export function usageCommand(): Command {
  const description = "show each pool's data this month, the largest first, or the history of one";
  const examples = ['pool usage', 'pool usage shop-17', 'pool usage --by month --json'];
  return forFleet(new Command('usage'), description, ...examples)
    .argument('[name]', 'the pool whose history to show, by day unless given --by', nonEmpty)
    .option(...CLUSTER_FILTER)
    .addOption(
      new Option('--by <step>', 'the history, added up over all pools if none is named').choices(
        Object.keys(TIME_LENGTHS),
      ),
    )
    .option(...JSON_OPTION)
    .action(async (pool: string | undefined, options: ListOptions & { by?: UsageStep }) => {
      using operator = await connect(options);
      if (!pool && !options.by) return await showMonth(operator, options);
      const cluster = pool ? await chooseCluster(operator, options.cluster) : options.cluster;
      await showHistory(operator, { step: options.by ?? 'day', cluster, pool }, options.json);
    });
}
