// Puts clusters and pools in the registry, and gives devices what enrolment would.
import { createHash, type KeyObject } from 'node:crypto';
import { CLUSTERS, type Cluster } from '../../../functions/registry/items.ts';
import type { ClusterEnrolment } from '../../../lib/protocol/enrolment.ts';
import { deriveClusterKey, exportPublicKey } from '../../../lib/protocol/signatures.ts';
import { DEFAULT_GRACE_SECONDS } from '../../../lib/protocol/timing.ts';
import { START } from '../engine/world.ts';
import { BROKER } from './broker.ts';
import { type Cloud, FLEET, SIGNING_SECRET } from './cloud.ts';

export interface Keys {
  readonly privateKey: KeyObject;
  readonly pem: string;
  readonly publicKey: string;
}

const made = new Map<string, Keys>();

/** The same in every run. For a cluster's uid, they are those that the functions derive. */
export function keysFor(name: string): Keys {
  const known = made.get(name);
  if (known) return known;
  const privateKey = deriveClusterKey(SIGNING_SECRET, name);
  const pem = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  made.set(name, { privateKey, pem, publicKey: exportPublicKey(privateKey) });
  return keysFor(name);
}

export const deviceOf = (name: string): string => createHash('sha256').update(name).digest('hex').slice(0, 24);

export function addCluster({ table }: Cloud, name: string, fields: Partial<Cluster>): Cluster {
  const plain = { name, uid: name, labels: {}, graceSeconds: DEFAULT_GRACE_SECONDS, resources: [], createdAt: START };
  return table.set(CLUSTERS, name, { ...plain, features: [], ...fields }).value;
}

type Enrolled<Pool> = Omit<ClusterEnrolment, 'pool'> & { readonly pool: Pool };

export function enrolmentOf<Pool>(name: string, { name: cluster, uid }: Cluster, pool: Pool): Enrolled<Pool> {
  const keys = { certificate: keysFor(name).publicKey, clusterKey: keysFor(uid).publicKey };
  return { fleet: FLEET, cluster, pool, device: deviceOf(name), broker: BROKER, ...keys };
}
