// Tells the cloud this node's endpoint, its role and its problems, whenever they change.
import { networkInterfaces } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { NodeEndpoint } from '../../../lib/protocol/network/map.ts';
import { MAX_PROBLEM_LENGTH, MAX_PROBLEMS, type NodeReport } from '../../../lib/protocol/network/messages.ts';
import { isWithin, PRIVATE_RANGES } from '../../../lib/protocol/network/ranges.ts';
import { lookUp } from '../../../lib/runtime/records.ts';
import { Backoff, sleep } from '../../../lib/runtime/tasks.ts';
import type { NetworkStatus } from '../status.ts';
import type { PoolLink } from './link.ts';

const NOT_PUBLIC = [...PRIVATE_RANGES, '0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '198.18.0.0/15', '224.0.0.0/3'];

function ownPublicAddress(): string | undefined {
  const held = Object.values(networkInterfaces()).flatMap((addresses = []) => addresses);
  return held.find(({ family, address }) => family === 'IPv4' && !isWithin(address, NOT_PUBLIC))?.address;
}

export function reportOf(
  { membership, identity }: PoolLink,
  endpoint: NodeEndpoint,
  status: NetworkStatus,
): NodeReport {
  const setting = lookUp(membership.roster.settings.network?.publicAddresses ?? {}, identity.enrolment.node);
  return {
    endpoint,
    publicAddress: setting === 'auto' ? ownPublicAddress() : undefined,
    role: status.role,
    problems: status.problems.slice(0, MAX_PROBLEMS).map((problem) => problem.slice(0, MAX_PROBLEM_LENGTH)),
  };
}

export async function keepReporting(link: PoolLink, current: () => NodeReport, signal: AbortSignal): Promise<void> {
  const { session, timing } = link;
  // It also spaces out reports that are answered, so that a problem which comes and goes does not run up the bill.
  const pause = new Backoff(timing().ping, timing().boot);
  let noted: NodeReport | undefined;
  let quietMs = 0;
  while (!signal.aborted) {
    const report = current();
    if (!session.connected || isDeepStrictEqual(report, noted)) {
      quietMs += timing().ping;
      if (quietMs >= timing().report) pause.reset();
      await sleep(timing().ping, signal);
      continue;
    }
    quietMs = 0;
    const answer = await session.ask('network', { type: 'report', report }, timing().report, signal);
    noted = answer?.type === 'noted' ? report : undefined;
    await pause.wait(signal);
  }
}
