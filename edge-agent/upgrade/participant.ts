// This node's part in its pool's upgrade. One that cannot upgrade itself still passes on orders, and leads the others.
import { isWindowOpen } from '../../lib/protocol/versions/agent-assignment.ts';
import { monotonicNow, Notifier, runAll } from '../../lib/runtime/tasks.ts';
import { Exchange } from './exchange.ts';
import type { TrialTimes } from './health.ts';
import type { UpgradeLink } from './link.ts';
import type { Standing } from './messages.ts';
import { Order } from './order.ts';
import { HeldOrders } from './orders.ts';
import { Parcels } from './parcels.ts';
import { type Means, Preparation } from './preparation.ts';
import type { Progress } from './progress.ts';
import { Shelf } from './shelf.ts';
import { Supply } from './supply.ts';

export interface ParticipantParts {
  readonly link: UpgradeLink;
  readonly progress: Progress;
  readonly means: Means | undefined;
  readonly times: TrialTimes;
  readonly ordersPath: string;
  /** When the node took its place in the pool. */
  readonly startedAt: number;
}

export async function takePart(parts: ParticipantParts, signal: AbortSignal): Promise<void> {
  const orders = await HeldOrders.load(parts.ordersPath, parts.link, parts.progress);
  await new Participant(parts, orders).run(signal);
}

class Participant {
  readonly #exchange: Exchange;
  readonly #order = new Order();
  readonly #able: (Means & { parcels: Parcels; supply: Supply; preparation: Preparation }) | undefined;
  readonly #wake = new Notifier();

  constructor(
    private readonly parts: ParticipantParts,
    private readonly orders: HeldOrders,
  ) {
    const { link, means, progress } = parts;
    const parcels = means && new Parcels(means.launch.releases);
    this.#exchange = new Exchange(link, orders, parcels);
    if (!means || !parcels) return;
    const supply = new Supply(link, this.#exchange, parcels);
    const preparation = new Preparation({
      ...means,
      orders,
      progress,
      parcels,
      supply,
      shelf: new Shelf(means.launch),
    });
    this.#able = { ...means, parcels, supply, preparation };
  }

  run(signal: AbortSignal): Promise<void> {
    const { supply, preparation } = this.#able ?? {};
    for (const part of [this.#exchange, this.orders, this.parts.progress, supply, preparation]) {
      part?.changed.subscribe(() => this.#wake.notify(), signal);
    }
    const lives = [this.#exchange, this.orders, preparation, { run: (until: AbortSignal) => this.#takeTurns(until) }];
    return runAll(lives, signal);
  }

  async #takeTurns(signal: AbortSignal): Promise<void> {
    const { link, progress } = this.parts;
    let beginning: Promise<void> | undefined;
    while (!signal.aborted) {
      // Beside the loop, which has to tell the peers of it.
      if (this.#step()) {
        beginning ??= this.#begin(signal).finally(() => {
          beginning = undefined;
        });
      }
      // Pulses wake it often enough for all but a member that waits for its turn.
      await this.#wake.next(signal, progress.note.phase === 'waiting' ? link.timing().ping : undefined);
    }
    await beginning;
  }

  /** Returns whether it is this node's turn. */
  #step(): boolean {
    const { link, progress, times } = this.parts;
    const { node } = link.identity.enrolment;
    const prepared = this.#able?.preparation.prepared;
    const obstacle = prepared && this.#obstacle();
    if (prepared) progress.set({ ...progress.note, phase: 'waiting', reason: obstacle ?? 'it waits for its turn' });
    const ready = prepared && !obstacle && this.#isSteady();

    const own = { ...this.#standing(), ready, urgent: prepared?.isUrgent };
    const members = this.#exchange.members.map((member) =>
      member.node === node ? { ...member, standing: own } : member,
    );
    const turn = this.#order.step(monotonicNow(), {
      members,
      roster: link.membership.roster.members.map((member) => member.node),
      stamp: progress.pulse?.agents,
      patienceMs: times.longestMs,
    });
    // One that has just started does not know yet who is in the middle of a trial.
    const granting = link.reporter.role === 'leader' && this.#isSteady() ? turn : undefined;
    this.#exchange.present({ ...own, turn: granting });

    const granted = granting ?? members.find(({ leads }) => leads)?.standing?.turn;
    return ready === true && granted === node && !this.#order.isTrialInSight;
  }

  #standing(): Standing {
    const { phase, wanted, attempt } = this.parts.progress.note;
    const { generation, stamp } = this.orders.held?.assignment ?? {};
    const able = this.#able;
    const own = { phase, wanted, attempt, generation, holds: able?.parcels.held ?? [], seeks: able?.supply.seeks };
    return { ...own, stamp: able ? able.preparation.stamp : stamp };
  }

  /** What keeps a prepared node from asking for its turn, and is worth a place in its note. */
  #obstacle(): string | undefined {
    const { progress } = this.parts;
    const urgent = this.#able?.preparation.prepared?.isUrgent;
    const stopper = this.#order.stopperOf({ ...progress.note, urgent });
    if (stopper) return `it failed on ${stopper}`;
    const [assignment, tick] = [this.orders.held?.assignment, progress.tick()];
    const isOpen = urgent || (assignment && isWindowOpen(assignment, tick ?? 0));
    return isOpen ? undefined : 'it waits for the maintenance window';
  }

  /** Whether the cloud has just vouched for the orders, and the agent has run for long enough to show what it can do. */
  #isSteady(): boolean {
    const { link, progress } = this.parts;
    const { lease } = link.timing();
    return (
      this.orders.areCurrent && progress.tick(lease) !== undefined && monotonicNow() - this.parts.startedAt >= lease
    );
  }

  async #begin(signal: AbortSignal): Promise<void> {
    const able = this.#able;
    const prepared = able?.preparation.prepared;
    if (!prepared || !(await able.preparation.isStillSound(prepared))) return;
    const { session, timing } = this.parts.link;
    const askCloud = async (): Promise<boolean> =>
      session.connected &&
      (await session.ask('versions', { type: 'agents' }, timing().linkSilence, signal)) !== undefined;
    await able.trials.begin(prepared.copy, prepared, askCloud, signal);
  }
}
