// Our own table in nftables, and the openings that we need in the host's chains.
import { command } from '../kernel/command.ts';
import type { Difference, FirewallRule } from '../state.ts';
import type { Chain, Rule } from './nftables-tables.ts';
import { areTagged, MASQUERADE_MARK, TAG_PREFIX, tagOf } from './tag.ts';

const TABLE = 'ip rockpool';

/** NAT comes just before the priority, 100, at which CNIs and kube-proxy masquerade. */
const CHAINS: Record<FirewallRule['chain'], { type: string; hook: string; prio: number }> = {
  input: { type: 'filter', hook: 'input', prio: -140 },
  forward: { type: 'filter', hook: 'forward', prio: -140 },
  output: { type: 'filter', hook: 'output', prio: -140 },
  nat: { type: 'nat', hook: 'postrouting', prio: 90 },
};

const CONDITIONS = {
  dnat: 'ct status dnat',
  established: 'ct state established,related',
  streaming: 'tcp flags & syn == 0 ct state established',
  local: 'fib saddr type local',
  redirect: 'icmp type redirect',
};

const ACTIONS = {
  accept: 'accept',
  pass: 'return',
  drop: 'drop',
  'clamp-mss': 'tcp flags & (syn|rst) == syn tcp option maxseg size set rt mtu',
  unmark: `meta mark set meta mark & ${~MASQUERADE_MARK >>> 0}`,
  // "accept" would leave the packet to the next NAT chain.
  'keep-source': 'snat to ip saddr',
  masquerade: 'masquerade',
};

export function nftRule({ in: input, out, from, to, udpPort, is, action }: FirewallRule): string {
  return [
    input && `iifname "${input}"`,
    out && `oifname "${out}"`,
    from && `ip saddr { ${from.join(', ')} }`,
    to && `ip daddr { ${to.join(', ')} }`,
    udpPort && `udp dport ${udpPort}`,
    is && CONDITIONS[is],
    typeof action === 'string' ? ACTIONS[action] : `snat to ${action.snat}`,
  ]
    .filter(Boolean)
    .join(' ');
}

const tagged = (rule: string): string => `${rule} comment "${tagOf(rule)}"`;

/** One transaction, so no packet meets half of it. */
function transaction(lines: readonly string[]): Difference {
  return {
    changes: lines.map((line) => `nft ${line}`),
    apply: async () => void (await command('nft', ['-f', '-'], { input: `${lines.join('\n')}\n` })),
  };
}

export function compareTable(rules: readonly FirewallRule[], all: readonly Chain[]): Difference {
  const chains = all.filter(({ table }) => table === TABLE);
  if (rules.length === 0) return transaction(chains.length > 0 ? [`delete table ${TABLE}`] : []);
  const wanted = Object.entries(CHAINS);
  const isWhole =
    chains.length === wanted.length &&
    wanted.every(([name, { hook, prio }]) =>
      chains.some((it) => it.name === name && it.hook === hook && it.prio === prio && it.policy === 'accept'),
    );
  const lines = isWhole ? [] : [`add table ${TABLE}`, `delete table ${TABLE}`, `add table ${TABLE}`];
  for (const [name, { type, hook, prio }] of wanted) {
    const texts = rules.filter(({ chain }) => chain === name).map(nftRule);
    const tags = chains.find((chain) => chain.name === name)?.rules.map(({ comment }) => comment) ?? [];
    if (!isWhole) lines.push(`add chain ${TABLE} ${name} { type ${type} hook ${hook} priority ${prio}; }`);
    else if (areTagged(tags, texts)) continue;
    else lines.push(`flush chain ${TABLE} ${name}`);
    lines.push(...texts.map((text) => `add rule ${TABLE} ${name} ${tagged(text)}`));
  }
  return transaction(lines);
}

function refusesAll({ expr }: Rule): boolean {
  const kinds = expr.flatMap(Object.keys).filter((kind) => kind !== 'counter' && kind !== 'log');
  return kinds.length === 1 && (kinds[0] === 'drop' || kinds[0] === 'reject');
}

function openingsIn(chain: Chain, rules: readonly FirewallRule[]): string[] {
  const [place, found] = [`${chain.table} ${chain.name}`, chain.rules];
  const end = found.find(refusesAll);
  const accepted = rules.filter((rule) => rule.chain === chain.hook && rule.action === 'accept');
  const texts = end || chain.policy === 'drop' ? accepted.map(nftRule) : [];
  const ours = found.filter(({ comment }) => comment?.startsWith(TAG_PREFIX));
  const tags = ours.map(({ comment }) => comment);
  const areReached = !end || ours.every((rule) => found.indexOf(rule) < found.indexOf(end));
  if (areReached && areTagged(tags, texts)) return [];
  const add = end ? `insert rule ${place} position ${end.handle}` : `add rule ${place}`;
  return [
    ...texts.map((text) => `${add} ${tagged(text)}`),
    ...ours.map(({ handle }) => `delete rule ${place} handle ${handle}`),
  ];
}

/**
 * A chain that drops by default can be overruled only from inside. Our rules go at its end, so that they change its
 * default and nothing else: what the host or a NetworkPolicy refuses by name stays refused.
 */
export function compareOpenings(rules: readonly FirewallRule[], chains: readonly Chain[]): Difference {
  const filters = chains.filter(
    (chain) => chain.table !== TABLE && chain.type === 'filter' && ['input', 'forward'].includes(chain.hook ?? ''),
  );
  return transaction(filters.flatMap((chain) => openingsIn(chain, rules)));
}
