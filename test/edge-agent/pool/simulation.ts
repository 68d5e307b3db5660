// A site in virtual time: real elections and the cloud's real lease decision, over links that the test can spoil.
import { type Answer, Election, type Role, type Surroundings } from '../../../edge-agent/pool/election.ts';
import { leaderAt, NO_LEASE } from '../../../functions/pools/items.ts';
import { decideLease } from '../../../functions/pools/leader-lease.ts';
import type { Report } from '../../../lib/protocol/messages.ts';
import type { Pulse } from '../../../lib/protocol/pulse.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';

export const timing = timingFor(50);

const STEP_MS = 100;
/** TCP, TLS, MQTT's connect and its subscribe. */
const HANDSHAKE_ROUND_TRIPS = 4;

export interface Weather {
  /** Each way. */
  delayMs: number;
  /** Up to this much more, which reorders messages. */
  jitterMs: number;
  loss: number;
  repeats: number;
}

/** One run of a node's agent. */
export class Agent {
  readonly election: Election;
  readonly peers = new Map<string, Surroundings['peers'][number] & { readonly heardAt: number }>();
  readonly sentAt = new Map<number, number>();
  role: Role = 'follower';
  latest: { readonly pulse: Pulse; readonly issuedAt: number } | undefined;
  /** Undefined while connected. */
  connectsAt: number | undefined;
  connectedAt = 0;
  failures = 0;
  random = 0;
  lastId = 0;

  constructor(readonly node: string) {
    this.election = new Election(node);
  }
}

export class Site {
  now = 0;
  lease = NO_LEASE;
  preferred: string[] = [];
  reconnects = 0;
  readonly weather: Weather = { delayMs: 40, jitterMs: 20, loss: 0, repeats: 0 };
  /** Nodes whose uplink silently drops everything. */
  readonly cut = new Set<string>();
  /** Nodes that see only each other on the LAN. */
  readonly apart = new Set<string>();
  readonly agents = new Map<string, Agent>();
  /** Who has acted as leader, by epoch. */
  readonly leaders = new Map<number, string>();
  readonly sent: { readonly node: string; readonly type: Report['type'] }[] = [];
  #inFlight: { readonly at: number; readonly arrive: () => void }[] = [];

  constructor(
    readonly nodes: readonly string[],
    private seed: number,
  ) {
    for (const node of nodes) this.start(node);
  }

  /** From 0 to 1, by a linear congruential generator. */
  random(): number {
    this.seed = (Math.imul(this.seed, 1_664_525) + 1_013_904_223) >>> 0;
    return this.seed / 2 ** 32;
  }

  start(node: string): void {
    const agent = new Agent(node);
    agent.connectsAt = this.now + this.#handshakeMs();
    this.agents.set(node, agent);
  }

  kill(node: string): void {
    this.agents.delete(node);
  }

  /** The node that holds the cloud's lease and knows it. */
  get leader(): string | undefined {
    const agent = this.agents.get(leaderAt(this.lease, this.now) ?? '');
    return agent?.role === 'leader' && agent.election.epoch === this.lease.epoch ? agent.node : undefined;
  }

  /** In alphabetical order. */
  get roles(): Role[] {
    return [...this.agents.values()].map(({ role }) => role).sort();
  }

  /** Throws if two nodes ever lead in one epoch. */
  run(ms: number, eachStep?: () => void): void {
    for (const end = this.now + ms; this.now < end; ) {
      this.now += STEP_MS;
      const due = this.#inFlight.filter(({ at }) => at <= this.now).sort((a, b) => a.at - b.at);
      this.#inFlight = this.#inFlight.filter(({ at }) => at > this.now);
      for (const { arrive } of due) arrive();
      for (const agent of this.agents.values()) this.#step(agent);
      eachStep?.();
    }
  }

  #step(agent: Agent): void {
    const { node, election } = agent;
    if (agent.connectsAt !== undefined && this.now >= agent.connectsAt) {
      agent.connectedAt = this.now;
      agent.connectsAt = this.cut.has(node) ? this.#nextConnection(agent) : undefined;
    }
    for (const [name, { heardAt }] of agent.peers)
      if (this.now - heardAt > timing.peerSilence) agent.peers.delete(name);
    const connected = agent.connectsAt === undefined;
    const around = { timing, connected, peers: [...agent.peers.values()], preferred: this.preferred };
    const { role, send, reconnect } = election.step(this.now, { ...around, news: false, random: agent.random });
    agent.role = role;

    const leads = role === 'leader' ? election.epoch : undefined;
    if (leads !== undefined) {
      if ((this.leaders.get(leads) ?? node) !== node) throw new Error(`epoch ${leads} has two leaders`);
      this.leaders.set(leads, node);
    }
    for (const peer of this.#neighboursOf(agent)) {
      if (!peer.peers.has(node) && agent.latest) this.#hear(peer, agent.latest.pulse, agent.latest.issuedAt);
      peer.peers.set(node, { node, leads, cloud: connected, heardAt: this.now });
    }
    if (send) this.#report(agent, send);
    if (reconnect) {
      this.reconnects++;
      agent.connectsAt = this.#nextConnection(agent);
    }
  }

  #report(agent: Agent, type: Report['type']): void {
    const { node } = agent;
    const report = { type, id: ++agent.lastId, epoch: agent.election.epoch, roster: 1 };
    agent.sentAt.set(report.id, this.now);
    agent.random = this.random();
    this.sent.push({ node, type });
    this.#carry(node, () => {
      const decision = decideLease(this.lease, report, node, this.now, timing);
      this.lease = decision.lease;
      const pulse = { pool: 'leeds', tick: this.now, epoch: this.lease.epoch, leader: leaderAt(this.lease, this.now) };
      const retryMs = decision.outcome === 'challenges' ? decision.retryMs : undefined;
      if (retryMs !== undefined) this.#tell(this.agents.get(pulse.leader ?? ''), (to) => to.election.challenge());
      this.#tell(agent, () => {
        const sentAt = agent.sentAt.get(report.id);
        agent.sentAt.delete(report.id);
        if (sentAt === undefined || !this.#hear(agent, pulse, sentAt, { sentAt, retryMs })) return;
        for (const peer of this.#neighboursOf(agent)) this.#hear(peer, pulse, sentAt);
      });
    });
  }

  /** Returns whether the pulse is the agent's latest. */
  #hear(agent: Agent, pulse: Pulse, issuedAt: number, answer?: Answer): boolean {
    agent.election.hear(answer ? this.now : issuedAt, pulse, timing, answer);
    const held = agent.latest?.pulse;
    if (held && pulse.tick <= held.tick && pulse.epoch <= held.epoch) return false;
    agent.latest = { pulse, issuedAt };
    return true;
  }

  #tell(agent: Agent | undefined, arrive: (agent: Agent) => void): void {
    if (!agent) return;
    this.#carry(agent.node, () => {
      if (this.agents.get(agent.node) === agent && agent.connectsAt === undefined) arrive(agent);
    });
  }

  /** Over a node's uplink, either way. */
  #carry(node: string, arrive: () => void): void {
    const { delayMs, jitterMs, loss, repeats } = this.weather;
    if (this.cut.has(node) || this.random() < loss) return;
    const copies = this.random() < repeats ? 2 : 1;
    for (let copy = 0; copy < copies; copy++) {
      this.#inFlight.push({ at: this.now + delayMs + this.random() * jitterMs, arrive });
    }
  }

  #neighboursOf({ node }: Agent): Agent[] {
    const side = this.apart.has(node);
    return [...this.agents.values()].filter((other) => other.node !== node && this.apart.has(other.node) === side);
  }

  #handshakeMs(): number {
    return HANDSHAKE_ROUND_TRIPS * 2 * this.weather.delayMs;
  }

  /** With the session's backoff. */
  #nextConnection(agent: Agent): number {
    if (this.now - agent.connectedAt > timing.lease) agent.failures = 0;
    const ceiling = Math.min(1000 * 2 ** agent.failures++, timing.report / 2);
    return this.now + (ceiling * (1 + this.random())) / 2 + this.#handshakeMs();
  }
}
