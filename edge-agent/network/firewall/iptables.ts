// Our chains in iptables, each reached by one jump from a chain of the host's.
import { command } from '../kernel/command.ts';
import type { Difference, FirewallRule } from '../state.ts';
import { type Iptables, PREFIX, TABLES } from './iptables-tables.ts';
import { areTagged, MASQUERADE_MARK, tagOf } from './tag.ts';

const CONDITIONS = {
  dnat: '-m conntrack --ctstate DNAT',
  established: '-m conntrack --ctstate ESTABLISHED,RELATED',
  streaming: '-p tcp --tcp-flags SYN NONE -m conntrack --ctstate ESTABLISHED',
  local: '-m addrtype --src-type LOCAL',
  redirect: '-p icmp --icmp-type redirect',
};

/** In the mangle table "accept" only gets a packet past our own drops. The filter table has the openings. */
const ACTIONS = {
  accept: '-j RETURN',
  pass: '-j RETURN',
  drop: '-j DROP',
  'clamp-mss': '-p tcp --tcp-flags SYN,RST SYN -j TCPMSS --clamp-mss-to-pmtu',
  unmark: `-j MARK --set-xmark 0/${MASQUERADE_MARK}`,
  'keep-source': '-j ACCEPT',
  masquerade: '-j MASQUERADE',
};

/** One for each pair of ranges, since ipset cannot be counted on. */
function textsOf({ in: input, out, from, to, udpPort, is, action }: FirewallRule, target?: string): string[] {
  const links = [input && `-i ${input}`, out && `-o ${out}`];
  const verdict = target ?? (typeof action === 'string' ? ACTIONS[action] : `-j SNAT --to-source ${action.snat}`);
  const rest = [udpPort && `-p udp --dport ${udpPort}`, is && CONDITIONS[is], verdict];
  return (from?.map((range) => `-s ${range}`) ?? ['']).flatMap((source) =>
    (to?.map((range) => `-d ${range}`) ?? ['']).map((destination) =>
      [...links, source, destination, ...rest].filter(Boolean).join(' '),
    ),
  );
}

interface Placement {
  readonly table: string;
  readonly parent: string;
  readonly chain: FirewallRule['chain'];
}

const PLACEMENTS: readonly Placement[] = [
  { table: 'mangle', parent: 'INPUT', chain: 'input' },
  { table: 'mangle', parent: 'FORWARD', chain: 'forward' },
  { table: 'mangle', parent: 'OUTPUT', chain: 'output' },
  { table: 'nat', parent: 'POSTROUTING', chain: 'nat' },
  { table: 'filter', parent: 'INPUT', chain: 'input' },
  { table: 'filter', parent: 'FORWARD', chain: 'forward' },
];

const REFUSES_ALL = /^(-m comment --comment ("[^"]*"|\S+) )?-j (DROP|REJECT)( |$)/;

function linesFor({ table, parent, chain }: Placement, found: Iptables, rules: readonly FirewallRule[]): string[] {
  const name = `${PREFIX}${chain.toUpperCase()}`;
  const jump = `-j ${name}`;
  const ours = found.tables.get(table)?.get(name);
  const { policy, rules: above = [] } = found.tables.get(table)?.get(parent) ?? {};
  const theirs = above.filter((rule) => rule !== jump);
  const end = theirs.findIndex((rule) => REFUSES_ALL.test(rule));
  const isOpening = table === 'filter';
  const isClosed = policy === 'DROP' || end >= 0;
  const texts = rules
    .filter((rule) => rule.chain === chain && (!isOpening || (isClosed && rule.action === 'accept')))
    .flatMap((rule) => textsOf(rule, isOpening ? '-j ACCEPT' : undefined));

  const unhook = above.filter((rule) => rule === jump).map(() => `-D ${parent} ${jump}`);
  if (texts.length === 0) return ours ? [...unhook, `-F ${name}`, `-X ${name}`] : [];

  const tags = ours?.rules.map((rule) => /--comment "?([^\s"]+)/.exec(rule)?.[1]) ?? [];
  const fill = [`:${name} - [0:0]`, ...texts.map((text) => `-A ${name} -m comment --comment ${tagOf(text)} ${text}`)];
  // An opening goes last, to change the chain's default and nothing else. NAT must come before any masquerade.
  const place = isOpening ? (end >= 0 ? end : theirs.length) : 0;
  const isInPlace = unhook.length === 1 && (table === 'mangle' || above.indexOf(jump) <= place);
  return [
    ...(areTagged(tags, texts) ? [] : fill),
    ...(isInPlace ? [] : [...unhook, `-I ${parent} ${place + 1} ${jump}`]),
  ];
}

/** With `isHome` it holds all our rules. Otherwise it holds only the openings that its own policy makes necessary. */
export function compareIptables(found: Iptables, rules: readonly FirewallRule[], isHome: boolean): Difference {
  const sections = TABLES.map((table) => ({
    table,
    lines: PLACEMENTS.filter((placement) => placement.table === table).flatMap((placement) =>
      linesFor(placement, found, isHome || table === 'filter' ? rules : []),
    ),
  })).filter(({ lines }) => lines.length > 0);
  const input = sections.map(({ table, lines }) => `*${table}\n${lines.join('\n')}\nCOMMIT\n`).join('');
  return {
    changes: sections.flatMap(({ table, lines }) => lines.map((line) => `${found.program} -t ${table} ${line}`)),
    apply: async () => void (await command(`${found.program}-restore`, ['--noflush', '--wait', '10'], { input })),
  };
}
