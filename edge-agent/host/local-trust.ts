// How the agent and its kubelet know each other. None of it expires, so it holds whatever the node's clock says.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import type { KubeConnection } from '../../lib/kube/client.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { refuseNewer, stampedText } from '../../lib/runtime/file-format.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import type { AgentConfig } from './config.ts';

/** Marks a token as made here, so that it is never sent upstream. */
export const LOCAL_TOKEN_PREFIX = 'rockpool-local.';

const TRUST_FILE = 'local-trust.json';

const credentialSchema = z.object({ cert: z.string(), key: z.string() });
const trustSchema = z.object({
  authority: credentialSchema,
  kubeletToken: z.string(),
  serving: credentialSchema.extend({ host: z.string() }),
});
export type LocalTrust = z.infer<typeof trustSchema>;

export async function readLocalTrust({ stateDir }: AgentConfig): Promise<LocalTrust | undefined> {
  const path = join(stateDir, TRUST_FILE);
  const stored = await readIfPresent(path);
  if (stored) refuseNewer(path, stored.toString());
  try {
    return stored && trustSchema.parse(JSON.parse(stored.toString()));
  } catch {
    throw new InputError(`${path} is damaged. Delete it, start the agent, and then restart kubelet.`);
  }
}

async function makeTrust(host: string, earlier: LocalTrust | undefined): Promise<LocalTrust> {
  const { createAuthority, issue } = await import('../../lib/pki/certificates.ts');
  const authority = earlier?.authority ?? (await createAuthority('rockpool agent authority'));
  const serving = await issue(authority, {
    commonName: 'rockpool agent',
    hosts: [...new Set([host, '127.0.0.1', 'localhost'])],
  });
  const kubeletToken = earlier?.kubeletToken ?? LOCAL_TOKEN_PREFIX + randomBytes(32).toString('base64url');
  return { authority, kubeletToken, serving: { ...serving, host } };
}

/** Reaches the agent as kubelet does. */
export function kubeletConnection({ listen }: AgentConfig, trust: LocalTrust): KubeConnection {
  const server = `https://${listen.host === '0.0.0.0' ? '127.0.0.1' : listen.host}:${listen.port}`;
  return { server, ca: trust.authority.cert, token: trust.kubeletToken };
}

export function kubeletKubeconfigPath({ stateDir }: AgentConfig): string {
  return join(stateDir, 'kubelet.kubeconfig');
}

function kubeconfigFor(config: AgentConfig, trust: LocalTrust): string {
  const { node } = config;
  const cluster = {
    server: kubeletConnection(config, trust).server,
    'certificate-authority-data': Buffer.from(trust.authority.cert).toString('base64'),
  };
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': node,
    clusters: [{ name: 'rockpool-agent', cluster }],
    users: [{ name: 'kubelet', user: { token: trust.kubeletToken } }],
    contexts: [{ name: node, context: { cluster: 'rockpool-agent', user: 'kubelet' } }],
  };
  return `${JSON.stringify(kubeconfig, undefined, 2)}\n`;
}

/** Makes what is missing, and writes kubelet's kubeconfig. */
export async function prepareLocalTrust(config: AgentConfig): Promise<LocalTrust> {
  let trust = await readLocalTrust(config);
  if (trust?.serving.host !== config.listen.host) {
    trust = await makeTrust(config.listen.host, trust);
    await writeAtomically(join(config.stateDir, TRUST_FILE), stampedText(trust));
  }
  const kubeconfigPath = kubeletKubeconfigPath(config);
  const kubeconfig = kubeconfigFor(config, trust);
  if ((await readIfPresent(kubeconfigPath))?.toString() !== kubeconfig)
    await writeAtomically(kubeconfigPath, kubeconfig);
  return trust;
}
