// Puts our rules in whichever firewall the host uses, and takes them out of any other.
import { MissingProgram } from '../kernel/command.ts';
import { inTurn } from '../kernel/difference.ts';
import type { Driver } from '../state.ts';
import { compareIptables } from './iptables.ts';
import { type Iptables, isInUse, legacyTables, readIptables, TABLES } from './iptables-tables.ts';
import { compareOpenings, compareTable } from './nftables.ts';
import { readChains, readTables, type Table } from './nftables-tables.ts';

/** None of these refuses packets by default, and two of them grow with the cluster. */
const NEVER_CLOSED = ['kube-proxy', 'nat', 'raw'];

async function readBackEnds(
  tables: readonly Table[] | undefined,
  signal: AbortSignal,
): Promise<{ legacy?: Iptables; modern?: Iptables }> {
  const inNftables = tables?.filter(({ family }) => family === 'ip').map(({ name }) => name) ?? TABLES;
  const [legacy, modern] = await Promise.all([
    readIptables('iptables-legacy', await legacyTables(), signal),
    readIptables('iptables-nft', inNftables, signal),
  ]);
  return legacy || modern ? { legacy, modern } : { legacy: await readIptables('iptables', TABLES, signal) };
}

export const firewallDriver: Driver = {
  name: 'firewall',
  concern: ({ firewall }) => firewall,
  async compare({ firewall: rules }, signal) {
    const tables = await readTables(signal);
    const { legacy, modern } = await readBackEnds(tables, signal);
    const home = legacy && isInUse(legacy) ? legacy : (tables ?? modern ?? legacy);
    if (!home && rules.length > 0) throw new MissingProgram('nft');
    const differences = [legacy, modern].flatMap((it) => (it ? compareIptables(it, rules, it === home) : []));
    if (!tables) return inTurn(...differences);
    // iptables refuses a table of its own once nft has written to it.
    const native = tables.filter(
      ({ family, name }) => family !== 'ip' || !(NEVER_CLOSED.includes(name) || modern?.tables.has(name)),
    );
    const chains = (await Promise.all(native.map((table) => readChains(table, signal)))).flat();
    // Another program's table may be closed to us, and that must not keep our own rules out.
    return inTurn(compareTable(tables === home ? rules : [], chains), ...differences, compareOpenings(rules, chains));
  },
};
