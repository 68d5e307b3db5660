// Reads the status of a place, and prints it once or keeps it up to date.

import { StatusFollower } from '../../lib/operator/status/follower.ts';
import { problems, SEVERITIES } from '../../lib/operator/status/problems.ts';
import type { FleetStatus } from '../../lib/operator/status.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import { connect } from '../fleet.ts';
import { note, print, printJson, redraw } from '../output.ts';
import { findPlace, type Place, placeText } from '../place.ts';
import type { StatusOptions } from '../status.ts';
import { OutageNotes, watch, whileRead } from '../watch.ts';
import type { View } from './cells.ts';
import { fleetText } from './fleet-text.ts';
import { nodeText, poolText } from './pool-text.ts';

/** 1 is a failure to find out, and 2 is wrong usage. */
const EXIT_PROBLEMS = 3;

export function viewOf(status: FleetStatus, place: Place): View {
  const found = problems(status);
  const { node } = place;
  if (!node) return { ...status, problems: found };
  const pools = status.pools
    .map((pool) => ({ ...pool, nodes: pool.nodes.filter(({ name }) => name === node) }))
    .filter(({ nodes }) => nodes.length > 0);
  if (pools.length === 0) throw new InputError(`There is no node "${placeText(place)}". See "rockpool node list".`);
  return { ...status, pools, problems: found.filter(({ nodes }) => nodes?.includes(node) ?? true) };
}

export function statusText(view: View, place: Place, all: boolean, now: number): string {
  const [pool] = view.pools;
  if (!pool || !place.pool) return fleetText(view, all, now);
  const [node] = pool.nodes;
  return place.node && node ? nodeText(view, pool, node, now) : poolText(view, pool, now);
}

/** What a reader of a pipe is told of. Times and counters move at every read, and are left out. */
function gistOf({ pools, problems: found, rollout, clusters }: View): string {
  const nodes = pools.map(({ name, leader, nodes }) => [name, leader, nodes.map((it) => [it.name, it.state, it.note])]);
  const kinds = found.map(({ kind, cluster, pool, nodes }) => [kind, cluster, pool, nodes]);
  const states = clusters.map(({ name, feed, deployer, addons }) => [
    name,
    feed?.stale,
    deployer?.state,
    addons?.state,
  ]);
  return JSON.stringify([nodes, kinds, states, rollout]);
}

/** Ages go by the cloud's clock, so that they are right on a laptop whose own is not. */
const cloudTime = ({ at }: FleetStatus): number => (at ? Date.parse(at) : Date.now());

async function watchStatus(place: Place, options: StatusOptions): Promise<void> {
  const follower = new StatusFollower({ cluster: place.cluster, pool: place.pool });
  const isScreen = process.stdout.isTTY && !options.json;
  const outage = new OutageNotes(note);
  let last: { at?: string; readAt: number; time: string; text: string; gist: string } | undefined;
  using scope = whileRead();
  await watch(
    {
      connect: () => connect(options),
      async read(operator) {
        const view = viewOf(await follower.read(operator), place);
        const readAt = last && last.at === view.at ? last.readAt : monotonicNow();
        const now = cloudTime(view) + monotonicNow() - readAt;
        const time = new Date(now).toISOString().replace(/\.\d+/, '');
        const [text, gist] = [statusText(view, place, options.all ?? false, now), isScreen ? '' : gistOf(view)];
        outage.worked();
        if (isScreen) redraw(`As of ${time}. Ctrl-C stops.\n\n${text}`);
        else if (gist !== last?.gist) print(options.json ? JSON.stringify(view) : `--- ${time}\n${text}\n`);
        last = { at: view.at, readAt, time, text, gist };
      },
      failed(message) {
        if (isScreen) redraw(`OUT OF DATE: as of ${last?.time}. Trying again.\n${message}\n\n${last?.text}`);
        else outage.failed(message);
      },
    },
    scope.signal,
  );
}

export async function showStatus(given: string | undefined, options: StatusOptions): Promise<void> {
  using operator = await connect(options);
  const place = await findPlace(operator, given, options);
  if (options.watch) return await watchStatus(place, options);
  const view = viewOf(await operator.status({ cluster: place.cluster, pool: place.pool }), place);
  if (options.json) printJson(view);
  else print(statusText(view, place, options.all ?? false, cloudTime(view)));
  const failing = SEVERITIES.slice(0, options.check ? SEVERITIES.indexOf(options.check) + 1 : 0);
  if (view.problems.some(({ severity }) => failing.includes(severity))) process.exitCode = EXIT_PROBLEMS;
}
