// The words and small tables that the views of `rockpool status` share.
import type { Problem } from '../../lib/operator/status/problems.ts';
import { type FleetStatus, type NodeStatus, type PoolStatus, shownState } from '../../lib/operator/status.ts';
import type { PoolUsage } from '../../lib/operator/usage.ts';
import { sizeText } from '../../lib/runtime/size-text.ts';
import { age, table } from '../output.ts';
import { placeText } from '../place.ts';

/** It is also what `--json` prints. */
export interface View extends FleetStatus {
  readonly problems: readonly Problem[];
}

export type Section = string | false | undefined;

export function sections(...parts: readonly Section[]): string {
  return parts.filter(Boolean).join('\n\n');
}

export const number = (count: number): string => count.toLocaleString('en-US');

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** The commonest first. */
export function tally(values: readonly (string | undefined)[]): [value: string, count: number][] {
  const counts = new Map<string, number>();
  for (const value of values) if (value !== undefined) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a);
}

export function statesText(nodes: readonly NodeStatus[]): string {
  const counts = tally(nodes.map(shownState)).map(([state, count]) => `${number(count)} ${state}`);
  return counts.join(', ') || 'none';
}

export function versionsText(nodes: readonly NodeStatus[], of: 'agent' | 'kubelet', most = 3): string {
  const counts = tally(nodes.map(({ note }) => note?.versions?.[of]));
  const shown = counts.slice(0, most).map(([name, count]) => (counts.length > 1 ? `${name} (${number(count)})` : name));
  return shown.join(', ') + (counts.length > most ? `, and ${counts.length - most} more` : '');
}

export function lagText(ms: number | undefined): string {
  return ms === undefined || ms < 0 ? '' : `${Math.round(ms / 1000)}s`;
}

/** Nothing, rather than zero, where nothing has been measured. */
export function measured(usage: PoolUsage | undefined, amount: 'used' | 'saved' | 'forecast'): string {
  const bytes = usage?.measuredAt ? usage[amount] : null;
  return bytes === null ? '' : sizeText(bytes);
}

export function activeGateway({ network, nodes }: PoolStatus): string {
  if (!network?.gateways.length) return '';
  return nodes.find((node) => node.network?.role === 'active')?.name ?? 'none active';
}

export function problemSections(all: readonly Problem[], most: number, now: number): Section[] {
  if (all.length === 0) return ['No problems.'];
  // Each kind has its turn, so that 300 dark pools do not hide one halted rollout.
  const kinds = tally(all.map(({ kind }) => kind));
  const share = all.length <= most ? most : Math.max(2, Math.floor(most / kinds.length));
  const firsts = new Set(kinds.flatMap(([name]) => all.filter(({ kind }) => kind === name).slice(0, share)));
  const shown = all.filter((problem) => firsts.has(problem));
  const rows = shown.map(({ severity, cluster, pool, since, summary }) => {
    return [severity, placeText({ cluster, pool }) || 'the fleet', since ? age(since, now) : '', summary];
  });
  const hidden = kinds.filter(([, count]) => count > share).map(([kind, count]) => `${number(count - share)} ${kind}`);
  const advice = new Map(shown.map(({ kind, advice }) => [kind, advice]));
  return [
    table(['SEVERITY', 'WHERE', 'FOR', 'PROBLEM'], rows) +
      (hidden.length > 0 ? `\nNot shown: ${hidden.join(', ')}. Add --all to list them.` : ''),
    table(['IF', 'THEN'], [...advice]),
  ];
}

export const NODE_HEADER = ['NODE', 'STATE', 'FOR', 'ROLE', 'FEED LAG', 'AGENT', 'KUBELET', 'OFFLINE-READY'] as const;

export function roleText({ leader }: PoolStatus, { name, network }: NodeStatus): string {
  const gateway = network?.role === 'active' ? 'gateway' : network?.role === 'standby' && 'standby gateway';
  return [name === leader && 'leader', gateway].filter(Boolean).join(', ');
}

export function nodeRow(pool: PoolStatus, node: NodeStatus, now: number): string[] {
  const { name, since, feedLagMs, note: { versions, upgrade, doctor } = {} } = node;
  const moving = upgrade?.wanted && upgrade.phase !== 'current' ? ` (${upgrade.wanted}: ${upgrade.phase})` : '';
  const standing = [name, shownState(node), since ? age(since, now) : '', roleText(pool, node), lagText(feedLagMs)];
  return [...standing, (versions?.agent ?? '') + moving, versions?.kubelet ?? '', doctor?.verdict ?? ''];
}
