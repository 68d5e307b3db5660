// Tells whether two registrations mean the same Kubernetes cluster.

export interface ClusterIdentity {
  readonly name: string;
  /** Unknown for a cluster that only dials out. */
  readonly server?: string;
  /** It outlasts a change of address or certificates, and is new when a cluster is rebuilt. */
  readonly kubeSystemUid?: string;
}

/** Undefined if there is no telling. */
function isSameCluster(a: ClusterIdentity, b: ClusterIdentity): boolean | undefined {
  if (a.kubeSystemUid && b.kubeSystemUid) return a.kubeSystemUid === b.kubeSystemUid;
  return a.server && b.server ? new URL(a.server).href === new URL(b.server).href : undefined;
}

/** Why this cluster cannot go by this name, if it cannot. */
export function identityConflict(given: ClusterIdentity, registered: readonly ClusterIdentity[]): string | undefined {
  const clash = registered.find((other) => isSameCluster(other, given) === (other.name !== given.name));
  if (!clash) return undefined;
  const at = ({ server }: ClusterIdentity): string => (server ? `at ${server}` : 'that dials out');
  return clash.name === given.name
    ? `The name "${given.name}" belongs to a different cluster, the one ${at(clash)}.`
    : `The cluster ${at(given)} is registered as "${clash.name}".`;
}
