// The pure function from a node's situation to the whole desired state of its network.
import { priorityOf, TABLES, TUNNEL_LINK } from '../names.ts';
import { type DesiredState, type Fabric, type FirewallRule, NOTHING } from '../state.ts';
import type { Situation } from './situation.ts';
import { planTunnel } from './tunnel.ts';

/**
 * Rules that alter a packet must come before those that decide on it. Otherwise the cheap ones that settle the most
 * packets come first, in our chains and among the openings in the host's.
 */
function rank({ chain, udpPort, is, action }: FirewallRule): number {
  if (is === 'streaming') return 0;
  if (action === 'clamp-mss' || action === 'unmark') return 1;
  return action === 'accept' && (udpPort || (chain === 'forward' && is === 'established')) ? 2 : 3;
}

export function planNetwork(situation: Situation | undefined, fabric: Fabric): DesiredState {
  if (!situation) return NOTHING;
  const [far, near] = [planTunnel(situation), fabric.plan(situation)];
  const outbound = { priority: priorityOf(TABLES.outbound), table: TABLES.outbound };
  // What a fabric says of the tunnel's link is an exception to the tunnel's own rules, which end in drops.
  const exceptions = near.firewall.filter((rule) => rule.in === TUNNEL_LINK || rule.out === TUNNEL_LINK);
  const firewall = [...exceptions, ...far.firewall, ...near.firewall.filter((rule) => !exceptions.includes(rule))];
  return {
    situation,
    vxlan: near.vxlan,
    tunnel: far.tunnel,
    addresses: [...near.addresses, ...far.addresses],
    routes: [...near.routes, ...far.routes],
    rules: [outbound, ...near.rules, ...far.rules],
    firewall: firewall
      .filter(({ from, to }) => from?.length !== 0 && to?.length !== 0)
      .sort((a, b) => rank(a) - rank(b)),
  };
}
