// What an agent that starts offline would have to say to kubelet. It is looked up in the store by the agent's own code.
import { z } from 'zod';
import { objectKey, readObject } from '../../lib/kube/object.ts';
import { claimsOf, isWanted, type Pod, podSchema, referencesOf } from '../../lib/kube/pod-needs.ts';
import { ENDPOINT_SLICES, NODES, PODS, type ResourceName, SERVICES } from '../../lib/kube/resources.ts';
import { StatusError } from '../../lib/kube/status.ts';
import { Holdings } from '../cache/holdings.ts';
import { ACCESS_PREFIX, TOKEN_PREFIX } from '../cache/keys.ts';
import { Replica } from '../cache/replica.ts';
import type { Store } from '../cache/store.ts';
import { serviceKeyOf, serviceOf, sliceOf } from '../filters/objects.ts';
import type { Identity } from '../host/identity.ts';
import { Membership } from '../pool/membership.ts';
import { KUBELET_ID } from '../proxy/caller.ts';
import { tokenSpecSchema } from '../proxy/pod-tokens.ts';
import { CacheSource } from '../proxy/reads/cache-source.ts';
import { type Place, parseRead } from '../proxy/reads/read.ts';
import { QUIET } from './quiet.ts';

/** `absent` is the API server's word that there is no such object. With `unread`, kubelet would get an error. */
export type Answer =
  { readonly state: 'held'; readonly object: unknown } | { readonly state: 'absent' | 'refused' | 'unread' };

export interface Records {
  readonly isDamaged: boolean;
  /** Those that kubelet would start. Undefined if it has never listed them. */
  readonly pods: readonly Pod[] | undefined;
  /** For what the pods name, and for the node's own `nodes` and `csinodes`. */
  answer(plural: string, name: string, namespace?: string): Answer;
  /** Of `services` and `endpointslices`, those that a caller could list. */
  listableBy(owner: string): readonly string[];
  hasToken(podUid: string, audience: string): boolean;
  /** The nodes that serve the Service with this ClusterIP. */
  nodesBehind(clusterIp: string): readonly string[];
  /** The pool's nodes, this one too. */
  readonly members: readonly string[];
}

export const claimSchema = z.object({ spec: z.object({ volumeName: z.string().optional() }) });

const GROUPS: Readonly<Record<string, string>> = { csinodes: 'storage.k8s.io', runtimeclasses: 'node.k8s.io' };

const grantSchema = z.object({ request: z.object({ spec: tokenSpecSchema }) });
const rightSchema = z.object({
  owner: z.string(),
  action: z.object({ verb: z.string(), resource: z.object({ plural: z.string() }), namespace: z.string().optional() }),
  allowed: z.boolean(),
});

function lookUp(holdings: Holdings, place: Place, query: Record<string, string> = {}) {
  return new CacheSource(holdings, KUBELET_ID, 'object').lookUp(parseRead(place, new URLSearchParams(query)));
}

async function answerTo(holdings: Holdings, plural: string, name: string, namespace?: string): Promise<Answer> {
  const resource = { group: GROUPS[plural] ?? '', version: 'v1', plural };
  try {
    // kubelet lists most things by name, and gets the rest.
    const found =
      (await lookUp(holdings, { resource, namespace }, { fieldSelector: `metadata.name=${name}` })) ??
      (await lookUp(holdings, { resource, namespace, name }));
    const row = found?.rows.get(objectKey(namespace, name));
    return row ? { state: 'held', object: JSON.parse(row.toString()) } : { state: found ? 'absent' : 'unread' };
  } catch (error) {
    if (!(error instanceof StatusError)) throw error;
    return { state: error.code === 404 ? 'absent' : 'refused' };
  }
}

async function readPods(holdings: Holdings, node: string): Promise<Pod[] | undefined> {
  const found = await lookUp(holdings, { resource: PODS }, { fieldSelector: `spec.nodeName=${node}` }).catch(
    (error: unknown) => (error instanceof StatusError ? undefined : Promise.reject(error)),
  );
  const own = [...(found?.rows.values() ?? [])].sort((a, b) => readObject(a).key.localeCompare(readObject(b).key));
  return found && own.map((row) => podSchema.parse(JSON.parse(row.toString()))).filter(isWanted);
}

async function readAnswers(holdings: Holdings, node: string, pods: readonly Pod[]): Promise<Records['answer']> {
  const answers = new Map<string, Answer>();
  const ask = async (plural: string, name: string, namespace?: string): Promise<Answer> => {
    const key = `${plural}/${objectKey(namespace, name)}`;
    const answer = answers.get(key) ?? (await answerTo(holdings, plural, name, namespace));
    answers.set(key, answer);
    return answer;
  };
  for (const plural of [NODES.plural, 'csinodes']) await ask(plural, node);
  for (const pod of pods) {
    const { namespace } = pod.metadata;
    for (const { plural, name } of referencesOf(pod)) await ask(plural, name, namespace);
    if (pod.spec.runtimeClassName) await ask('runtimeclasses', pod.spec.runtimeClassName);
    for (const name of claimsOf(pod)) {
      const claim = await ask('persistentvolumeclaims', name, namespace);
      const volume = claim.state === 'held' && claimSchema.parse(claim.object).spec.volumeName;
      if (volume) await ask('persistentvolumes', volume);
    }
  }
  return (plural, name, namespace) => answers.get(`${plural}/${objectKey(namespace, name)}`) ?? { state: 'unread' };
}

async function readListable(store: Store, holdings: Holdings, replica: Replica): Promise<Records['listableBy']> {
  const rights = [...(await store.entriesJson(ACCESS_PREFIX, rightSchema)).values()].filter(
    ({ allowed, action }) => allowed && action.verb === 'list' && !action.namespace,
  );
  const fromReplica = (owner: string, resource: ResourceName): boolean =>
    !!replica.collection(resource) &&
    rights.some((right) => right.owner === owner && right.action.resource.plural === resource.plural);
  const fromCache = (owner: string, resource: ResourceName): boolean =>
    holdings
      .find(owner, resource)
      .some(({ meta }) => !meta.refusal && !meta.partial && !meta.question.namespace && !meta.question.name);
  return (owner) =>
    [SERVICES, ENDPOINT_SLICES]
      .filter((resource) => fromReplica(owner, resource) || fromCache(owner, resource))
      .map(({ plural }) => plural);
}

function nodesBehind(replica: Replica, clusterIp: string): string[] {
  const all = (resource: ResourceName) => [...(replica.collection(resource)?.objects.values() ?? [])];
  const service = all(SERVICES).find((each) => serviceOf(each)?.spec.clusterIP === clusterIp);
  return all(ENDPOINT_SLICES)
    .filter((slice) => serviceKeyOf(slice) === service?.key)
    .flatMap((slice) => sliceOf(slice)?.endpoints ?? [])
    .flatMap(({ nodeName }) => nodeName ?? []);
}

/** All is read at once, so that the store can be closed. */
export async function readRecords(store: Store, node: string, identity: Identity | undefined): Promise<Records> {
  const holdings = await Holdings.load(store, Number.POSITIVE_INFINITY, () => 0);
  const replica = new Replica(store);
  await replica.load(identity?.clusterKey);
  const membership = identity && (await Membership.load(identity, store, QUIET));
  const tokens = [...(await store.entriesJson(TOKEN_PREFIX, grantSchema)).values()].map(({ request }) => request.spec);
  const pods = await readPods(holdings, node);
  return {
    pods,
    answer: await readAnswers(holdings, node, pods ?? []),
    listableBy: await readListable(store, holdings, replica),
    hasToken: (uid, audience) =>
      tokens.some(({ boundObjectRef, audiences }) => boundObjectRef?.uid === uid && audiences?.includes(audience)),
    nodesBehind: (clusterIp) => nodesBehind(replica, clusterIp),
    members: membership?.roster.members.map((member) => member.node) ?? [node],
    isDamaged: store.damaged,
  };
}
