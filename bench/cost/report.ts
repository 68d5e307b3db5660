// Prices what was counted.
import { table } from '../../cli/output.ts';
import { sum, written } from '../figures.ts';
import type { Usage } from './measure.ts';
import { type Billed, MONTH_SECONDS, PRICES } from './units.ts';

const GREENGRASS_USD = 0.16;
const HEARTBEAT_SECONDS = 10;

export interface Bill extends Usage {
  readonly usd: number;
  readonly usdPerNode: number;
}

function priceOf({ what, units }: Usage['month'][number]): number {
  return (PRICES[what] * units) / 1e6;
}

export function billFor(usage: Usage): Bill {
  const usd = sum(usage.month.map(priceOf));
  return { ...usage, usd, usdPerNode: usd / (usage.pools * usage.nodesEach) };
}

/** The baseline, at the same prices: each node's own heartbeat, as one message, rule, action, short call and write. */
export function naiveUsdPerNode(): number {
  const each: [Billed, number][] = [
    ['IoT messages', 1],
    ['IoT rules and actions', 2],
    ['Lambda requests', 1],
    ['Lambda GB-seconds', 0.125 * 0.05],
    ['DynamoDB write units', 1],
  ];
  return sum(each.map(([what, units]) => priceOf({ what, units: (units * MONTH_SECONDS) / HEARTBEAT_SECONDS })));
}

export function describeBills(bills: readonly Bill[]): string {
  const billed = [...new Set(bills.flatMap(({ month }) => month.map(({ what }) => what)))].sort();
  const cell = ({ month }: Bill, what: Billed): string => {
    const line = month.find((each) => each.what === what) ?? { what, units: 0 };
    return `${priceOf(line).toFixed(2)} (${(line.units / 1e6).toFixed(2)}M)`;
  };
  return [
    'USD for 30 days, and in brackets the units, from what two minutes of one cluster came to:',
    table(
      ['', ...bills.map((it) => `${it.pools} POOLS OF ${it.nodesEach}, ${it.changesPerMinute}/MIN`)],
      [
        ...billed.map((what) => [what, ...bills.map((bill) => cell(bill, what))]),
        ['in all', ...bills.map(({ usd }) => usd.toFixed(2))],
        ['for each node', ...bills.map(({ usdPerNode }) => written(usdPerNode, 'usd'))],
      ],
    ),
    `A heartbeat from each node every ${HEARTBEAT_SECONDS} s would cost ${written(naiveUsdPerNode(), 'usd')} a node, ` +
      `and Greengrass lists ${written(GREENGRASS_USD, 'usd')} a device.`,
  ].join('\n\n');
}
