// The baseline: the tunnels that Rockpool would make between two pools of two nodes, with as few commands as will do.
import { keyPath } from '../../edge-agent/network/key.ts';
import type { Rig } from '../../local/lab/network-rig.ts';
import type { RigNode } from '../../local/lab/rig/node.ts';

const podsOf = ({ placing }: RigNode): string => `10.${placing.pool}.0.0/16`;
const onVxlan = ({ placing }: RigNode): string => `172.31.0.${placing.index}`;

/** The host's own firewall stays, as it does under Rockpool. It is opened, and told not to masquerade. */
function vxlan(node: RigNode, neighbour: RigNode): string[] {
  return [
    'nft insert rule inet host input accept',
    'nft insert rule inet host forward accept',
    'nft insert rule ip cni postrouting ip daddr 10.0.0.0/8 accept',
    `ip link add vx mtu 1450 up type vxlan id 1 dstport 4789 remote ${neighbour.lanAddress}`,
    `ip address add ${onVxlan(node)}/24 dev vx`,
  ];
}

async function connect(rig: Rig, pool: string, farPool: string): Promise<void> {
  const [gateway, worker] = [rig.node(`${pool}-1`), rig.node(`${pool}-2`)];
  const far = podsOf(rig.node(`${farPool}-1`));
  const [own, peer] = [pool, farPool].map((name) => rig.mapOf(name).gateways[0]);
  if (!own || !peer) throw new Error('a pool has no gateway');
  const endpoint = peer.publicAddress ? `endpoint ${peer.publicAddress}:${peer.port} persistent-keepalive 25` : '';
  await worker.host.sh(...vxlan(worker, gateway), `ip route add ${far} via ${onVxlan(gateway)}`);
  await gateway.host.sh(
    ...vxlan(gateway, worker),
    `ip route replace ${worker.pods} via ${onVxlan(worker)}`,
    // In a session of its own, as Rockpool's is, because Linux may share the processors out by session.
    'ip link add wg type wireguard || setsid --wait wireguard-go wg >/dev/null 2>&1',
    `wg set wg listen-port ${own.port} private-key ${keyPath(gateway.placing.stateDir)}`,
    `wg set wg peer ${peer.key} allowed-ips ${far} ${endpoint}`,
    'ip link set wg mtu 1420 up',
    `ip route add ${far} dev wg`,
  );
}

/** What Rockpool does for wireguard-go, so that its gain and the cost of Rockpool's rules can be told apart. */
export async function steerByHand(gateways: readonly RigNode[]): Promise<void> {
  const steer = "awk '/^Cpus_allowed:/ { print $2 }' /proc/self/status > /sys/class/net/wg/queues/rx-0/rps_cpus";
  await Promise.all(gateways.map(({ host }) => host.sh(steer)));
}

export async function connectByHand(rig: Rig, publicPool: string, otherPool: string): Promise<void> {
  await connect(rig, publicPool, otherPool);
  await connect(rig, otherPool, publicPool);
}
