// Whether the agent would start, and find in its store what kubelet asks for before any pod.
import { messageOf } from '../../../lib/runtime/errors.ts';
import { type AgentConfig, readPem } from '../../host/config.ts';
import { readIdentity } from '../../host/identity.ts';
import { readLocalTrust } from '../../host/local-trust.ts';
import { NodeCredential } from '../../host/node-credential.ts';
import { KUBELET_ID } from '../../proxy/caller.ts';
import type { Evidence } from '../evidence.ts';
import { type Finding, fail, pass, passUnless, warn } from '../finding.ts';
import { QUIET } from '../quiet.ts';

export const READ_AGAIN =
  'While the node is online, run "systemctl restart kubelet". It reads all that it needs again.';

/** A running agent has read these already, and would not notice that one has since gone. */
async function readStartingFiles(config: AgentConfig): Promise<void> {
  await readPem(config.apiServer.caFile, 'apiServer.caFile');
  if (config.cloud.caFile) await readPem(config.cloud.caFile, 'cloud.caFile');
  await NodeCredential.load(config, QUIET);
  await readIdentity(config);
  await readLocalTrust(config);
}

export async function checkAgent(evidence: Evidence): Promise<Finding[]> {
  const config = await evidence.config();
  try {
    await readStartingFiles(config);
  } catch (error) {
    return [fail('The agent would not start, for a file that it needs', messageOf(error))];
  }
  const { problem } = await evidence.status();
  if (problem) return [warn('The agent takes no part in its pool', problem)];
  return [pass('The agent runs, and the files that it starts from are sound')];
}

export async function checkStore(evidence: Evidence): Promise<Finding[]> {
  const [{ node }, records] = [await evidence.config(), await evidence.records()];
  const held = {
    'list of pods': records.pods !== undefined,
    Node: records.answer('nodes', node).state === 'held',
    'list of Services': records.listableBy(KUBELET_ID).includes('services'),
    CSINode: !!(await evidence.devNode()) || records.answer('csinodes', node).state === 'held',
  };
  const troubles = Object.entries(held).flatMap(([what, isHeld]) =>
    isHeld ? [] : fail(`kubelet's ${what} is not in the store, so it would start no pod`, READ_AGAIN),
  );
  if (records.isDamaged) {
    const fix = 'Check the disk and store.keyFile. Restart the agent and then kubelet, while the node is online.';
    troubles.push(warn('The store is damaged, so what it holds may be older', fix));
  }
  return passUnless(troubles, "kubelet's Node, pods and Services are on disk");
}
