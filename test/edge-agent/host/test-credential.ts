// A folder with an agent's configuration in it, and the node's credential loaded from that.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type AgentConfigFile, readConfig } from '../../../edge-agent/host/config.ts';
import { NodeCredential } from '../../../edge-agent/host/node-credential.ts';
import type { Credential } from '../../../lib/pki/certificates.ts';
import { createLogger, type Logger } from '../../../lib/runtime/log.ts';

type CredentialSettings = Omit<AgentConfigFile['apiServer'], 'url' | 'caFile'>;

export const CERTIFICATE_FILES = { certFile: 'node.crt', keyFile: 'node.key' };

export async function writeCertificate(dir: string, { cert, key }: Credential): Promise<void> {
  await writeFile(join(dir, CERTIFICATE_FILES.certFile), cert);
  await writeFile(join(dir, CERTIFICATE_FILES.keyFile), key);
}

/** For a node named `till`. */
export async function loadCredential(
  dir: string,
  settings: CredentialSettings = CERTIFICATE_FILES,
  log: Logger = createLogger('silent'),
): Promise<NodeCredential> {
  const url = 'https://127.0.0.1:1';
  const apiServer = { url, caFile: 'ca.crt', ...settings };
  const file: AgentConfigFile = { node: 'till', stateDir: 'state', apiServer, cloud: { url } };
  await writeFile(join(dir, 'agent.json'), JSON.stringify(file));
  return NodeCredential.load(await readConfig(join(dir, 'agent.json')), log);
}
