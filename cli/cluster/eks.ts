// Finds the EKS access entry that a `rockpool cluster` command is about.
import type { ClusterView } from '../../lib/operator/clusters.ts';
import type { EksEntry } from '../../lib/operator/onboarding/eks-entry.ts';
import { detectEks, eksClusterOfArn } from '../../lib/operator/onboarding/eks-kubeconfig.ts';
import type { KubeContext } from '../../lib/operator/onboarding/kubeconfig.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import type { FleetOptions } from '../options.ts';

export interface KubeconfigOptions extends FleetOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  /** An ARN. */
  readonly eks?: string;
}

/** Undefined if the cluster is not on EKS, or the fleet is not on AWS. */
export async function findEksEntry(
  { fleet, eks: arn }: KubeconfigOptions,
  { clues }: KubeContext,
  registered: ClusterView | undefined,
): Promise<EksEntry | undefined> {
  if (!fleet && arn)
    throw new InputError('A dev fleet has no IAM role. Leave out --eks, or name a stack with --fleet.');
  if (!fleet) return undefined;
  const target = detectEks(clues, arn ? eksClusterOfArn(arn) : registered?.eks);
  if (!target) return undefined;
  const [{ EksEntry }, { readStack }] = await Promise.all([
    import('../../lib/operator/onboarding/eks-entry.ts'),
    import('../stack.ts'),
  ]);
  return new EksEntry(target, (await readStack(fleet)).clusterRoleArn);
}
