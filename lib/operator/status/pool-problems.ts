// What is wrong in one pool. A cause hides its effects: a dark pool is one problem, not one for each node.

import type { Note } from '../../protocol/notes/note.ts';
import { sizeText } from '../../runtime/size-text.ts';
import { darkSince, isLive, type NodeStatus, type PoolStatus } from '../status.ts';
import type { Finding, ProblemKind } from './problems.ts';

/** More than twice the age at which an agent stops serving from its replica, at the default grace period. */
const LAGGING_MS = 60_000;
const MOST_NAMED = 3;

/** The text follows the names of one node or of several. */
type Trouble = readonly [kind: ProblemKind, text: string, since?: string];

function* noteTroubles({ doctor, upgrade, workloads }: Note): Iterable<Trouble> {
  const why = (reason: string | undefined): string => (reason ? `: ${reason}` : '');
  const failing = why(doctor?.failing[0]?.summary);
  if (doctor?.verdict === 'no') yield ['not-offline-ready', `would not survive an offline reboot${failing}`];
  if (doctor?.verdict === 'unknown') yield ['doctor-unsure', `may not survive an offline reboot${failing}`];
  // A node that cannot upgrade itself always says so, and that matters only once it has been asked to.
  if (upgrade?.phase === 'failed' || (upgrade?.phase === 'refused' && upgrade.attempt !== undefined)) {
    const verb = upgrade.phase === 'failed' ? 'went back from' : 'refused';
    const wanted = upgrade.wanted ? `agent ${upgrade.wanted}` : 'a new agent';
    yield ['agent-upgrade-failed', `${verb} ${wanted}${why(upgrade.reason)}`];
  }
  for (const { workload, state, reason } of workloads?.upgrades ?? []) {
    const verb = state === 'reverted' ? 'reverted' : 'cannot upgrade';
    if (state === 'waiting') yield ['approval-waiting', `will upgrade ${workload} once that is approved`];
    else yield ['workload-upgrade-failed', `${verb} ${workload}${why(reason)}`];
  }
}

function nodeTroubles({ state, since, reason, note, feedLagMs = 0, network }: NodeStatus): Trouble[] {
  if (since === null) return [['node-joining', `joined, but ${reason ?? 'the cloud has not yet seen it alive'}`]];
  if (state === 'dead') return [['node-dead', 'died or left the LAN', since]];
  const troubles: Trouble[] = note ? [...noteTroubles(note)] : [];
  // Whether a dark site would survive a power cut matters more than ever. The rest is out of date.
  if (state === 'dark') return troubles.filter(([kind]) => kind === 'not-offline-ready');
  if (state === 'relayed') troubles.push(['node-relayed', 'cannot reach the API server (relayed)', since]);
  if (feedLagMs > LAGGING_MS) troubles.push(['feed-lagging', 'fell over a minute behind the feed']);
  for (const problem of network?.problems ?? []) troubles.push(['network-trouble', `reported: ${problem}`]);
  return troubles;
}

function named(nodes: readonly string[]): string {
  const more = nodes.length - MOST_NAMED;
  return `${nodes.slice(0, MOST_NAMED).join(', ')}${more > 0 ? ` and ${more} more` : ''}`;
}

function memberFindings(members: readonly NodeStatus[]): Finding[] {
  const groups = new Map<string, { kind: ProblemKind; text: string; nodes: string[]; since?: string }>();
  for (const member of members) {
    for (const [kind, text, since] of nodeTroubles(member)) {
      const group = groups.get(text) ?? { kind, text, nodes: [], since };
      group.nodes.push(member.name);
      if (since && group.since && since > group.since) group.since = since;
      groups.set(text, group);
    }
  }
  return [...groups.values()].map(({ kind, text, nodes, since }) => {
    return { kind, node: nodes.length === 1 ? nodes[0] : undefined, nodes, summary: `${named(nodes)} ${text}`, since };
  });
}

function* linkFindings(pool: PoolStatus): Iterable<Finding> {
  const { nodes, leader, leaderlessSince, network } = pool;
  const since = darkSince(pool);
  if (since) yield { kind: 'pool-dark', summary: 'dark: no report, and no kubelet reaches the API server', since };
  const live = nodes.filter(isLive);
  if (live.length === 0) return;
  if (!leader) yield { kind: 'pool-silent', summary: 'no leader reports to the cloud', since: leaderlessSince };
  if (!network) return;
  const { gateways, tunnels } = network;
  if (gateways.length > 0 && !live.some(({ name }) => gateways.includes(name))) {
    yield { kind: 'no-gateway', summary: `no gateway is alive, of ${named(gateways)}` };
  }
  if (tunnels.none > 0) yield { kind: 'network-trouble', summary: `no tunnel leads to ${tunnels.none} of the pools` };
}

function* budgetFindings({ usage }: PoolStatus): Iterable<Finding> {
  if (!usage?.budget) return;
  const budget = `its budget of ${sizeText(usage.budget.bytes)}`;
  if (usage.budget.state === 'exceeded') {
    yield { kind: 'budget-exceeded', summary: `has used ${sizeText(usage.used)}, over ${budget}` };
  } else if (usage.budget.state === 'at-risk') {
    yield {
      kind: 'budget-at-risk',
      summary: `is heading for ${sizeText(usage.forecast ?? 0)}, over ${budget}`,
    };
  }
}

export function poolProblems(pool: PoolStatus): Finding[] {
  const findings = [...linkFindings(pool), ...budgetFindings(pool), ...memberFindings(pool.nodes)];
  return findings.map((finding) => ({ cluster: pool.cluster, pool: pool.name, ...finding }));
}
