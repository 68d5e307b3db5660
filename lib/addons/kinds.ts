// What is known about Kubernetes' own kinds without asking a cluster.
import { isJsonList, isJsonObject, type Json, type Path, valueAt } from '../protocol/releases/json.ts';
import { groupKindOf, type Manifest } from '../protocol/releases/manifest.ts';
import { lookUp } from '../runtime/records.ts';

export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';

const CLUSTER_SCOPED: Readonly<Record<string, RegExp>> = {
  '': /^(Namespace|Node|PersistentVolume)$/,
  'admissionregistration.k8s.io': /./,
  'apiextensions.k8s.io': /./,
  'apiregistration.k8s.io': /./,
  'certificates.k8s.io': /^(CertificateSigningRequest|ClusterTrustBundle)$/,
  'flowcontrol.apiserver.k8s.io': /./,
  'networking.k8s.io': /^(IngressClass|IPAddress|ServiceCIDR)$/,
  'node.k8s.io': /./,
  'rbac.authorization.k8s.io': /^Cluster/,
  'resource.k8s.io': /^(DeviceClass|DeviceTaintRule|ResourceSlice)$/,
  'scheduling.k8s.io': /^PriorityClass$/,
  'storage.k8s.io': /^(?!CSIStorageCapacity$)/,
  'storagemigration.k8s.io': /./,
};

const POD_PATHS: Readonly<Record<string, Path>> = {
  Pod: [],
  ReplicationController: ['spec', 'template'],
  'Deployment.apps': ['spec', 'template'],
  'StatefulSet.apps': ['spec', 'template'],
  'DaemonSet.apps': ['spec', 'template'],
  'ReplicaSet.apps': ['spec', 'template'],
  'Job.batch': ['spec', 'template'],
  'CronJob.batch': ['spec', 'jobTemplate', 'spec', 'template'],
};

export function isBuiltInClusterScoped({ apiVersion, kind }: Manifest): boolean {
  const group = apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
  return Boolean(lookUp(CLUSTER_SCOPED, group)?.test(kind));
}

/** For a CRD: the kind that it defines, as `groupKindOf` spells it. */
export function kindDefinedBy(manifest: Manifest): string | undefined {
  if (groupKindOf(manifest) !== CRD) return undefined;
  return `${valueAt(manifest, ['spec', 'names', 'kind'])}.${valueAt(manifest, ['spec', 'group'])}`;
}

/** For a workload: where its pod's `metadata` and `spec` are. */
export function podPathOf(manifest: Manifest): Path | undefined {
  const kind = groupKindOf(manifest);
  return lookUp(POD_PATHS, kind);
}

export function listAt(root: Json | undefined, path: Path): readonly Json[] {
  const list = valueAt(root, path);
  return isJsonList(list) ? list : [];
}

export function containerPathsOf(manifest: Manifest): Path[] {
  const pod = podPathOf(manifest);
  if (!pod) return [];
  return ['initContainers', 'containers'].flatMap((list) =>
    listAt(manifest, [...pod, 'spec', list]).map((_, index) => [...pod, 'spec', list, index]),
  );
}

/** Calls back for each value that is no map and no list. The path is reused, so copy it to keep it. */
export function forEachScalar(root: Json | undefined, visit: (value: Json, path: Path) => void): void {
  const path: (string | number)[] = [];
  const walk = (value: Json | undefined): void => {
    const children = isJsonList(value) ? value.entries() : isJsonObject(value) ? Object.entries(value) : undefined;
    if (!children && value !== undefined) visit(value, path);
    for (const [key, child] of children ?? []) {
      path.push(key);
      walk(child);
      path.pop();
    }
  };
  walk(root);
}

/** A path to match patterns against: `spec.containers[].env[].value`. A dot inside a key cannot pass for a step. */
export function shapeOf(path: Path): string {
  return path
    .map((key) => (typeof key === 'number' ? '[]' : `.${key.replace(/[.[\]\n]/g, '_')}`))
    .join('')
    .slice(1);
}

const CONTAINER = /(^|\.)(containers|initContainers)\[\]\./.source;
const ENV_VALUE = new RegExp(`${CONTAINER}env\\[\\]\\.value$`);
const COMMAND_WORD = new RegExp(`${CONTAINER}(command|args)\\[\\]$`);

/** Whether kubelet replaces `$(VAR)` in the text at this path. */
export function isExpanded(manifest: Manifest, path: Path): boolean {
  const shape = shapeOf(path);
  return podPathOf(manifest) !== undefined && (ENV_VALUE.test(shape) || COMMAND_WORD.test(shape));
}

/** Whether Kubernetes takes only text at this path, of the places where people tend to put numbers. */
export function holdsOnlyText(manifest: Manifest, path: Path): boolean {
  const shape = shapeOf(path);
  if (/^metadata\.(labels|annotations)\.[^.]+$/.test(shape) || isExpanded(manifest, path)) return true;
  if (/^(ConfigMap|Secret)$/.test(groupKindOf(manifest))) return /^(data|stringData|binaryData)\.[^.]+$/.test(shape);
  return podPathOf(manifest) !== undefined && /\.(labels|annotations|matchLabels|nodeSelector)\.[^.]+$/.test(shape);
}
