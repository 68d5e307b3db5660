// The ways in which a leader is lost, and how soon it must be replaced after each.
import { timingFor } from '../../lib/protocol/timing.ts';
import { Scope, sleep } from '../../lib/runtime/tasks.ts';
import type { DevNode } from '../../local/fleet/dev-fleet.ts';
import type { Run } from '../benchmark.ts';

export interface Fault {
  readonly name: string;
  readonly targetMs: number;
  /** Waits for the worst moment, if the fault has one. */
  aim?(leader: DevNode, run: Run): Promise<void>;
  strike(leader: DevNode): unknown;
  mend(node: DevNode): unknown;
}

const POLL_MS = 10;
/** More than MQTT's pings and acknowledgements take, and less than a report or its answer. */
const MESSAGE_BYTES = 100;

/** A leader finds its link dead only when a report goes unanswered, so the worst moment is just after an answer. */
async function untilReportAnswered({ name, uplink }: DevNode, { fleet, signal }: Run): Promise<void> {
  const timing = timingFor(fleet.graceSeconds);
  // News of a node that has just come back is reported at once, which would show the leader its dead link early.
  await sleep(timing.report, signal);
  using deadline = new Scope(signal, timing.lease);
  let before = uplink.traffic().broker;
  for (const direction of ['up', 'down'] as const) {
    let last = before;
    while (uplink.traffic().broker[direction] - before[direction] < MESSAGE_BYTES) {
      if (deadline.signal.aborted) throw new Error(`${name} leads, but no report of its has been answered`);
      last = uplink.traffic().broker;
      await sleep(POLL_MS, deadline.signal);
    }
    // The answer may have come within the same poll as the report.
    before = last;
  }
}

export const KILLED: Fault = {
  name: 'killed',
  targetMs: 5000,
  strike: (leader) => leader.kill(),
  mend: (node) => node.start(),
};

export const FAULTS: readonly Fault[] = [
  KILLED,
  { name: 'power cut', targetMs: 10_000, strike: (leader) => leader.freeze(), mend: (node) => node.start() },
  {
    name: 'dead uplink',
    targetMs: 15_000,
    aim: untilReportAnswered,
    strike: ({ uplink }) => uplink.cut(),
    mend: ({ uplink }) => uplink.restore(),
  },
];
