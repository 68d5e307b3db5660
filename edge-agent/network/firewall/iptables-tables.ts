// Reads the part of iptables that concerns us. kube-proxy keeps a chain for every endpoint in the nat table, which is
// far too much to list at each repair.
import { readIfPresent } from '../../../lib/runtime/files.ts';
import { command, unlessMissing } from '../kernel/command.ts';

export const PREFIX = 'ROCKPOOL-';
export const TABLES = ['mangle', 'nat', 'filter'];
const NAT_CHAINS = ['POSTROUTING', `${PREFIX}NAT`];
/** The back end is not in the kernel, the chain is not in the table, or the table is not iptables' own. */
const ABSENT = /not supported|does not exist|No chain|incompatible/;

interface Chain {
  readonly policy: string;
  readonly rules: string[];
}

export interface Iptables {
  /** `iptables-legacy`, `iptables-nft`, or plain `iptables`. */
  readonly program: string;
  /** By table, and then by chain. */
  readonly tables: ReadonlyMap<string, ReadonlyMap<string, Chain>>;
}

function parseRules(listing: string): Map<string, Chain> {
  const chains = new Map<string, Chain>();
  for (const line of listing.split('\n')) {
    const [verb, name = '', ...rest] = line.split(' ');
    if (verb === '-P' || verb === '-N') chains.set(name, { policy: rest[0] ?? '-', rules: [] });
    else if (verb === '-A') chains.get(name)?.rules.push(rest.join(' '));
  }
  return chains;
}

async function readTable(program: string, table: string, signal: AbortSignal): Promise<Map<string, Chain>> {
  const rulesOf = (...chain: string[]): Promise<string> =>
    command(program, ['--wait', '10', '-t', table, '-S', ...chain], { signal }).catch((error: unknown) => {
      if (error instanceof Error && ABSENT.test(error.message)) return '';
      throw error;
    });
  const listings = await Promise.all(table === 'nat' ? NAT_CHAINS.map((chain) => rulesOf(chain)) : [rulesOf()]);
  return parseRules(listings.join('\n'));
}

/** Undefined on a host without the program. To ask for a table that is not `present` could make the kernel create it. */
export async function readIptables(
  program: string,
  present: readonly string[],
  signal: AbortSignal,
): Promise<Iptables | undefined> {
  const names = TABLES.filter((table) => present.includes(table));
  try {
    if (names.length === 0) await command(program, ['--version'], { signal });
    const read = names.map(async (table) => [table, await readTable(program, table, signal)] as const);
    return { program, tables: new Map((await Promise.all(read)).filter(([, chains]) => chains.size > 0)) };
  } catch (error) {
    if (error instanceof Error && ABSENT.test(error.message)) return undefined;
    return unlessMissing(error);
  }
}

export async function legacyTables(): Promise<string[]> {
  return (await readIfPresent('/proc/net/ip_tables_names'))?.toString().split('\n') ?? [];
}

/** Whether anything but Rockpool has rules in it. */
export function isInUse({ tables }: Iptables): boolean {
  return [...tables.values()]
    .flatMap((chains) => [...chains])
    .filter(([name]) => !name.startsWith(PREFIX))
    .some(([, { policy, rules }]) => policy === 'DROP' || rules.some((rule) => !rule.startsWith(`-j ${PREFIX}`)));
}
