// Services and EndpointSlices in the shape and size of the reference workload's, made from their numbers alone.
import { createHash } from 'node:crypto';

const NAMESPACE = 'workload';
const CREATED = '2026-01-01T00:00:00Z';
const [ENDPOINTS, SERVICES_PER_GROUP, HOSTS] = [50, 25, 100];

function uidOf(name: string): string {
  const hex = createHash('sha256').update(name).digest('hex');
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}

function addressOf(network: number, number: number): string {
  return `10.${network + (number >> 16)}.${(number >> 8) & 255}.${number & 255}`;
}

function groupOf(service: number): number {
  return Math.floor(service / SERVICES_PER_GROUP);
}

function metadataOf(name: string, version: number): object {
  return { name, namespace: NAMESPACE, uid: uidOf(name), resourceVersion: `${version}`, creationTimestamp: CREATED };
}

function endpointOf(group: number, member: number, ready: boolean): object {
  const pod = group * ENDPOINTS + member;
  const uid = uidOf(`pod-${pod}`);
  const name = `group-${group}-${uid.slice(-10)}-${uid.slice(0, 5)}`;
  return {
    addresses: [addressOf(128, pod)],
    conditions: { ready, serving: ready, terminating: false },
    targetRef: { kind: 'Pod', namespace: NAMESPACE, name, uid },
    nodeName: `workload-host-${pod % HOSTS}`,
  };
}

export function serviceOf(number: number, version: number): object {
  const clusterIP = addressOf(97, number);
  const spec = {
    ports: [{ name: 'http', protocol: 'TCP', port: 80, targetPort: 8080 }],
    selector: { app: `group-${groupOf(number)}` },
    ...{ clusterIP, clusterIPs: [clusterIP], type: 'ClusterIP', sessionAffinity: 'None' },
    ...{ ipFamilies: ['IPv4'], ipFamilyPolicy: 'SingleStack', internalTrafficPolicy: 'Cluster' },
  };
  const metadata = metadataOf(`service-${number}`, version);
  return { kind: 'Service', apiVersion: 'v1', metadata, spec, status: { loadBalancer: {} } };
}

/** Each version has another endpoint that is not ready. */
export function sliceOf(number: number, version: number): object {
  const name = `service-${number}`;
  const owner = { apiVersion: 'v1', kind: 'Service', name, uid: uidOf(name), controller: true };
  const metadata = {
    ...metadataOf(`${name}-${owner.uid.slice(0, 5)}`, version),
    generateName: `${name}-`,
    labels: {
      'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io',
      'kubernetes.io/service-name': name,
    },
    ownerReferences: [{ ...owner, blockOwnerDeletion: true }],
  };
  const endpoints = Array.from({ length: ENDPOINTS }, (_, member) =>
    endpointOf(groupOf(number), member, member !== version % ENDPOINTS),
  );
  const ports = [{ name: 'http', protocol: 'TCP', port: 8080 }];
  return { kind: 'EndpointSlice', apiVersion: 'discovery.k8s.io/v1', metadata, addressType: 'IPv4', endpoints, ports };
}
