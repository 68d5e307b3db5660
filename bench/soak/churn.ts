// Makes, changes and deletes objects without end. Their names are few, so the cluster's size is steady.
import type { KubeClient } from '../../lib/kube/client.ts';
import {
  CONFIG_MAPS,
  collectionPath,
  ENDPOINT_SLICES,
  PODS,
  type Resource,
  SERVICES,
} from '../../lib/kube/resources.ts';
import { hasStatus } from '../../lib/kube/status.ts';
import { sleep } from '../../lib/runtime/tasks.ts';
import type { Random } from './random.ts';

export const NAMESPACE = 'soak';
/** Of the pods, and of the clients that read through the agents. */
export const ACCOUNT = 'reader';

const EVERY_MS = 250;
const NAMES = 16;
const APPS = 4;
const DELETIONS = 0.3;

interface Draft {
  readonly resource: Resource;
  /** Set when the object is made, and never changed. */
  readonly fixed?: object;
  readonly changing?: object;
}

function draftsFor(app: string, nodes: readonly string[], random: Random): Draft[] {
  const port = random.whole(1, 65_535);
  const endpoints = Array.from({ length: random.whole(0, 20) }, (_, index) => ({
    addresses: [`10.64.${random.whole(0, 255)}.${index + 1}`],
    conditions: { ready: random.chance(0.9) },
  }));
  const pod = {
    nodeName: random.pick(nodes),
    containers: [{ name: 'app', image: 'app' }],
    volumes: [{ name: 'settings', configMap: { name: `configmap-${random.whole(1, NAMES)}`, optional: true } }],
    serviceAccountName: ACCOUNT,
    automountServiceAccountToken: false,
  };
  return [
    { resource: SERVICES, changing: { spec: { selector: { app }, ports: [{ name: 'http', port }] } } },
    { resource: ENDPOINT_SLICES, fixed: { addressType: 'IPv4' }, changing: { endpoints, ports: [{ port }] } },
    { resource: PODS, fixed: { spec: pod } },
    { resource: CONFIG_MAPS, changing: { data: { text: `${port} `.repeat(random.whole(1, 200)) } } },
  ];
}

async function changeOne(admin: KubeClient, nodes: readonly string[], random: Random, signal: AbortSignal) {
  const app = `app-${random.whole(1, APPS)}`;
  const { resource, fixed, changing } = random.pick(draftsFor(app, nodes, random));
  const name = `${resource.kind.toLowerCase()}-${random.whole(1, NAMES)}`;
  const collection = collectionPath(resource, NAMESPACE);
  if (random.chance(DELETIONS)) return await admin.delete(`${collection}/${name}`, { signal });
  const content = { metadata: { name, labels: { app } }, ...changing };
  await admin.patch(`${collection}/${name}`, 'merge', content, { signal }).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    return admin.create(collection, { ...content, ...fixed }, { signal });
  });
}

export async function churn(
  admin: KubeClient,
  nodes: readonly string[],
  random: Random,
  signal: AbortSignal,
): Promise<void> {
  for (; !signal.aborted; await sleep(EVERY_MS, signal)) await changeOne(admin, nodes, random, signal);
}
