// Pools of agents for the rollout's state machine alone: no I/O, and a clock that moves only when it is told to.
import { agentOrdersOf } from '../../../functions/rollouts/agent-orders.ts';
import type { SeenNode } from '../../../functions/rollouts/agent-verdict.ts';
import { agentBaselineOf, baselineOf, command, publish } from '../../../functions/rollouts/commands.ts';
import type { Publication } from '../../../functions/rollouts/items.ts';
import { step } from '../../../functions/rollouts/rollout.ts';
import type { SeenTarget } from '../../../functions/rollouts/verdict.ts';
import { rolloutView } from '../../../functions/rollouts/views.ts';
import type { Labels } from '../../../lib/kube/selectors.ts';
import type { RolloutCommand, RolloutView } from '../../../lib/operator/rollouts.ts';
import type { NodeState } from '../../../lib/protocol/names.ts';
import type { UpgradeNote } from '../../../lib/protocol/notes/upgrade.ts';
import type { AgentRef } from '../../../lib/protocol/releases/agent-list.ts';
import { DEFAULT_POOL_SETTINGS } from '../../../lib/protocol/roster.ts';
import type { AgentAssignment } from '../../../lib/protocol/versions/agent-assignment.ts';
import { withPreviousAgents } from '../../../lib/protocol/versions/agent-offers.ts';
import { withPrevious } from '../../../lib/protocol/versions/offers.ts';
import type { RolloutPlan } from '../../../lib/protocol/versions/plan.ts';
import { MINUTE, refOf } from './story.ts';

export const agentRef = (version: string): AgentRef => ({ ...refOf(version), node: '20.19.0' });

export interface StoryPool {
  readonly labels?: Labels;
  readonly cluster?: SeenTarget['cluster'];
  readonly channel?: string;
  readonly maintenanceWindow?: string;
  /** @default a and b */
  readonly nodes?: readonly string[];
}

interface Publishing {
  readonly supersede?: boolean;
  /** A release of add-ons for 1.34. */
  readonly addons?: string;
}

const SHOPS = { name: 'shops', labels: {} };

/** A node is named `POOL/NODE`, and a pool's name stands for all its nodes. */
export class AgentStory {
  /** A Monday. */
  now = Date.parse('2026-01-05T12:00:00Z');
  publication!: Publication;
  /** Targets with add-ons. */
  clusters: SeenTarget[] = [];
  readonly #nodes = new Map<string, SeenNode>();

  /** It begins with every node on 0.1.0, as installed, and no list. */
  constructor(readonly pools: Record<string, StoryPool>) {
    for (const [pool, { nodes = ['a', 'b'] }] of Object.entries(pools)) {
      for (const node of nodes) this.join(`${pool}/${node}`);
    }
  }

  get view(): RolloutView {
    return rolloutView(this.publication, this.#targets(), this.now);
  }

  get updated(): string[] {
    return Object.keys(this.pools).filter((pool) => this.assignment(pool)?.take === 'current');
  }

  assignment(name: string): AgentAssignment | undefined {
    const { cluster = SHOPS, labels = {}, channel, maintenanceWindow } = this.pools[name] ?? {};
    const settings = { ...DEFAULT_POOL_SETTINGS, channel, maintenanceWindow };
    return agentOrdersOf(this.publication, cluster, { name, labels, settings }, this.now)?.assignment;
  }

  publish(versions: Record<string, string>, plan: RolloutPlan = {}, { supersede = false, addons }: Publishing = {}) {
    const before: Publication | undefined = this.publication;
    const wanted = Object.fromEntries(Object.entries(versions).map(([channel, one]) => [channel, agentRef(one)]));
    const offers = withPreviousAgents(wanted, agentBaselineOf(before));
    const sequence = (before?.list.sequence ?? 0) + 1;
    const proposal = {
      list: { sequence, sha256: 'ab', size: 1 },
      intent: JSON.stringify([versions, plan, addons]),
      channels: withPrevious(addons ? { stable: { '1.34': refOf(addons) } } : {}, baselineOf(before)),
      agents: offers && { channels: offers, signed: Buffer.from(String(sequence)) },
    };
    this.publication = publish(before, { ...proposal, publishedAt: this.now, keys: [], plan, supersede }, this.now);
    this.wait(0);
  }

  command(given: RolloutCommand): void {
    this.publication = command(this.publication, given, this.now);
    this.wait(0);
  }

  join(node: string): void {
    this.#nodes.set(node, { name: node.split('/')[1] ?? '', state: 'direct' });
    this.say(node, { running: '0.1.0', phase: 'current' });
  }

  /** With no section, it is an agent from before upgrades. */
  say(who: string, section: UpgradeNote | undefined): void {
    const upgrade = section && { since: this.now, attempt: this.publication?.rollout.retries ?? 0, ...section };
    this.#change(who, () => ({ said: { note: { upgrade }, writtenAt: this.now, confirmedAt: this.now } }));
  }

  run(who: string, version: string): void {
    this.say(who, { running: version, phase: 'current' });
  }

  become(who: string, state: NodeState): void {
    this.#change(who, () => ({ state }));
    this.wait(0);
  }

  /** Every node that is up confirms its note at the end of the wait, but for the `silent`. */
  wait(minutes: number, silent: readonly string[] = []): void {
    this.now += minutes * MINUTE;
    for (const [key, { state, said }] of this.#nodes) {
      const isHeard = minutes > 0 && state === 'direct' && !silent.some((who) => isNamed(key, who));
      if (isHeard && said) this.#change(key, () => ({ said: { ...said, confirmedAt: this.now } }));
    }
    this.publication = step(this.publication, this.#targets(), this.now).publication;
  }

  #change(who: string, change: () => Partial<SeenNode>): void {
    for (const [key, node] of this.#nodes) if (isNamed(key, who)) this.#nodes.set(key, { ...node, ...change() });
  }

  #targets(): SeenTarget[] {
    const agents = Object.entries(this.pools).map(([name, { cluster = SHOPS, labels = {}, ...settings }]) => {
      const nodes = [...this.#nodes].filter(([key]) => isNamed(key, name)).map(([, node]) => node);
      return { cluster, pool: { name, labels }, agents: { ...settings, nodes, silenceMs: 12.5 * MINUTE } };
    });
    return [...this.clusters, ...agents];
  }
}

const isNamed = (key: string, who: string): boolean => key === who || key.startsWith(`${who}/`);
