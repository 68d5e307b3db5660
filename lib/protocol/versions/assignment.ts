// The cloud's word to one cluster: which version list holds, which side of it to take, and the cluster's own facts.
import type { KeyObject } from 'node:crypto';
import { z } from 'zod';
import { seal, unseal } from '../signatures.ts';
import { pack, unpack } from './packing.ts';

/** Of an assignment before it is compressed. */
export const MAX_ASSIGNMENT_BYTES = 16 * 1024 * 1024;

/** Which of the two releases that the list signs for a channel and a Kubernetes minor. */
const takeSchema = z.enum(['current', 'previous']);
export type Take = z.infer<typeof takeSchema>;

const valuesSchema = z.record(z.string(), z.json());

const labelsSchema = z.record(z.string(), z.string());

const assignedPoolSchema = z.object({ name: z.string(), take: takeSchema, labels: labelsSchema, values: valuesSchema });
export type AssignedPool = z.infer<typeof assignedPoolSchema>;

export const listPointerSchema = z.object({ sequence: z.int(), sha256: z.hex(), size: z.int() });
export type ListPointer = z.infer<typeof listPointerSchema>;

export const assignmentSchema = z.object({
  /** Rises with every change, and not by one. An assignment that is not newer than the one held is a replay. */
  generation: z.int(),
  list: listPointerSchema,
  take: takeSchema,
  cluster: z.string(),
  labels: labelsSchema,
  ingressDomain: z.string().optional(),
  values: valuesSchema,
  /** The operator's switches, by add-on. */
  addons: z.record(z.string(), z.boolean()),
  pools: z.array(assignedPoolSchema),
});
export type Assignment = z.infer<typeof assignmentSchema>;

export function sealAssignment(assignment: Assignment, clusterKey: KeyObject): Buffer {
  return seal('assignment', pack(assignment), clusterKey);
}

/** Throws a `ProtocolError` unless the cluster's key sealed it. */
export function unsealAssignment(sealed: Buffer, clusterKey: KeyObject): Assignment {
  return unpack(unseal('assignment', sealed, clusterKey), assignmentSchema, MAX_ASSIGNMENT_BYTES);
}
