// What `rockpool cluster add` does. It is loaded only when it runs, so that help starts fast.
import { stringify } from 'yaml';
import { ENDPOINT_SLICES, type Resource, SERVICES } from '../../lib/kube/resources.ts';
import type { ClusterResult } from '../../lib/operator/clusters.ts';
import type { Feature } from '../../lib/operator/features.ts';
import { accessObjects, CLOUD_NAME, type SignIn } from '../../lib/operator/onboarding/access-objects.ts';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import { type ClusterOptions, checkedOptions, featuresAfter } from '../../lib/operator/onboarding/cluster-options.ts';
import {
  addDialOutCluster,
  type DialOutCluster,
  installDialOutCluster,
} from '../../lib/operator/onboarding/dial-out.ts';
import { resolveResources } from '../../lib/operator/onboarding/discovery.ts';
import { detectEks, eksClusterOfArn } from '../../lib/operator/onboarding/eks-kubeconfig.ts';
import { asAdmin } from '../../lib/operator/onboarding/installation.ts';
import { type KubeContext, loadContext } from '../../lib/operator/onboarding/kubeconfig.ts';
import { keyId } from '../../lib/protocol/releases/keys.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { confirm, connect } from '../fleet.ts';
import { note, print, progress } from '../output.ts';
import { findEksEntry, type KubeconfigOptions } from './eks.ts';

export interface AddOptions extends KubeconfigOptions {
  readonly enable?: Feature[];
  readonly disable?: Feature[];
  readonly grace?: number;
  readonly label?: Record<string, string>;
  readonly resource?: string[];
  readonly server?: string;
  readonly serviceAccount?: boolean;
  readonly dialOut?: boolean;
  readonly ttl?: number;
  /** False with `--no-proxy`, and so on. */
  readonly proxy?: string | false;
  readonly podsApiServer?: string | false;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

function settingsOf(name: string, options: AddOptions): ClusterOptions {
  const { enable, disable, server, grace: graceSeconds, label: labels, resource: resources } = options;
  const [proxy, podsApiServer] = [options.proxy, options.podsApiServer].map((url) => (url === false ? null : url));
  return checkedOptions({ name, enable, disable, graceSeconds, labels, resources, server, proxy, podsApiServer });
}

/** Each begins with its kind, as a reader expects. */
function printObjects(objects: readonly { readonly manifest: object }[]): void {
  const documents = objects.map(({ manifest }) =>
    stringify(
      { apiVersion: undefined, kind: undefined, ...manifest },
      { aliasDuplicateObjects: false, lineWidth: 0, version: '1.1' },
    ),
  );
  print(documents.join('---\n').trimEnd());
}

const outcomeLine = ({ outcome, cluster }: ClusterResult): string =>
  `cluster ${cluster.name} ${outcome === 'created' ? 'added' : outcome}`;

async function fedResources(names: readonly string[], context: KubeContext | undefined): Promise<Resource[]> {
  if (names.length === 0) return [SERVICES, ENDPOINT_SLICES];
  if (!context) throw new InputError('Only the cluster knows what --resource names. Add --kubeconfig.');
  return asAdmin(context.connection, (client) => resolveResources(client, names));
}

function refuseKubeadmOnEks({ enable }: ClusterOptions): void {
  if (!enable?.includes('kubeadm')) return;
  throw new InputError('kubeadm cannot join a node to EKS. Join it as a hybrid node, and then run "rockpool join".');
}

/** It asks no fleet, so it takes the cluster for a new one. */
async function dryRun(settings: ClusterOptions, options: AddOptions, context: KubeContext | undefined): Promise<void> {
  const features = featuresAfter(undefined, settings, options.dialOut ?? false);
  const resources = features.includes('pools') ? await fedResources(settings.resources ?? [], context) : [];
  const isIam = !options.dialOut && !options.serviceAccount;
  const eks = isIam && (options.eks ? eksClusterOfArn(options.eks) : context && detectEks(context.clues));
  if (eks) refuseKubeadmOnEks(settings);
  const signIns: SignIn[] = options.dialOut ? [] : [eks ? 'eks' : 'credentials'];
  printObjects(accessObjects(resources, { features, signIns }));
  note(`Nothing was changed. These objects are for the features ${features.join(', ')}.`);
  if (eks) note(`The EKS cluster ${eks.name} would get an access entry: the fleet's role, in the group ${CLOUD_NAME}.`);
  if (features.includes('addons'))
    note("The updater's Deployment, settings and token come from the fleet, and are not shown.");
}

function noteKit({ kit }: DialOutCluster): void {
  note(`Its updater runs ${kit.image}, and must enrol before ${kit.expiresAt}.`);
  note(`Unless it has pinned a key already, it pins ${kit.keys.map(keyId).join(', ')}.`);
}

async function dialOut(settings: ClusterOptions, options: AddOptions, context: KubeContext | undefined): Promise<void> {
  using operator = await connect(options);
  const wanted = { ...settings, ttlSeconds: options.ttl };
  if (context) {
    const installed = await installDialOutCluster(operator, context.connection, wanted);
    print(outcomeLine(installed));
    return noteKit(installed);
  }
  const added = await addDialOutCluster(operator, wanted);
  printObjects(added.objects);
  note(`${outcomeLine(added)}\nApply these objects with "kubectl apply --server-side -f". They hold a secret token.`);
  noteKit(added);
}

async function reach(settings: ClusterOptions, options: AddOptions, context: KubeContext): Promise<void> {
  const { name, disable = [] } = settings;
  using operator = await connect(options);
  if (disable.includes('addons')) {
    await confirm(`Remove the updater and the manager from "${name}"? Its add-ons keep running, unmanaged.`, options);
  }
  if (disable.includes('holds')) await confirm(`Let Kubernetes evict the pods that are held in "${name}"?`, options);
  const before = (await operator.listClusters()).find((cluster) => cluster.name === name);
  // A cluster keeps its way of signing in, unless it is told otherwise.
  const use = !options.serviceAccount && (before?.access !== 'credentials' || options.eks !== undefined);
  using entry = use || before?.eks ? await findEksEntry(options, context, before) : undefined;
  if (entry) refuseKubeadmOnEks(settings);
  progress(`Installing the fleet's access in ${context.connection.server}, and checking it from the cloud`);
  const added = await addCluster(operator, context.connection, settings, entry && { entry, use });

  const { access, server, features, resources } = added.cluster;
  print(outcomeLine(added));
  note(
    `The fleet reaches ${server} with ${access === 'eks' ? 'its IAM role' : 'a ServiceAccount'}, for: ${features.join(', ')}.`,
  );
  if (resources.length > 0) note(`Its feed carries ${resources.join(', ')}.`);
  if (features.includes('addons')) note('The deployer installs the updater. Follow that with "rockpool status".');
  for (const warning of added.warnings) note(`warning: ${warning}`);
}

export async function add(name: string, options: AddOptions): Promise<void> {
  const settings = settingsOf(name, options);
  if (options.ttl && !options.dialOut) throw new InputError('--ttl is for the token of a cluster with --dial-out.');
  const context = options.kubeconfig ? await loadContext(options.kubeconfig, options.context) : undefined;
  if (options.dryRun) return dryRun(settings, options, context);
  if (options.dialOut) return dialOut(settings, options, context);
  if (context) return reach(settings, options, context);
  throw new InputError("Give an administrator's kubeconfig with --kubeconfig, or use --dial-out or --dry-run.");
}
