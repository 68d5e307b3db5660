// The route agent on a host: inside the sandbox of the agent's real unit, and as the only router of a pool's pods.
import { copyFile, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configSchema } from '../../edge-agent/host/config.ts';
import { launcherScript } from '../../edge-agent/install/launcher.ts';
import { AGENT_UNIT, layoutUnder } from '../../edge-agent/install/layout.ts';
import { agentUnit } from '../../edge-agent/install/units.ts';
import { loadEndpoint } from '../../edge-agent/network/key.ts';
import { script } from '../../local/lab/commands.ts';
import { wanAddress } from '../../local/lab/network.ts';
import { Rig } from '../../local/lab/network-rig.ts';
import { bundle } from '../../local/lab/rig/box.ts';
import { gatewayOf, mapOf } from '../edge-agent/network/situations.ts';
import { enclosure } from './support/enclosure.ts';
import { Machine } from './support/machine.ts';
import { writeUnits } from './support/systemd.ts';

const eventually = <T>(check: () => T | Promise<T>): Promise<T> => vi.waitFor(check, { timeout: 60_000 });

async function bootWithUnit(): Promise<Machine> {
  const [disk, logs] = [join(enclosure.scratch, 'network-unit'), join(enclosure.logs, 'network-unit')];
  await rm(logs, { recursive: true, force: true });
  await mkdir(logs, { recursive: true });
  const gateway = { ...gatewayOf(1, 1), ...(await loadEndpoint(join(disk, 'rockpool'))) };
  await writeFile(join(disk, 'map.json'), JSON.stringify(mapOf({ gateways: [gateway] })));
  await copyFile(await bundle(join(import.meta.dirname, 'support/rig/unit-agent.ts')), join(disk, 'main.js'));
  const config = configSchema('/').parse({
    node: 'n1',
    apiServer: { url: 'https://127.0.0.1', caFile: 'unused', certFile: 'unused', keyFile: 'unused' },
    cloud: { url: 'https://127.0.0.1' },
    store: { keyFile: '/var/lib/rockpool/store.key' },
  });
  // The sandbox hides home folders, where Node.js may be.
  await writeFile(join(disk, 'node'), '');
  const program = { node: '/var/lib/node', folder: '/var/lib' };
  const layout = { ...layoutUnder('/'), config: '/var/lib/map.json', launcher: '/var/lib/launch.sh' };
  await writeFile(join(disk, 'launch.sh'), launcherScript(program, layout));
  await writeFile(join(disk, 'package.json'), '{"type":"module"}');
  await writeUnits(disk, { [AGENT_UNIT]: agentUnit(config, layout, '') });
  const machine = await Machine.boot({ name: 'n1', disk, logs, systemd: true });
  onTestFinished(() => machine.halt());
  await machine.run(['mount', '--bind', process.execPath, program.node]);
  await machine.run(script('mkdir -p /dev/net', '[ -e /dev/net/tun ] || mknod /dev/net/tun c 10 200'));
  await machine.startSystemd();
  return machine;
}

test("under the agent's unit all of it can be set up, and wireguard-go outlives a stop but not a hang", async () => {
  const machine = await bootWithUnit();
  const sh = (...lines: string[]): Promise<string> => machine.run(script(...lines));
  const status = `systemctl show --value --property=StatusText ${AGENT_UNIT}`;
  // A link's index is new each time that it is made.
  const tunnel = 'ip -oneline link show rockpool-wg | cut -d: -f1; wg show rockpool-wg peers | sort';
  await sh(
    'echo 1 > /proc/sys/net/ipv4/ip_forward; echo 0 > /proc/sys/net/ipv4/conf/default/forwarding',
    // As kube-proxy does, this makes the lock file.
    'iptables-legacy -P FORWARD DROP',
  );
  expect(await sh(`systemctl start ${AGENT_UNIT}`, status)).toBe('active\n');
  expect(await sh('iptables-legacy -S FORWARD')).toContain('ROCKPOOL');
  const before = await sh(tunnel);
  expect(before.trim().split('\n')).toHaveLength(3);

  expect(await sh(`systemctl restart ${AGENT_UNIT}`, status, tunnel)).toBe(`active\n${before}`);
  expect(await sh(`systemctl stop ${AGENT_UNIT}`, tunnel)).toBe(before);

  const processes = `grep -lsx wireguard-go /proc/[0-9]*/comm | cut -d/ -f3`;
  const hung = (await sh(processes)).trim();
  expect(await sh(`kill -STOP ${hung}`, `systemctl start ${AGENT_UNIT}`, status)).toBe('active\n');
  expect((await sh(tunnel)).split('\n').slice(1)).toEqual(before.split('\n').slice(1));
  expect(await sh(processes)).toMatch(new RegExp(`^(?!${hung}\n)\\d+\n$`));
});

test("with the bridge option a pool's pods reach each other directly, with the uplink down and after DHCP too", async () => {
  await using rig = await Rig.start({
    name: 'network-bridge',
    pools: { site: { cni: 'bridge', nodes: [{}, { firewall: 'iptables-legacy' }] } },
  });
  const [one, two, modem] = [rig.node('site-1'), rig.node('site-2'), rig.modem('site')];
  await Promise.all([one.pod.serve(), two.pod.serve(), modem.serve(), rig.startAgents()]);
  for (const { pod, lanAddress } of [one, two]) {
    await eventually(async () => expect(await pod.talk('tcp', wanAddress(10))).toBe(`site's modem sees ${lanAddress}`));
  }

  await modem.sh('ip link set lan down');
  two.lanAddress = '192.168.1.77';
  await two.host.sh('ip address flush dev eth0; ip address add 192.168.1.77/24 dev eth0');
  rig.inform('site');
  await eventually(async () => {
    expect(await one.pod.talk('tcp', two.podAddress)).toBe(`pod on site-2 sees ${one.podAddress}`);
    expect(await two.pod.talk('udp', one.podAddress)).toBe(`pod on site-1 sees ${two.podAddress}`);
  });
  expect(await one.host.sh(`ip route get ${two.podAddress}`)).toContain('via 192.168.1.77 dev eth0');
});
