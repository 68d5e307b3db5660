// When this node reports to the cloud, and whether it leads. A pure state machine: time and what the node hears go
// in, and what to send comes out. The cloud is the arbiter, so nothing here can make two leaders.
import type { Report } from '../../lib/protocol/messages.ts';
import type { Pulse } from '../../lib/protocol/pulse.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { Contact } from './contact.ts';

/**
 * `doubting`: holds the lease as far as it knows, but the cloud is not answering, so its peers may claim it.
 * `alone`: has been without a leader for a while, and gets its own pulses and feed.
 */
export type Role = 'leader' | 'doubting' | 'follower' | 'alone';

export interface Surroundings {
  readonly timing: Timing;
  readonly connected: boolean;
  readonly peers: readonly { readonly node: string; readonly leads?: number; readonly cloud: boolean }[];
  readonly preferred: readonly string[];
  /** Whether there is something to report that should not wait for the interval. */
  readonly news: boolean;
  /** From 0 to 1, for jitter. */
  readonly random: number;
}

export interface Step {
  readonly role: Role;
  readonly send?: Report['type'];
  /** The connection to the cloud seems dead, though it is open. */
  readonly reconnect?: boolean;
}

export interface Answer {
  readonly sentAt: number;
  readonly retryMs?: number | undefined;
}

/** The cloud's latest word. */
interface Word extends Pick<Pulse, 'epoch' | 'leader' | 'tick'> {
  readonly heardAt: number;
}

/** A leader that answers this many challenges is alive, and it is this node that cannot see it. */
const MAX_REBUFFS = 3;

export class Election {
  readonly #contact = new Contact();
  #word: Word | undefined;
  /** The first step that knew of the word's epoch and leader. */
  #knownSince: number | undefined;

  /** The epoch that this process claimed or holds. A lease from before a restart is claimed again, not assumed. */
  #ownEpoch: number | undefined;
  #holds = false;
  /** Another member may be about to take the lease. */
  #contested = false;

  /** Since when this node has neither held the lease nor had a sound leader in sight. */
  #adriftSince: number | undefined;
  #rebuffs = 0;
  #claimAgainAt = Number.NEGATIVE_INFINITY;
  #sawLeaderConnected = false;

  constructor(private readonly node: string) {}

  get epoch(): number {
    return this.#word?.epoch ?? 0;
  }

  get leader(): string | undefined {
    return this.#word?.leader;
  }

  /** Takes a pulse: the answer to one of this node's reports, or one that a peer passed on. */
  hear(now: number, { epoch, leader, tick }: Pulse, timing: Timing, answer?: Answer): void {
    if (answer) this.#contact.answered(now, answer.sentAt, timing);
    if (answer?.retryMs !== undefined) {
      this.#rebuffs++;
      this.#claimAgainAt = now + (this.#rebuffs % MAX_REBUFFS === 0 ? timing.report : answer.retryMs);
    }
    const word = this.#word;
    // An epoch only falls when the cloud's table has been restored, and then it stays down for more than a moment.
    if (word && epoch <= word.epoch && tick <= word.tick + (epoch < word.epoch ? timing.report : 0)) return;
    const sameEpoch = epoch === word?.epoch;
    if (!sameEpoch || leader !== word.leader) this.#knownSince = undefined;
    if (!sameEpoch) this.#rebuffs = 0;
    this.#word = { epoch, leader, tick, heardAt: now };
    // A lease that has run out can be renewed. If the answer to a renewal still shows none, the cloud refuses this
    // process's renewals, as when the grant was for a claim from before a restart. Then it must claim again.
    const mayRenew = this.#holds && sameEpoch && answer === undefined;
    this.#holds = epoch === this.#ownEpoch && (leader === this.node || mayRenew);
    // A peer is being answered while this node is not, so the site's link is back and the next retry is too far off.
    if (!answer && this.#contact.isWaiting) this.#contested = true;
  }

  challenge(): void {
    this.#contested = true;
  }

  step(now: number, around: Surroundings): Step {
    const { connected, timing } = around;
    this.#contact.observe(now, connected);
    if (this.#word) this.#knownSince ??= now;
    this.#watchLeader(now, around);

    if (this.#holds) {
      this.#adriftSince = undefined;
      const isSure = connected && this.#isWordCurrent(now, timing) && !this.#contact.isOverdue(now, timing);
      return this.#act(now, around, isSure ? 'leader' : 'doubting', this.#renewal(now, around));
    }
    if (this.#hasSoundLeader(now, around)) {
      this.#adriftSince = undefined;
      this.#rebuffs = 0;
      this.#contact.stopWaiting();
      return { role: 'follower' };
    }
    this.#adriftSince ??= now;
    // An election is over sooner than this, so a failover does not make every member fetch the feed.
    const role = now - this.#adriftSince >= 2 * timing.reply ? 'alone' : 'follower';
    return this.#act(now, around, role, this.#approach(now, around, role, this.#adriftSince));
  }

  #act(now: number, { connected, timing }: Surroundings, role: Role, send: Step['send']): Step {
    if (!connected) return { role };
    if (this.#contact.giveUpOnConnection(now, timing)) return { role, reconnect: true };
    if (!send) return { role };
    if (send === 'claim') this.#ownEpoch = this.epoch + 1;
    this.#contested = false;
    this.#contact.sent(now);
    return { role, send };
  }

  /** The challenges that a leader answered say nothing of it once it has been seen to lose its connection, or to go. */
  #watchLeader(now: number, { peers, timing }: Surroundings): void {
    const isConnected = peers.some(({ node, cloud }) => cloud && node === this.leader);
    if (this.#sawLeaderConnected && !isConnected) {
      this.#rebuffs = 0;
      if (this.#claimAgainAt > now + timing.challenge) this.#claimAgainAt = now;
    }
    this.#sawLeaderConnected = isConnected;
  }

  #isWordCurrent(now: number, timing: Timing): boolean {
    return this.#word !== undefined && now - this.#word.heardAt < timing.lease;
  }

  #hasSoundLeader(now: number, { timing, peers }: Surroundings): boolean {
    const inSight = peers.some(({ node, leads }) => node === this.leader && leads === this.epoch);
    return inSight && this.#isWordCurrent(now, timing);
  }

  #renewal(now: number, { timing, news, random }: Surroundings): 'renew' | undefined {
    const elapsed = now - this.#contact.sentAt;
    const urgent = (news || this.#contested) && elapsed >= timing.ping / 5;
    const due = this.#contact.isWaiting ? this.#contact.isRetryDue(now, timing, random) : elapsed >= timing.report;
    return urgent || due ? 'renew' : undefined;
  }

  /** What a node with no sound leader in sight asks of the cloud. */
  #approach(now: number, around: Surroundings, role: Role, adriftSince: number): 'claim' | 'poll' | undefined {
    const { timing, news, random } = around;
    // A node that has gone unanswered shows that its link works before it claims anything.
    if (this.#contact.isWaiting) return this.#contact.isRetryDue(now, timing, random) ? 'poll' : undefined;
    // Just after a start, the peers are about to be found, and they know who leads.
    if (!this.#word) return now - adriftSince >= timing.ping ? 'poll' : undefined;
    if (this.leader === this.node || this.#mayClaim(now, around, adriftSince)) return 'claim';
    return role === 'alone' && now - this.#contact.sentAt >= (news ? timing.ping : timing.report) ? 'poll' : undefined;
  }

  #mayClaim(now: number, around: Surroundings, adriftSince: number): boolean {
    const inSight = around.peers.some(({ node }) => node === this.leader);
    if (this.leader !== undefined && !inSight && this.#rebuffs >= MAX_REBUFFS) return false;
    // A peer that has just been given the lease may not have heard so itself.
    const vacantSince = (this.#knownSince ?? now) + (inSight ? around.timing.reply : 0);
    const from = Math.max(adriftSince, vacantSince, this.#claimAgainAt, this.#contact.falteredAt);
    return now >= from + this.#deference(now, around);
  }

  /** How long to leave to better candidates: preferred ones, and any whose link has been steady. */
  #deference(now: number, { timing, peers, preferred }: Surroundings): number {
    const order = (node: string): string => `${preferred.includes(node) ? preferred.indexOf(node) : 'last'} ${node}`;
    const ahead = peers.filter(({ node, cloud }) => cloud && node !== this.leader && order(node) < order(this.node));
    const shaky = now - this.#contact.falteredAt < timing.grace && peers.length > 0;
    return Math.min(ahead.length, 10) * (timing.ping / 4) + (shaky ? 2 * timing.reply : 0);
  }
}
