// Pretend programs and a view of running processes, for the tests of the dev cluster and fleet.
import { execFileSync } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

export async function writeScript(path: string, body: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
}

export interface LiveProcess {
  readonly pid: number;
  readonly group: number;
  readonly command: string;
}

/** Zombies are left out: in a container, nothing may ever collect them. */
export function liveProcesses(): LiveProcess[] {
  const listing = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,pgid=,stat=,args='], { encoding: 'utf8' });
  return listing.split('\n').flatMap((line) => {
    const [pid, group, state, ...words] = line.trim().split(/\s+/);
    return !state || state.startsWith('Z')
      ? []
      : [{ pid: Number(pid), group: Number(group), command: words.join(' ') }];
  });
}
