// The control plane's keys and certificates, made once and kept in its folder.
import { createPublicKey } from 'node:crypto';
import { join } from 'node:path';
import { type Credential, createAuthority, generateKey, issue, type Subject } from '../../lib/pki/certificates.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { LOOPBACK } from './ports.ts';

export const SERVICE_RANGE = '10.96.0.0/16';
const API_SERVER_HOSTS = ['localhost', '10.96.0.1', 'kubernetes', 'kubernetes.default', 'kubernetes.default.svc'];

export interface StoredCredential extends Credential {
  readonly certFile: string;
  readonly keyFile: string;
}

export interface ClusterPki {
  readonly authority: StoredCredential;
  readonly apiServer: StoredCredential;
  readonly admin: StoredCredential;
  readonly controllerManager: StoredCredential;
  readonly scheduler: StoredCredential;
  /** Its `cert` is a bare public key. */
  readonly serviceAccounts: StoredCredential;
  /** Apart from the cluster's, or a node's certificate would open etcd. */
  readonly etcdAuthority: StoredCredential;
  /** For etcd, and for its one client. */
  readonly etcd: StoredCredential;
}

/** Reads a certificate and its key, making them if they are not both there. */
async function keepCredential(
  files: { readonly certFile: string; readonly keyFile: string },
  make: () => Promise<Credential>,
): Promise<StoredCredential> {
  const [cert, key] = await Promise.all([readIfPresent(files.certFile), readIfPresent(files.keyFile)]);
  if (cert && key) return { ...files, cert: cert.toString(), key: key.toString() };
  const made = await make();
  await writeAtomically(files.keyFile, made.key);
  await writeAtomically(files.certFile, made.cert);
  return { ...files, ...made };
}

export function nodeSubject(node: string): Subject {
  return { commonName: `system:node:${node}`, organizations: ['system:nodes'] };
}

export async function keepClusterPki(folder: string, address = LOOPBACK): Promise<ClusterPki> {
  const keep = (name: string, make: () => Promise<Credential>): Promise<StoredCredential> =>
    keepCredential({ certFile: join(folder, `${name}.crt`), keyFile: join(folder, `${name}.key`) }, make);
  const authority = await keep('ca', () => createAuthority('rockpool-dev'));
  const etcdAuthority = await keep('etcd-ca', () => createAuthority('rockpool-dev-etcd'));
  const signed = (name: string, subject: Subject): Promise<StoredCredential> =>
    keep(name, () => issue(authority, subject));
  return {
    authority,
    etcdAuthority,
    etcd: await keep('etcd', () => issue(etcdAuthority, { commonName: 'etcd', hosts: [LOOPBACK] })),
    apiServer: await signed('apiserver', { commonName: 'kube-apiserver', hosts: [address, ...API_SERVER_HOSTS] }),
    admin: await signed('admin', { commonName: 'admin', organizations: ['system:masters'] }),
    controllerManager: await signed('controller-manager', { commonName: 'system:kube-controller-manager' }),
    scheduler: await signed('scheduler', { commonName: 'system:kube-scheduler' }),
    serviceAccounts: await keep('service-accounts', async () => {
      const key = generateKey();
      return { key, cert: createPublicKey(key).export({ type: 'spki', format: 'pem' }).toString() };
    }),
  };
}
