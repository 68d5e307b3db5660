// For `reset`: static pods stay as they are, but none is left half-way with no agent to see it through.
import type { AgentConfig } from '../host/config.ts';
import { ManifestFolder } from './folder.ts';
import { Ledger } from './ledger.ts';
import { pullerFileOf } from './manifests.ts';

/** Call it once the agent has stopped. A manifest that is on trial gives way to the old one. */
export async function releaseStaticPods({
  stateDir,
  staticPods,
}: Pick<AgentConfig, 'stateDir' | 'staticPods'>): Promise<void> {
  if (!staticPods) return;
  const folder = new ManifestFolder(staticPods.folder);
  for (const [name, { next, trial }] of (await Ledger.open(stateDir)).entries) {
    await folder.put(pullerFileOf(name), undefined);
    if (next && trial) await folder.put(next.file, trial.before);
  }
}
