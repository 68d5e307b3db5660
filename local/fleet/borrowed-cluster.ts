// A cluster that was there before the fleet (`--kubeconfig`), and is left as it was found.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { z } from 'zod';
import { KubeClient, type KubeConnection } from '../../lib/kube/client.ts';
import { NODE_LEASES_PATH, NODES_PATH } from '../../lib/kube/resources.ts';
import { NAMESPACE_PATH } from '../../lib/operator/onboarding/access-objects.ts';
import { prune } from '../../lib/operator/onboarding/installation.ts';
import { loadKubeconfig } from '../../lib/operator/onboarding/kubeconfig.ts';
import { type Credential, createSigningRequest, generateKey } from '../../lib/pki/certificates.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { writeAtomically } from '../../lib/runtime/files.ts';
import { writeKubeconfig } from '../cluster/kubeconfig.ts';
import { nodeSubject } from '../cluster/pki.ts';
import { waitFor } from '../cluster/wait.ts';
import { layoutOf } from './layout.ts';
import type { Plan } from './plan.ts';

/** On each stand-in's Node, and each signing request, with the fleet's id as its value. */
export const FLEET_LABEL = 'rockpool.dev/dev-fleet';

const USER_AGENT = 'rockpool-dev';
const REQUESTS_PATH = '/apis/certificates.k8s.io/v1/certificatesigningrequests';

const objectSchema = z.object({
  metadata: z.object({
    name: z.string(),
    labels: z.record(z.string(), z.string()).default({}),
    deletionTimestamp: z.string().optional(),
  }),
});
const signedSchema = z.object({
  status: z.object({ certificate: z.string().optional() }),
});

/** Whatever has the names that the fleet needs would be changed, and then deleted with the fleet. */
async function requireRoom(client: KubeClient, plan: Plan): Promise<void> {
  for (const { name } of plan.nodes) {
    const node = await client.find(`${NODES_PATH}/${name}`, objectSchema);
    if (node && node.metadata.labels[FLEET_LABEL] !== plan.id) throw new Error(`it already has a Node named ${name}`);
  }
  const namespace = await client.find(NAMESPACE_PATH, objectSchema);
  if (namespace && !namespace.metadata.deletionTimestamp) {
    throw new Error(`it belongs to another fleet, as it has the namespace ${namespace.metadata.name}`);
  }
}

export class BorrowedCluster implements AsyncDisposable {
  private constructor(
    private readonly dir: string,
    private readonly plan: Plan,
    readonly admin: KubeConnection,
  ) {}

  static async borrow(dir: string, plan: Plan, kubeconfig: string): Promise<BorrowedCluster> {
    const layout = layoutOf(dir);
    const admin = await loadKubeconfig(kubeconfig);
    using client = KubeClient.connect(admin, USER_AGENT);
    await requireRoom(client, plan).catch((error: unknown) => {
      throw new InputError(`Cannot use the cluster at ${admin.server}: ${messageOf(error)}. Check --kubeconfig.`);
    });
    await writeKubeconfig(layout.adminKubeconfig, admin);
    await writeAtomically(layout.borrowed, `${admin.server}\n`);
    return new BorrowedCluster(dir, plan, admin);
  }

  /** Asks the cluster's own signer, as a joining kubelet does. */
  async nodeCredential(node: string, signal?: AbortSignal): Promise<Credential> {
    using client = KubeClient.connect(this.admin, USER_AGENT);
    const key = generateKey();
    const { commonName, organizations } = nodeSubject(node);
    const name = `rockpool-dev-${this.plan.id}-${node}`;
    const path = `${REQUESTS_PATH}/${name}`;
    const spec = {
      request: Buffer.from(await createSigningRequest(key, commonName, organizations)).toString('base64'),
      signerName: 'kubernetes.io/kube-apiserver-client-kubelet',
      usages: ['digital signature', 'client auth'],
    };
    const approval = { type: 'Approved', status: 'True', reason: 'RockpoolDev' };
    try {
      await client.create(REQUESTS_PATH, { metadata: { name, labels: { [FLEET_LABEL]: this.plan.id } }, spec });
      await client.patch(`${path}/approval`, 'merge', { status: { conditions: [approval] } });
    } catch (error) {
      throw new InputError(
        `Cannot get a certificate for ${node}: ${messageOf(error)}. Use an administrator's kubeconfig.`,
      );
    }
    const signed = async (attempt: AbortSignal): Promise<string> => {
      const { certificate } = (await client.get(path, signedSchema, { signal: attempt })).status;
      if (!certificate) throw new Error("the cluster has not signed it. It needs kube-controller-manager's signer");
      return Buffer.from(certificate, 'base64').toString();
    };
    const cert = await waitFor(`the certificate of ${node}`, signed, { signal, timeoutMs: 30_000 });
    await client.delete(path);
    return { key, cert };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return returnBorrowedCluster(this.dir, this.plan);
  }
}

/** The saved copy may hold a token that has expired, and the user's file may by now point at another cluster. */
async function currentAdmin(dir: string, { shape }: Plan): Promise<KubeConnection> {
  const saved = await loadKubeconfig(layoutOf(dir).adminKubeconfig);
  const fresh = shape.kubeconfig && (await loadKubeconfig(shape.kubeconfig).catch(() => undefined));
  return fresh && fresh.server === saved.server ? fresh : saved;
}

/** Removes what the fleet added, if it has not been removed yet. */
export async function returnBorrowedCluster(dir: string, plan: Plan): Promise<void> {
  const { borrowed } = layoutOf(dir);
  if (!existsSync(borrowed)) return;
  const admin = await currentAdmin(dir, plan);
  using client = KubeClient.connect(admin, USER_AGENT);
  const ours = { query: { labelSelector: `${FLEET_LABEL}=${plan.id}` } };
  try {
    for (const { metadata } of await client.list(NODES_PATH, objectSchema, ours)) {
      await client.delete(`${NODE_LEASES_PATH}/${metadata.name}`);
      await client.delete(`${NODES_PATH}/${metadata.name}`);
    }
    await client.delete(REQUESTS_PATH, ours);
    await prune(client, []);
  } catch (error) {
    throw new InputError(
      `Cannot remove the fleet's Nodes and access from ${admin.server}: ${messageOf(error)}. ` +
        `Run "rockpool dev down" once it answers or, if that cluster is gone, delete ${borrowed}.`,
    );
  }
  await rm(borrowed, { force: true });
}
