// Gets this node ready to run what its orders ask for: verifies the list, fetches the release, checks it and puts it
// on the shelf. None of that touches the running agent.
import { ProtocolError } from '../../lib/protocol/envelope.ts';
import type { UpgradePhase } from '../../lib/protocol/notes/upgrade.ts';
import { type AgentRef, onChannel, runsOn } from '../../lib/protocol/releases/agent-list.ts';
import { type AgentRelease, openListedAgentRelease } from '../../lib/protocol/releases/agent-release.ts';
import type { AgentOrders } from '../../lib/protocol/versions/agent-assignment.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { Backoff, Notifier, Scope, sleep } from '../../lib/runtime/tasks.ts';
import { JOINED } from './choice.ts';
import { type Goal, goalOf } from './goal.ts';
import type { Launch } from './launch.ts';
import type { Candidate, Ledger } from './ledger.ts';
import type { HeldOrders } from './orders.ts';
import type { Parcels } from './parcels.ts';
import type { Progress } from './progress.ts';
import { runSelfCheck } from './self-check.ts';
import type { Shelf } from './shelf.ts';
import type { Supply } from './supply.ts';
import type { Trials } from './trial.ts';

/** What a node has if it can upgrade itself. */
export interface Means {
  readonly keys: readonly string[];
  readonly launch: Launch;
  readonly ledger: Ledger;
  readonly trials: Trials;
}

export interface PreparationParts extends Means {
  readonly orders: HeldOrders;
  readonly progress: Progress;
  readonly shelf: Shelf;
  readonly parcels: Parcels;
  readonly supply: Supply;
}

export interface Prepared extends Candidate {
  /** Its name on the shelf. */
  readonly copy: string;
  readonly isUrgent: boolean;
}

const MEGABYTE = 1024 * 1024;
/** The signed file twice, and its contents, which are about five times as large. */
const ROOM_PER_BYTE = 8;
/** An upgrade must not take the room that the store needs. */
const SPARE_BYTES = 32 * MEGABYTE;

/** The release will never run here. Any other error is the node's trouble, and may pass. */
class Unfit extends Error {}

interface Errand {
  readonly goal: Goal;
  readonly signers: readonly string[];
  /** The copies on the shelf that have the goal's version. */
  readonly copies: readonly string[];
}

export class Preparation {
  readonly changed = new Notifier();
  /** Of the assignment that the node's phase is about. */
  stamp: number | undefined;
  prepared: Prepared | undefined;
  #round: Scope | undefined;

  constructor(private readonly parts: PreparationParts) {}

  async run(signal: AbortSignal): Promise<void> {
    const { orders, trials, progress } = this.parts;
    while (await trials.changed.until(() => !signal.aborted && trials.rest !== undefined, signal)) {
      const followed = orders.standing;
      this.#round = new Scope(signal);
      const round = this.#round.signal;
      const endIfOutdated = (): void => void ((trials.rest && orders.standing === followed) || this.#startAgain());
      for (const { changed } of [orders, progress, trials]) changed.subscribe(endIfOutdated, round);
      if (followed) await this.#follow(followed, round);
      else progress.set({ phase: 'current' });
      await sleep(Number.POSITIVE_INFINITY, round);
    }
  }

  /** It may have waited for days, and damage since then must not be held against the release. */
  async isStillSound(prepared: Prepared): Promise<boolean> {
    if (!(await this.parts.shelf.isIntact(prepared.copy))) this.#startAgain();
    return this.prepared === prepared;
  }

  #startAgain(): void {
    this.prepared = undefined;
    this.#round?.abort();
    this.changed.notify();
  }

  async #follow(orders: AgentOrders, signal: AbortSignal): Promise<void> {
    const { progress, ledger } = this.parts;
    const { stamp, attempt } = orders.assignment;
    let wanted: string | undefined;
    const report = (phase: UpgradePhase, reason?: string): void => {
      if (signal.aborted) return;
      this.stamp = stamp;
      progress.set(phase === 'current' ? { phase } : { phase, wanted, attempt, reason });
      this.changed.notify();
    };
    for (const backoff = new Backoff(5000, 10 * 60_000); !signal.aborted; await backoff.wait(signal)) {
      try {
        const errand = await this.#consider(orders);
        wanted = errand?.goal.version;
        if (!errand) return report('current');
        const candidate = { version: errand.goal.version, attempt };
        const copy =
          ledger.failureOf(candidate) === undefined &&
          (await this.#shelve(errand, (reason) => report('fetching', reason), signal).catch((error: unknown) => {
            if (error instanceof Unfit) return ledger.recordFailure(candidate, error.message);
            throw error;
          }));
        if (!copy) return report('failed', ledger.failureOf(candidate));
        if (!signal.aborted) this.prepared = { ...candidate, copy, isUrgent: errand.goal.isUrgent };
        return report('waiting');
      } catch (error) {
        report('refused', messageOf(error));
      }
    }
  }

  /** Works out what there is to do, and clears away what is of no more use. */
  async #consider({ assignment, list }: AgentOrders): Promise<Errand | undefined> {
    const { ledger, keys, shelf, parcels, progress, trials } = this.parts;
    const opened = await ledger.accept(list, keys).catch((error: unknown) => {
      throw error instanceof ProtocolError ? new Error(`the version list is not trusted: ${error.message}`) : error;
    });
    const offer = onChannel(opened.list.agents, assignment.channel);
    const refs = [offer?.current, offer?.previous].flatMap((ref) => ref ?? []);
    const fallback = trials.rest?.fallback ?? JOINED;
    const versions = await shelf.versions();
    const namesOf = (version: string): string[] =>
      [...versions.keys()].filter((name) => versions.get(name) === version);
    await shelf.keepOnly([fallback, ...refs.flatMap(({ version }) => namesOf(version))]);
    await parcels.keepOnly(refs.map(({ digest }) => digest));
    const { running } = progress.note;
    const goal = goalOf(assignment, offer, {
      running,
      before: versions.get(fallback),
      installed: [...versions.values()],
    });
    return goal && { goal, signers: opened.signers, copies: namesOf(goal.version) };
  }

  /** Gives the name of a sound copy. */
  async #shelve({ goal, signers, copies }: Errand, onFetching: (setback?: string) => void, signal: AbortSignal) {
    const { shelf, supply, launch } = this.parts;
    const { ref, version } = goal;
    for (const name of copies) if (await shelf.isIntact(name)) return name;
    if (!ref) throw new Error(`this node's copy of ${version} is damaged, and the version list has none`);
    await this.#checkRoom(ref);
    onFetching();
    const release = unpack(await supply.obtain(ref, onFetching, signal), ref, signers);
    return shelf.add(release, async (folder) => {
      const fault = await runSelfCheck(folder, version, launch.configFile, signal);
      if (fault) throw new Unfit(fault);
    });
  }

  async #checkRoom(ref: AgentRef): Promise<void> {
    const { node } = process.versions;
    if (!runsOn(ref, node)) throw new Error(`it needs Node.js ${ref.node}, and this node has ${node}`);
    const needed = ROOM_PER_BYTE * ref.size + SPARE_BYTES;
    if ((await this.parts.shelf.freeBytes()) >= needed) return;
    throw new Error(`it needs ${Math.ceil(needed / MEGABYTE)} MB free in ${this.parts.launch.releases}`);
  }
}

function unpack(bytes: Buffer, ref: AgentRef, signers: readonly string[]): AgentRelease {
  try {
    return openListedAgentRelease(bytes, ref, signers);
  } catch (error) {
    throw error instanceof ProtocolError ? new Unfit(error.message) : error;
  }
}
