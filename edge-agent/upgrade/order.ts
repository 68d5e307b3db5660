// The order in which a pool upgrades: one member at a time, the leader last, and none after a failure. And which
// member downloads. No I/O. Every member follows along, so that a new leader knows who went out of sight in a trial.
import type { Member, Standing } from './messages.ts';

export interface Situation {
  /** Those in sight, this node among them. */
  readonly members: readonly Member[];
  readonly roster: readonly string[];
  /** Of the assignment in force. */
  readonly stamp: number | undefined;
  /** How long to wait for a member that has gone in its turn, and for followers that are not ready. */
  readonly patienceMs: number;
}

interface Memory {
  readonly standing: Standing;
  /** When it was last in sight. */
  readonly seenAt: number;
  readonly isInSight: boolean;
  /** When it was first heard to say that it is in this trial. */
  readonly tryingSince: number | undefined;
}

/** A new version may use up the patience, and the old one almost as much again in finding out why it is back. */
const PATIENCES_A_TRIAL = 2;

type Aim = Pick<Standing, 'wanted' | 'attempt'>;

const isSameAim = (a: Aim, b: Aim): boolean => a.wanted === b.wanted && a.attempt === b.attempt;
const byName = (a: Member, b: Member): number => (a.node < b.node ? -1 : 1);

export class Order {
  /** Whether a member in sight is in a trial that is still worth waiting for. */
  isTrialInSight = false;
  readonly #known = new Map<string, Memory>();
  #turn: string | undefined;
  /** Since when only followers that are not ready have kept the leader from its turn. */
  #heldBackAt: number | undefined;

  /** Gives whose turn it is. Only the leader's answer counts. */
  step(now: number, situation: Situation): string | undefined {
    this.#remember(now, situation);
    const trials = [...this.#known.values()].filter(
      ({ tryingSince }) => tryingSince !== undefined && now - tryingSince < PATIENCES_A_TRIAL * situation.patienceMs,
    );
    this.isTrialInSight = trials.some(({ isInSight }) => isInSight);
    this.#turn = this.#next(now, situation, trials);
    return this.#turn;
  }

  /** The member on which that release has failed. */
  stopperOf(aim: Aim & Pick<Standing, 'urgent'>): string | undefined {
    const hasFailed = ({ standing }: Memory): boolean => standing.phase === 'failed' && isSameAim(standing, aim);
    return aim.urgent ? undefined : [...this.#known].find(([, memory]) => hasFailed(memory))?.[0];
  }

  #remember(now: number, { members, roster }: Situation): void {
    for (const [node, memory] of this.#known) {
      if (!roster.includes(node)) this.#known.delete(node);
      else if (memory.isInSight) this.#known.set(node, { ...memory, seenAt: now, isInSight: false });
    }
    for (const { node, standing } of members) {
      // One that has just started does not know yet whether it has failed.
      const isConsidered = standing && (standing.stamp !== undefined || standing.phase !== 'current');
      if (!isConsidered) continue;
      const last = this.#known.get(node);
      const since = last && isSameAim(last.standing, standing) ? last.tryingSince : undefined;
      const tryingSince = standing.phase === 'trial' ? (since ?? now) : undefined;
      this.#known.set(node, { standing, seenAt: now, isInSight: true, tryingSince });
    }
  }

  #next(now: number, { members, stamp, patienceMs }: Situation, trials: readonly Memory[]): string | undefined {
    const heldBackAt = this.#heldBackAt ?? now;
    this.#heldBackAt = undefined;
    const recent = [...this.#known].filter(([, { seenAt }]) => now - seenAt < patienceMs);
    if (recent.some(([, memory]) => trials.includes(memory))) return undefined;
    // It may have taken its turn, and gone before it could say so.
    if (recent.some(([node, { isInSight }]) => node === this.#turn && !isInSight)) return this.#turn;

    const isUpToDate = (standing: Standing | undefined): standing is Standing =>
      stamp !== undefined && standing?.stamp === stamp;
    const isReady = ({ standing }: Member): boolean =>
      isUpToDate(standing) && standing.ready === true && !this.stopperOf(standing);
    const isBehind = ({ standing }: Member): boolean =>
      !isUpToDate(standing) || standing.phase === 'fetching' || standing.phase === 'waiting';

    const followers = members.filter(({ leads }) => !leads).sort(byName);
    const ready = followers.filter(isReady).map(({ node }) => node);
    if (ready.length > 0) return ready.find((node) => node === this.#turn) ?? ready[0];
    const leader = members.find((member) => member.leads && isReady(member));
    if (!leader || !followers.some(isBehind)) return leader?.node;
    this.#heldBackAt = heldBackAt;
    return now - heldBackAt >= patienceMs ? leader.node : undefined;
  }
}

/** Of the members that lack a release and reach the cloud, the one that should download it for all. */
export function downloaderOf(digest: string, members: readonly Member[]): string | undefined {
  const rank = ({ standing, leads }: Member): number =>
    (standing?.seeks?.stuck ? 4 : 0) + (standing?.seeks?.started ? 0 : 2) + (leads ? 0 : 1);
  const able = members.filter(({ cloud, standing }) => cloud && standing?.seeks?.digest === digest);
  return able.sort((a, b) => rank(a) - rank(b) || byName(a, b))[0]?.node;
}
