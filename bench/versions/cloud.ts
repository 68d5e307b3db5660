// An embedded cloud that starts empty, in a process of its own.
import { dirname } from 'node:path';
import { type CloudEndpoint, readCloudEndpoint } from '../../local/cloud/control.ts';
import type { Progress } from '../../local/cluster/wait.ts';
import { withCloudFolder, withCloudProcess } from '../crowd/cloud.ts';

export interface ScratchCloud extends CloudEndpoint {
  /** For the run's own files. */
  readonly dir: string;
}

export function withScratchCloud<T>(
  progress: Progress,
  signal: AbortSignal,
  work: (cloud: ScratchCloud) => Promise<T>,
): Promise<T> {
  return withCloudFolder({ progress, signal }, (config) =>
    withCloudProcess(config, signal, async () =>
      work({ ...(await readCloudEndpoint(config.dir)), dir: dirname(config.dir) }),
    ),
  );
}
