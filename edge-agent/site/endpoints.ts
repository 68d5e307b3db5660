// Corrects EndpointSlices by the site's own truth: pods' addresses and readiness as their own nodes have them, and
// no endpoints on a node that is dead.

import { createHash } from 'node:crypto';
import { isIP } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../lib/kube/object.ts';
import { lookUp } from '../../lib/runtime/records.ts';
import { type Endpoint, type Service, type Slice, serviceKeyOf, serviceOf, sliceOf } from '../filters/objects.ts';
import { oncePerObject, rewritten, type Stage } from '../filters/stage.ts';
import type { SitePod } from './announcement.ts';
import type { SiteTruth } from './site.ts';

export interface Cluster {
  readonly services: ReadonlyMap<string, KubeObject>;
  readonly slices: Iterable<KubeObject>;
}

type Addition = { readonly node: string; readonly pod: SitePod; readonly ports: NonNullable<Slice['ports']> };

function familyOf(ip: string): string {
  return `IPv${isIP(ip)}`;
}

function addressFor({ ips }: SitePod, { addressType }: Slice): string | undefined {
  return ips.find((ip) => familyOf(ip) === addressType);
}

function conditionsFor(pod: SitePod, terminating: boolean, service: Service | undefined): Endpoint['conditions'] {
  const ready = service?.spec.publishNotReadyAddresses || (pod.ready && !terminating);
  return { ready, serving: pod.ready, terminating };
}

/** Returns the very endpoint if the cloud has it right, and undefined to drop it. */
function corrected(
  endpoint: Endpoint,
  slice: Slice,
  truth: SiteTruth,
  service: Service | undefined,
): Endpoint | undefined {
  const { nodeName = '', targetRef, conditions, addresses } = endpoint;
  if (targetRef?.kind !== 'Pod') return endpoint;
  const isServing = (conditions?.serving ?? conditions?.ready) !== false;
  // A member speaks only for the endpoints that the cloud has placed on it.
  const pod = lookUp(truth.pods, nodeName)?.find(({ uid }) => uid === targetRef.uid);
  if (!pod) return truth.dead.includes(nodeName) && isServing ? undefined : endpoint;
  const address = addressFor(pod, slice);
  if (!address) return isServing ? undefined : endpoint;
  if (address === addresses[0] && pod.ready === isServing) return endpoint;
  return {
    ...endpoint,
    addresses: [address],
    conditions: conditionsFor(pod, conditions?.terminating ?? false, service),
  };
}

/** The ports that the EndpointSlice controller would give the pod. */
function portsFor({ spec }: Service, named: Readonly<Record<string, number>>): Addition['ports'] {
  return spec.ports.flatMap(({ name = '', protocol, port, targetPort = port }) => {
    const number = typeof targetPort === 'number' ? targetPort : named[targetPort];
    return typeof number === 'number' ? { name, protocol, port: number } : [];
  });
}

function hasPorts({ ports, endpoints }: Slice, wanted: Addition['ports']): boolean {
  if (!ports?.length) return wanted.length === 0 || !endpoints?.length;
  return (
    ports.length === wanted.length &&
    wanted.every(({ name, port }) => ports.some((held) => (held.name ?? '') === name && held.port === port))
  );
}

/** Finds a slice for each pod that got its first address after the cloud last heard of it. */
function additionsFor(truth: SiteTruth, { services, slices }: Cluster): Map<string, Addition[]> {
  const additions = new Map<string, Addition[]>();
  const candidates = Object.entries(truth.pods).flatMap(([node, pods]) =>
    pods.filter(({ unreported }) => unreported).map((pod) => ({ node, pod })),
  );
  if (candidates.length === 0) return additions;
  const byService = new Map<string, KubeObject[]>();
  for (const slice of slices) {
    if (slice.labels['endpointslice.kubernetes.io/managed-by'] !== 'endpointslice-controller.k8s.io') continue;
    byService.set(serviceKeyOf(slice), [...(byService.get(serviceKeyOf(slice)) ?? []), slice]);
  }
  for (const [key, held] of byService) {
    const object = services.get(key);
    const service = object && serviceOf(object);
    const selector = Object.entries(service?.spec.selector ?? {});
    for (const { node, pod } of service && selector.length > 0 ? candidates : []) {
      const { labels = {}, ports: named = {} } = pod.unreported ?? {};
      if (!service || pod.namespace !== object.namespace || !selector.every(([name, value]) => labels[name] === value))
        continue;
      // Once the cloud lists the pod it keeps its place here, for the watchers that have not come that far.
      const listing = held.filter(({ json }) => json.includes(`"${pod.uid}"`));
      const ports = portsFor(service, named);
      const fits = (addressType: string) => (candidate: KubeObject) => {
        const slice = sliceOf(candidate);
        if (slice?.addressType !== addressType) return false;
        // The first pod to join an empty slice decides its ports.
        const [first] = additions.get(candidate.key) ?? [];
        return first ? isDeepStrictEqual(first.ports, ports) : hasPorts(slice, ports);
      };
      for (const family of new Set(pod.ips.map(familyOf))) {
        const home = (listing.length > 0 ? listing : held).find(fits(family));
        if (home) additions.set(home.key, [...(additions.get(home.key) ?? []), { node, pod, ports }]);
      }
    }
  }
  return additions;
}

function added(
  { node, pod }: Addition,
  slice: Slice,
  serviceName: string | undefined,
  service: Service | undefined,
): Endpoint {
  const { uid, name, namespace, unreported } = pod;
  return {
    addresses: [addressFor(pod, slice) ?? ''],
    conditions: conditionsFor(pod, false, service),
    hostname: unreported?.subdomain === serviceName ? unreported?.hostname : undefined,
    targetRef: { kind: 'Pod', namespace, name, uid },
    nodeName: node,
  };
}

/** Undefined when the site has nothing to say. */
export function siteEndpointsStage(truth: SiteTruth, truthSignature: string, cluster: Cluster): Stage | undefined {
  const mentions = [...Object.keys(truth.pods), ...truth.dead].map((node) => Buffer.from(`"nodeName":"${node}"`));
  if (mentions.length === 0) return undefined;
  const additions = additionsFor(truth, cluster);
  return {
    signature: createHash('sha256')
      .update(truthSignature)
      .update(JSON.stringify([...additions]))
      .digest('base64url'),
    apply: oncePerObject((object) => {
      const joining = (additions.get(object.key) ?? []).filter(({ pod }) => !object.json.includes(`"${pod.uid}"`));
      const slice =
        joining.length > 0 || mentions.some((mention) => object.json.includes(mention)) ? sliceOf(object) : undefined;
      if (!slice) return object;
      const held = cluster.services.get(serviceKeyOf(object));
      const service = held && serviceOf(held);
      const before = slice.endpoints ?? [];
      const kept = before.flatMap((endpoint) => corrected(endpoint, slice, truth, service) ?? []);
      const endpoints = [...kept, ...joining.map((addition) => added(addition, slice, held?.name, service))];
      if (endpoints.length === before.length && endpoints.every((endpoint, index) => endpoint === before[index]))
        return object;
      return rewritten(object, {
        ...slice,
        endpoints,
        ports: slice.ports?.length ? slice.ports : (joining[0]?.ports ?? slice.ports),
      });
    }),
  };
}
