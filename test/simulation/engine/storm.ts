// The shape of every scenario: some faults at random times, and then a calm in which all must come right.
import { world } from './world.ts';

export interface Episode {
  readonly what: string;
  end?(): void;
}

/** Starts a fault, which is to last this long. */
export type Fault = (ms: number) => Episode;

/** Short faults land between two steps, and long ones outlast leases, so both are common. */
function lengthOf(stormMs: number): number {
  const { random } = world;
  return random.chance(0.5) ? stormMs * 100 ** -random.next() : random.between(0, stormMs);
}

/** Returns when the last has ended. A run draws on a few kinds of fault, so that those meet each other often. */
export async function storm(faults: readonly Fault[], count: number, stormMs: number): Promise<void> {
  const { random } = world;
  const kinds = Array.from({ length: random.whole(2, 6) }, () => random.pick(faults));
  const episodes = Array.from({ length: count }, async () => {
    const startMs = random.between(0, stormMs * 0.8);
    await world.sleep(startMs);
    const ms = Math.min(lengthOf(stormMs), stormMs - startMs);
    const { what, end } = random.pick(kinds)(ms);
    world.note('FAULT', end ? `${what}, for ${(ms / 1000).toFixed(1)} s` : what);
    if (!end) return;
    await world.sleep(ms);
    world.note('FAULT', `over: ${what}`);
    end();
  });
  await Promise.all(episodes);
}

export interface Calm {
  /** What is not yet as it should be. */
  amiss(): string | undefined;
  readonly withinMs: number;
  /** How long it must then stay so. */
  readonly holdMs: number;
  readonly everyMs: number;
}

export async function converge({ amiss, withinMs, holdMs, everyMs }: Calm): Promise<void> {
  world.note('FAULT', 'there are no more faults');
  world.isCalm = true;
  const deadline = world.now + withinMs;
  for (let wrongAt = world.now; world.now - wrongAt < holdMs; await world.sleep(everyMs)) {
    const wrong = amiss();
    if (!wrong) continue;
    wrongAt = world.now;
    if (wrongAt > deadline)
      return world.fail('all comes right once faults stop', `after ${withinMs / 1000} s, ${wrong}`);
  }
}

const WAYS = ['is cut off from', 'is cut off from', 'cannot hear', 'cannot be heard by'] as const;

/** Blocks the paths between each of `these` and each of `those`, both ways or one. */
export function partition(these: readonly string[], those: readonly string[], ways = world.random.pick(WAYS)): Episode {
  const { network } = world;
  const paths = these.flatMap((one) =>
    those.flatMap((other) => [
      ...(ways === 'cannot hear' ? [] : [network.path(one, other)]),
      ...(ways === 'cannot be heard by' ? [] : [network.path(other, one)]),
    ]),
  );
  const undo = paths.map((path) => path.block());
  return {
    what: `${these.join('+')} ${ways} ${those.join('+')}`,
    end: () => {
      for (const unblock of undo) unblock();
    },
  };
}

export function forgetConnections(hosts: readonly string[], far: string): Episode {
  for (const host of hosts) {
    world.network.path(host, far).generation++;
    world.network.path(far, host).generation++;
  }
  return { what: `a NAT forgets the connections from ${hosts.join('+')} to ${far}` };
}
