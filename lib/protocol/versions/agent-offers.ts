// Works out each channel's `previous` agent. The CLI does it to sign a list, and the cloud again to check it.
import { type AgentChannels, type AgentOffer, type AgentRef, onChannel } from '../releases/agent-list.ts';
import { DEFAULT_CHANNEL } from '../releases/channel.ts';
import type { Take } from './assignment.ts';

/** One agent for each channel. */
export type AgentBaseline = Readonly<Record<string, AgentRef>>;

export interface AgentChange {
  readonly channel: string;
  readonly from?: string;
  readonly to: string;
}

export function agentSideOf(channels: AgentChannels | undefined, side: Take): AgentBaseline {
  return Object.fromEntries(
    Object.entries(channels ?? {}).flatMap(([channel, offer]) => (offer[side] ? [[channel, offer[side]]] : [])),
  );
}

/**
 * A channel that is no longer named follows the default one, and keeps a line while it gets there by waves. If the
 * default is not named either, it stays as it is: a node always runs some agent. Undefined if there is no line at all.
 */
export function withPreviousAgents(wanted: AgentBaseline, baseline: AgentBaseline): AgentChannels | undefined {
  const offers = Object.entries({ ...baseline, ...wanted }).flatMap(([channel, last]): [string, AgentOffer][] => {
    const previous = onChannel(baseline, channel);
    const isNamed = channel === DEFAULT_CHANNEL || Object.hasOwn(wanted, channel);
    if (!isNamed && previous?.digest === baseline[DEFAULT_CHANNEL]?.digest) return [];
    return [[channel, { current: onChannel(wanted, channel) ?? last, ...(previous && { previous }) }]];
  });
  return offers.length > 0 ? Object.fromEntries(offers) : undefined;
}

export const isChange = ({ current, previous }: AgentOffer): boolean => current.digest !== previous?.digest;

export function agentChangesOf(channels: AgentChannels | undefined): AgentChange[] {
  return Object.entries(channels ?? {})
    .filter(([, offer]) => isChange(offer))
    .map(([channel, { current, previous }]) => ({ channel, from: previous?.version, to: current.version }));
}
