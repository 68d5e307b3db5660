// `rockpool pool apply`: compares a file with the fleet, and writes only the pools that differ.
import type { Outcome } from '../../lib/operator/api.ts';
import type { OperatorClient, PoolAddress } from '../../lib/operator/client.ts';
import { differences, withDefaults } from '../../lib/operator/pool-spec.ts';
import type { PoolView } from '../../lib/operator/pools.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { confirm } from '../fleet.ts';
import type { ClusterOptions } from '../options.ts';
import { note, print } from '../output.ts';
import { type DeclaredPool, readPoolsFile } from './file.ts';
import { lostBetween } from './losses.ts';

const BATCH_SIZE = 8;

export interface ApplyOptions extends ClusterOptions {
  readonly file: string;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

interface Step {
  readonly pool: DeclaredPool;
  readonly outcome: Outcome;
  readonly changes: readonly string[];
  readonly losses: readonly string[];
}

const nameOf = ({ cluster, name }: PoolAddress): string => `${cluster}/${name}`;

function stepFor(pool: DeclaredPool, current: PoolView | undefined): Step {
  if (current?.phase === 'removing') {
    throw new InputError(`Pool ${nameOf(pool)} is being removed. Finish that with "rockpool pool remove" first.`);
  }
  const changes = differences(current ?? withDefaults({}), pool);
  const outcome = current?.phase !== 'active' ? 'created' : changes.length > 0 ? 'changed' : 'unchanged';
  return { pool, outcome, changes, losses: current ? lostBetween(current, pool) : [] };
}

async function confirmLosses(steps: readonly Step[], options: ApplyOptions): Promise<void> {
  const losing = steps.filter(({ losses }) => losses.length > 0);
  for (const { pool, losses } of losing) note(`The file switches off ${losses.join(' and ')} in pool ${nameOf(pool)}.`);
  if (losing.length > 0) await confirm('Apply it?', options);
}

export async function applyPools(operator: OperatorClient, options: ApplyOptions): Promise<void> {
  const { file, cluster, dryRun } = options;
  const clusters = (await operator.listClusters()).filter(({ phase }) => phase !== 'removing').map(({ name }) => name);
  const declared = await readPoolsFile(file, clusters, cluster);
  const existing = new Map((await operator.listPools()).map((pool) => [nameOf(pool), pool]));
  const steps = declared.map((pool) => stepFor(pool, existing.get(nameOf(pool))));
  const suffix = dryRun ? ' (dry run)' : '';
  if (!dryRun) await confirmLosses(steps, options);

  for (let start = 0; start < steps.length; start += BATCH_SIZE) {
    const batch = steps.slice(start, start + BATCH_SIZE);
    const results = await Promise.allSettled(
      batch.map(({ pool, outcome }) => (dryRun || outcome === 'unchanged' ? undefined : operator.putPool(pool))),
    );
    const failures: string[] = [];
    for (const [index, { pool, outcome, changes }] of batch.entries()) {
      const result = results[index];
      if (result?.status === 'rejected') failures.push(`pool ${nameOf(pool)}: ${messageOf(result.reason)}`);
      else print([`pool ${nameOf(pool)} ${outcome}${suffix}`, ...changes].join('\n  '));
    }
    if (failures.length > 0) throw new InputError([...failures, 'Apply the file again to do the rest.'].join('\n'));
  }
  const total = (wanted: Outcome): string => `${steps.filter(({ outcome }) => outcome === wanted).length} ${wanted}`;
  print(`${total('created')}, ${total('changed')}, ${total('unchanged')}${suffix}`);
}
