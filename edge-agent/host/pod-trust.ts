// The certificate that the agent shows pods, and the authority by which they trust it, on disk.
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../lib/runtime/errors.ts';
import { refuseNewer, stampedText } from '../../lib/runtime/file-format.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';

const TRUST_FILE = 'pod-trust.json';

/** The authority's own key is thrown away once it has signed. */
export const podTrustSchema = z.object({
  hosts: z.array(z.string()),
  ca: z.string(),
  cert: z.string(),
  key: z.string(),
});
export type PodTrust = z.infer<typeof podTrustSchema>;

export async function readPodTrust(stateDir: string): Promise<PodTrust | undefined> {
  const path = join(stateDir, TRUST_FILE);
  const text = (await readIfPresent(path))?.toString();
  if (text === undefined) return undefined;
  refuseNewer(path, text);
  try {
    return podTrustSchema.parse(JSON.parse(text));
  } catch {
    throw new InputError(
      `${TRUST_FILE} in ${stateDir} is damaged. Delete it, start the agent, and restart the node's pods.`,
    );
  }
}

export function writePodTrust(stateDir: string, trust: PodTrust): Promise<void> {
  return writeAtomically(join(stateDir, TRUST_FILE), stampedText(trust));
}
