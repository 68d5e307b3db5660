// The drivers against a real kernel: from any state to any other, and back to nothing.
import { once } from 'node:events';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { planNetwork } from '../../edge-agent/network/plan/plan.ts';
import { situationOf } from '../../edge-agent/network/plan/situation.ts';
import { vxlanFabric } from '../../edge-agent/network/plan/vxlan.ts';
import type { Outcome } from '../../edge-agent/network/reconcile.ts';
import type { DesiredState } from '../../edge-agent/network/state.ts';
import { Box } from '../../local/lab/rig/box.ts';
import { type Firewall, makeHostile } from '../../local/lab/rig/hostile-host.ts';
import { anyCase, type Case, fleetMap, HOST, mapOf, UNKNOWING } from '../edge-agent/network/situations.ts';
import { seeded } from '../support/properties.ts';
import { enclosure } from './support/enclosure.ts';
import type { Task } from './support/rig/applier.ts';

const FIREWALLS: Firewall[] = ['nftables', 'iptables-nft', 'iptables-legacy'];
const STEPS = 8;

/** By other means than the drivers'. The order of what has none, and numbers that the kernel hands out, are dropped. */
const DUMP = [
  'ip -details -oneline link | sed -E "s/^[0-9]+: //" | sort',
  'ip -4 -oneline address | sed -E "s/^[0-9]+: //" | sort',
  'ip -4 route show table all | sort',
  'ip -4 -details rule',
  'ip -4 neighbour show nud permanent | sort',
  'bridge fdb | grep dst | sort',
  'grep . /proc/sys/net/ipv4/conf/*/forwarding /proc/sys/net/ipv4/conf/*/rp_filter',
  'nft --stateless list ruleset 2>&1',
  'iptables-legacy-save | grep -v "^#" | sed -E "s/ \\[[0-9:]+\\]//"',
  'wg show all dump | cut -f 2,4,5,9 | while read -r peer; do echo "$peer" | tr ",\\t" "\\n\\n" | sort | xargs; done | sort',
];

/** Someone else's, in our tables and with our priorities. */
const FOREIGN = [
  'ip link add eth0 address 02:00:00:00:00:02 type veth peer name eth1 address 02:00:00:00:00:03',
  'ip link set eth1 up; ip link set eth0 up; ip address add 192.168.1.11/24 dev eth0',
  'ip link add flannel.1 address 02:00:00:00:00:04 type vxlan id 1 dstport 8472 nolearning',
  'bridge fdb add 02:00:00:00:00:05 dev flannel.1 dst 192.168.1.12',
  'ip address add 169.254.20.10/32 dev lo',
  'ip route add 172.20.0.0/16 via 192.168.1.12 table 7173',
  'ip rule add priority 73 to 172.20.0.0/16 table 7173',
  'until ip link show eth0 | grep -q "state UP"; do sleep 0.05; done',
];

async function hostWith(firewall: Firewall) {
  const box = await Box.create(firewall);
  await box.sh(...FOREIGN);
  await makeHostile(box, { firewall, pods: '10.1.0.0/16', services: {} });
  const stateDir = join(enclosure.scratch, 'states', `${box.pid}`);
  await box.sh(`mkdir -p ${stateDir}/network`, `echo ${'B'.repeat(42)}A= > ${stateDir}/network/wireguard.key`);
  const applier = await box.start(join(import.meta.dirname, 'support/rig/applier.ts'), [stateDir]);
  return {
    box,
    dump: async () => (await box.sh(...DUMP)).split('\n'),
    /** Gives the changes. */
    async perform(task: Task): Promise<string[]> {
      applier.send(task);
      const [outcomes]: Outcome[][] = await once(applier, 'message');
      expect(outcomes?.flatMap(({ failure }) => failure ?? [])).toEqual([]);
      return outcomes?.flatMap(({ changes }) => changes) ?? [];
    },
    [Symbol.asyncDispose]: () => box[Symbol.asyncDispose](),
  };
}

function plan({ map, known, host, routesPods }: Case): DesiredState {
  return planNetwork(situationOf('n1', map, known, host), vxlanFabric({ routesPods }));
}

const known = { ...UNKNOWING, gateway: 'n1', lan: { n2: '192.168.1.12' } };
const asGateway = plan({ map: mapOf(), known, host: HOST, routesPods: false });

describe.concurrent('from any desired state to any other', () => {
  const cases = fc.sample(anyCase, seeded(STEPS * FIREWALLS.length));

  it.for(FIREWALLS)('the kernel ends as a fresh apply would leave it, with %s', async (firewall) => {
    await using walker = await hostWith(firewall);
    await using fresh = await hostWith(firewall);
    const pristine = await fresh.dump();
    for (const desired of cases.splice(0, STEPS).map(plan)) {
      await Promise.all([walker.perform({ desired }), fresh.perform({ desired })]);
      const [walked, expected] = await Promise.all([walker.dump(), fresh.dump()]);
      expect(walked).toEqual(expected);
      expect(expected).not.toEqual(pristine);
      expect(await walker.perform({ desired })).toEqual([]);

      // Which shows that removal takes all that was added and nothing else, and makes it fresh for the next step.
      await fresh.perform('remove');
      expect(await fresh.dump()).toEqual(pristine);
    }
  });
});

describe('on one host', () => {
  it('a dry run lists what an apply then does, and changes nothing', async () => {
    await using host = await hostWith('nftables');
    const pristine = await host.dump();
    const foreseen = await host.perform({ desired: asGateway, dryRun: true });
    expect(await host.dump()).toEqual(pristine);
    expect(foreseen).toContain('ip rule add priority 72 table 7172 protocol 171');
    expect(await host.perform({ desired: asGateway })).toEqual(foreseen);
  });

  it('our rules move when the host changes its firewall, and removal ends wireguard-go', async () => {
    await using host = await hostWith('nftables');
    await host.perform({ desired: asGateway });
    await host.box.sh('iptables-legacy -P FORWARD DROP');
    await host.perform({ desired: asGateway });
    expect(await host.box.sh('nft list tables')).not.toContain('rockpool');
    expect(await host.box.sh('iptables-legacy -S FORWARD')).toContain('-j ROCKPOOL-FORWARD');

    await host.perform('remove');
    await vi.waitFor(async () => expect(await host.box.sh('cat /proc/[0-9]*/comm')).not.toContain('wireguard'), 20_000);
    expect(await host.perform('remove')).toEqual([]);
  });

  it("kube-proxy's chains are never listed, and wireguard-go's packets are spread over the processors", async () => {
    await using host = await hostWith('iptables-nft');
    const [spies, listed] = [join(enclosure.scratch, 'spies'), join(enclosure.scratch, 'listed')];
    const spy = (program: string): string =>
      `printf '#!/bin/bash\\nset -o pipefail; (exec -a ${program} %s "$@") | tee -a ${listed}' ` +
      `${spies}/real/${program} > ${spies}/${program}; chmod +x ${spies}/${program}`;
    await host.box.sh(
      'iptables-nft -t nat -N KUBE-SEP-1; iptables-legacy -t nat -N KUBE-SEP-2',
      'nft add table ip kube-proxy; nft add chain ip kube-proxy KUBE-SEP-3',
      `mkdir -p ${spies}; cp -a /usr/sbin ${spies}/real; cp -a /usr/sbin/bridge /usr/sbin/xtables* /usr/sbin/*restore ${spies}`,
      ...['nft', 'iptables-nft', 'iptables-legacy'].map(spy),
      `mount --bind ${spies} /usr/sbin`,
    );
    await host.perform({ desired: asGateway });
    expect(await host.perform({ desired: asGateway })).toEqual([]);
    const seen = await host.box.sh(`cat ${listed}`);
    expect(seen).toContain('MASQUERADE');
    expect(seen).not.toContain('KUBE-SEP');
    expect(await host.box.sh('cat /sys/class/net/rockpool-wg/queues/rx-0/rps_cpus')).toMatch(/[1-9a-f]/);
  });

  it('a host without nft has all our rules in iptables', async () => {
    await using host = await hostWith('iptables-nft');
    const sbin = join(enclosure.scratch, 'sbin');
    await host.box.sh(
      `mkdir ${sbin}; cp -a /usr/sbin/*tables* /usr/sbin/bridge ${sbin}; mount --bind ${sbin} /usr/sbin`,
    );
    await host.perform({ desired: asGateway });
    expect(await host.box.sh('iptables-nft -t nat -S POSTROUTING')).toMatch(/ACCEPT\n-A POSTROUTING -j ROCKPOOL-NAT/);
    expect(await host.perform({ desired: asGateway })).toEqual([]);
    await host.perform('remove');
    expect(await host.box.sh('iptables-nft-save')).not.toContain('ROCKPOOL');
  });

  it("our openings leave the host's own refusals ahead of them", async () => {
    await using host = await hostWith('iptables-nft');
    await host.box.sh('iptables-nft -A FORWARD -s 10.2.9.0/24 -j DROP');
    await host.perform({ desired: asGateway });
    expect(await host.box.sh('iptables-nft -S FORWARD')).toMatch(/-j DROP\n-A FORWARD -j ROCKPOOL-FORWARD\n$/);
    expect(await host.box.sh('iptables-nft -S INPUT')).toMatch(/-j ROCKPOOL-INPUT\n-A INPUT -j REJECT/);
  });

  it("a hub takes a map of 300 pools, and one pool's failover touches only its two peers", async () => {
    await using host = await hostWith('nftables');
    const map = fleetMap();
    const desired = plan({ map, known, host: HOST, routesPods: false });
    await host.perform({ desired });
    expect(await host.box.sh('wg show rockpool-wg peers | wc -l; ip route show table 7172 | wc -l')).toBe(
      '600\n6300\n',
    );

    const remoteGateways = { 'c/p2': map.remotes[0]?.gateways[1]?.key ?? '' };
    const after = plan({ map, known: { ...known, remoteGateways }, host: HOST, routesPods: false });
    expect(await host.perform({ desired: after })).toEqual(Array(2).fill(expect.stringMatching(/^wg peer/)));
  });
});
