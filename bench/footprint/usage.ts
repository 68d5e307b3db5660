// What a process uses, as Linux counts it.
import { readFile } from 'node:fs/promises';
import { InputError } from '../../lib/runtime/errors.ts';
import type { DevNode } from '../../local/fleet/dev-fleet.ts';

/** As `ps` and `top` have it, a megabyte is 1,024 of the kernel's kB. */
export const MEGABYTE = 1024 * 1024;
/** /proc counts time in hundredths of a second, whatever the kernel's own tick. */
const TICK_MS = 10;

export interface Usage {
  /** VmRSS. */
  readonly residentMb: number;
  /** RssAnon. The rest is files, most of it Node.js's own code, which the kernel can drop and processes share. */
  readonly privateMb: number;
  /** VmHWM. */
  readonly peakMb: number;
  readonly cpuMs: number;
  /** Of its children that have ended. */
  readonly childrenCpuMs: number;
}

export function parseUsage(status: string, stat: string): Usage {
  const megabytes = (name: string): number =>
    (Number(new RegExp(`^${name}:\\s*(\\d+) kB$`, 'm').exec(status)?.[1]) * 1024) / MEGABYTE;
  // The second field is the program's name, which may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const msAt = (user: number): number => TICK_MS * (Number(fields[user - 3]) + Number(fields[user - 2]));
  return {
    residentMb: megabytes('VmRSS'),
    privateMb: megabytes('RssAnon'),
    peakMb: megabytes('VmHWM'),
    cpuMs: msAt(14),
    childrenCpuMs: msAt(16),
  };
}

export async function usageOf(pid: number | undefined): Promise<Usage> {
  if (process.platform !== 'linux') throw new InputError('This benchmark reads /proc. Run it on Linux.');
  if (pid === undefined) throw new Error('a process that is being measured has ended');
  return parseUsage(await readFile(`/proc/${pid}/status`, 'utf8'), await readFile(`/proc/${pid}/stat`, 'utf8'));
}

export function agentUsage(node: DevNode): Promise<Usage> {
  return usageOf(node.agentPid);
}
