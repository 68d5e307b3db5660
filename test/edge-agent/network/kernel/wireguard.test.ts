// A hung wireguard-go, with stand-ins for the host's programs and for /proc. The lab stops a real one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { MAKE_TUNNEL, tunnelDriver } from '../../../../edge-agent/network/kernel/wireguard.ts';
import { endWireguardGo } from '../../../../edge-agent/network/kernel/wireguard-go.ts';
import { NOTHING } from '../../../../edge-agent/network/state.ts';
import { scratchFolder } from '../../../support/scratch-folder.ts';

const link = vi.hoisted(() => ({ kind: '' }));

vi.mock('../../../../edge-agent/network/kernel/command.ts', async (original) => {
  const real = await original<typeof import('../../../../edge-agent/network/kernel/command.ts')>();
  return {
    ...real,
    command: () => real.command('sleep', ['60'], { timeoutMs: 10 }),
    list: async () => [{ ifname: 'rockpool-wg', flags: ['UP'], mtu: 1420, linkinfo: { info_kind: link.kind } }],
  };
});

describe.runIf(process.platform === 'linux')('a tunnel that does not answer', () => {
  async function changesFor(kind: string): Promise<readonly string[]> {
    link.kind = kind;
    const desired = { ...NOTHING, tunnel: { port: 51871, mtu: 1420, peers: [] } };
    return (await tunnelDriver(await scratchFolder()).compare(desired, new AbortController().signal)).changes;
  }

  it("is made anew if it is wireguard-go's, and left alone if it is the kernel's", async () => {
    expect((await changesFor('tun')).slice(0, 2)).toEqual(['ip link delete rockpool-wg', MAKE_TUNNEL]);
    await expect(changesFor('wireguard')).rejects.toThrow('no answer');
  });

  it('has its process killed, and not that of another link or namespace', async () => {
    const proc = await scratchFolder();
    const enter = async (pid: unknown, namespace: string, cmdline = ''): Promise<void> => {
      await mkdir(join(proc, `${pid}/ns`), { recursive: true });
      await symlink(namespace, join(proc, `${pid}/ns/net`));
      await writeFile(join(proc, `${pid}/cmdline`), cmdline);
    };
    const start = async (name: string, namespace: string) => {
      const child = spawn('sleep', ['60']);
      const ended = once(child, 'exit').then(() => child.signalCode);
      onTestFinished(() => void child.kill());
      await enter(child.pid, namespace, `wireguard-go\0${name}\0`);
      return () => {
        child.kill('SIGTERM');
        return ended;
      };
    };
    await enter('self', 'net:[1]');
    const stops = [
      await start('rockpool-wg', 'net:[1]'),
      await start('wg0', 'net:[1]'),
      await start('rockpool-wg', 'net:[2]'),
    ];
    await endWireguardGo(proc);
    expect(await Promise.all(stops.map((stop) => stop()))).toEqual(['SIGKILL', 'SIGTERM', 'SIGTERM']);
  });
});
