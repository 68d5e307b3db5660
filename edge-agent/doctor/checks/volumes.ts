// Whether each pod's volumes can be mounted with no uplink.
import { z } from 'zod';
import { claimsOf, type Pod, projectionsOf } from '../../../lib/kube/pod-needs.ts';
import type { Evidence } from '../evidence.ts';
import { type Finding, fail, passUnless, unknown, warn } from '../finding.ts';
import { claimSchema, type Records } from '../records.ts';
import { lackOf, NEEDS_UPLINK, troublesOfPods } from './pods.ts';

/** Sources that need nothing but this node and its store. */
const LOCAL = new Set([
  ...['hostPath', 'local', 'emptyDir', 'image', 'persistentVolumeClaim', 'ephemeral'],
  ...['configMap', 'secret', 'projected', 'downwardAPI', 'serviceAccountToken'],
]);
const REMOTE = new Set(['nfs', 'iscsi', 'fc']);
/** The fields of a PersistentVolume's spec that are objects, and yet are not its source. */
const NOT_SOURCES = new Set(['capacity', 'claimRef', 'nodeAffinity']);

const volumeSchema = z.object({ spec: z.record(z.string(), z.unknown()) });

function troublesOfSource(what: string, fields: Readonly<Record<string, unknown>>): Finding[] {
  return Object.entries(fields).flatMap(([type, source]) => {
    if (typeof source !== 'object' || Array.isArray(source) || LOCAL.has(type) || NOT_SOURCES.has(type)) return [];
    if (REMOTE.has(type)) return warn(`mounts ${what} by ${type}`, 'See that its server is at this site.');
    const fix = `Use a local volume, or try a reboot with no uplink. To leave the pod out, annotate it ${NEEDS_UPLINK}=true.`;
    return unknown(`mounts ${what} by ${type}, which may wait for the API server`, fix);
  });
}

function troublesOfClaim(name: string, namespace: string, records: Records): Finding[] {
  const claim = records.answer('persistentvolumeclaims', name, namespace);
  if (claim.state !== 'held') return lackOf(`PersistentVolumeClaim ${name}`, claim);
  const { volumeName } = claimSchema.parse(claim.object).spec;
  if (!volumeName) return [fail(`needs PersistentVolumeClaim ${name}, which is not bound`, 'Give it a volume.')];
  const [what, volume] = [`PersistentVolume ${volumeName}`, records.answer('persistentvolumes', volumeName)];
  return volume.state === 'held'
    ? troublesOfSource(what, volumeSchema.parse(volume.object).spec)
    : lackOf(what, volume);
}

function troublesOf(pod: Pod, records: Records): Finding[] {
  return [
    ...pod.spec.volumes.flatMap((volume) => troublesOfSource(`volume ${volume.name}`, volume)),
    ...projectionsOf(pod).flatMap((projection) => troublesOfSource('a projected volume', projection)),
    ...claimsOf(pod).flatMap((name) => troublesOfClaim(name, pod.metadata.namespace, records)),
  ];
}

export async function checkVolumes(evidence: Evidence): Promise<Finding[]> {
  const summary = 'Every volume is local, and every claim and its volume is in the store';
  return passUnless(await troublesOfPods(evidence, troublesOf), summary);
}
