// An embedded cloud with no dev fleet, in a folder of its own.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { programPath } from '../../lib/runtime/programs.ts';
import type { CloudConfig } from '../../local/cloud/config.ts';
import { isCloudServing } from '../../local/cloud/control.ts';
import { Child } from '../../local/cluster/child.ts';
import { PortClaim } from '../../local/cluster/ports.ts';
import { waitFor } from '../../local/cluster/wait.ts';
import type { Run } from '../benchmark.ts';

/** The folder that holds the cloud's own is for the run's files. It is kept only after a failure. */
export async function withCloudFolder<T>(
  { progress, signal }: Omit<Run, 'fleet'>,
  work: (config: CloudConfig) => Promise<T>,
): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'rockpool-bench-'));
  await using ports = new PortClaim(dir);
  let failed = false;
  try {
    const [httpsPort, mqttPort] = [await ports.take(), await ports.take()];
    return await work({ dir: join(dir, 'cloud'), fleet: 'bench', httpsPort, mqttPort, minuteMs: 60_000 });
  } catch (error) {
    failed = !signal.aborted;
    throw error;
  } finally {
    if (failed) progress(`The run failed. The cloud's files are kept in ${dir}.`);
    else await rm(dir, { recursive: true, force: true });
  }
}

export async function untilServing({ dir }: CloudConfig, signal: AbortSignal, children: Child[] = []): Promise<void> {
  const serving = async (): Promise<void> => {
    if (!(await isCloudServing(dir))) throw new Error('it does not answer');
  };
  await waitFor('the embedded cloud', serving, { children, signal });
}

/** However `work` ends, the cloud's process has been stopped when this does. */
export async function withCloudProcess<T>(
  config: CloudConfig,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  const [configPath, logPath] = [join(dirname(config.dir), 'cloud.json'), join(dirname(config.dir), 'cloud.log')];
  await writeFile(configPath, JSON.stringify(config));
  const args = [programPath('cloud'), '--config', configPath];
  await using child = new Child({ name: 'The embedded cloud', command: process.execPath, args, logPath });
  await untilServing(config, signal, [child]);
  return await work();
}
