// Turns an offer into a manifest that is fit to try. All that it holds comes from the API server, and none from the offer.
import { access, constants } from 'node:fs/promises';
import type { KubeClient } from '../../lib/kube/client.ts';
import { hasStatus } from '../../lib/kube/status.ts';
import { describeChanges } from '../../lib/protocol/workloads/changes.ts';
import { isTooDeep } from '../../lib/protocol/workloads/nesting.ts';
import { selects } from '../../lib/protocol/workloads/placement.ts';
import {
  revisionOf,
  STATIC_POD_SETS_PATH,
  type StaticPodSet,
  staticPodSetSchema,
} from '../../lib/protocol/workloads/static-pod-set.ts';
import type { ManifestFolder, Occupant } from './folder.ts';
import type { Candidate } from './ledger.ts';
import { ownFileOf, podOf, REVISION_ANNOTATION, textOf } from './manifests.ts';
import type { OwnNode } from './own-node.ts';

/** What keeps a revision from being tried until somebody changes something. */
export class Obstacle extends Error {
  override readonly name = 'Obstacle';
}

/** Undefined only on the API server's word that this set is gone, or is not for this node. */
export async function readOwnSet(
  client: KubeClient,
  name: string,
  node: OwnNode,
  signal: AbortSignal,
): Promise<StaticPodSet | undefined> {
  try {
    const set = await client.get(`${STATIC_POD_SETS_PATH}/${name}`, staticPodSetSchema, { signal });
    return selects(set.spec.nodeSelector, node.metadata.labels) ? set : undefined;
  } catch (error) {
    // An API server that is starting, or that lacks the resource, says 404 too, but names no object.
    if (hasStatus(error, 404) && error.details?.name === name) return undefined;
    if (hasStatus(error, 403))
      throw new Obstacle('the node may not read StaticPodSets; enable the cluster\'s feature "workloads"');
    throw error;
  }
}

/** kubelet would stop the old pod for a manifest that it cannot use, so the API server first judges its mirror pod. */
async function requireValid(
  client: KubeClient,
  pod: ReturnType<typeof podOf>,
  node: OwnNode,
  signal: AbortSignal,
): Promise<void> {
  const { name, uid } = node.metadata;
  const metadata = {
    ...pod.metadata,
    uid: undefined,
    name: `${pod.metadata.name}-${name}`,
    annotations: { ...pod.metadata.annotations, 'kubernetes.io/config.mirror': 'dry-run' },
    ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid, controller: true }],
  };
  const mirror = { ...pod, metadata, spec: { ...pod.spec, nodeName: name } };
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  await client
    .create(`/api/v1/namespaces/${metadata.namespace}/pods`, mirror, { query, signal })
    .catch((error: unknown) => {
      if (hasStatus(error, 400, 403, 404, 422)) throw new Obstacle(error.message);
      if (!hasStatus(error, 409)) throw error;
    });
}

/** The manifest that the new one is to replace, if any. `known` is the file that the set has had so far. */
async function findPredecessor(
  folder: ManifestFolder,
  set: StaticPodSet,
  known: string | undefined,
): Promise<Occupant | undefined> {
  const { name } = set.metadata;
  const { namespace } = set.spec.template.metadata;
  await access(folder.path, constants.W_OK).catch(() => {
    throw new Obstacle(`the agent cannot write to ${folder.path}; run "rockpool join" on the node again`);
  });
  const occupants = await folder.occupants();
  const unread = occupants.find(({ excess, text }) => excess && (text?.includes(name) ?? true));
  if (unread) {
    throw new Obstacle(
      `${unread.file} in ${folder.path} may claim this pod, and is over a limit (${unread.excess}); mend or remove it`,
    );
  }
  const [found, another] = occupants.filter(
    ({ file, pod }) =>
      file === (known ?? ownFileOf(name)) || (pod?.metadata.name === name && pod.metadata.namespace === namespace),
  );
  if (found && another)
    throw new Obstacle(`both ${found.file} and ${another.file} in ${folder.path} claim this pod; remove one`);
  if (found && !found.isOurs && found.file !== known && !set.spec.adopt) {
    throw new Obstacle(`${found.file} in ${folder.path} is not Rockpool's; to take it over, set spec.adopt to true`);
  }
  if (found && found.text === undefined && found.file !== known) {
    throw new Obstacle(`${found.file} in ${folder.path} could not be put back if the new pod failed; save it as UTF-8`);
  }
  return found;
}

export interface Asked {
  readonly name: string;
  readonly revision: string;
  readonly node: OwnNode;
  readonly knownFile: string | undefined;
}

/** Undefined if the cluster does not bear the offer out. */
export async function makeCandidate(
  client: KubeClient,
  folder: ManifestFolder,
  { name, revision, node, knownFile }: Asked,
  signal: AbortSignal,
): Promise<Candidate | undefined> {
  const set = await readOwnSet(client, name, node, signal);
  if (!set || isTooDeep(set.spec.template) || revisionOf(set.spec.template) !== revision) return undefined;
  const pod = podOf(set, node.metadata.name);
  const text = textOf(pod);
  const predecessor = await findPredecessor(folder, set, knownFile);
  await requireValid(client, pod, node, signal);
  const changes = predecessor?.pod ? describeChanges(predecessor.pod, JSON.parse(text)) : [];
  return {
    ...{ revision, text, generation: set.metadata.generation },
    file: predecessor?.file ?? knownFile ?? ownFileOf(name),
    // Approval guards what runs. A first installation stops nothing, and nor does a manifest that stays as it is.
    needsApproval: set.spec.upgrade === 'approve' && predecessor !== undefined && predecessor.text !== text,
    changes: changes.filter((line) => !line.includes(REVISION_ANNOTATION) && !line.startsWith('metadata.uid')),
    minReadySeconds: set.spec.minReadySeconds,
    deadlineSeconds: set.spec.progressDeadlineSeconds,
  };
}
