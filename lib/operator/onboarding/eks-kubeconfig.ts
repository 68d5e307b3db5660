// Tells from a kubeconfig's context whether its cluster is on EKS, and which one it is.
import { InputError } from '../../runtime/errors.ts';
import { type EksCluster, eksClusterSchema } from '../clusters.ts';

export interface EksTarget extends EksCluster {
  /** The AWS profile by which the kubeconfig reaches it. The cluster may be in another account than the fleet. */
  readonly profile?: string;
}

export interface ContextClues {
  /** The kubeconfig's own name for the cluster. */
  readonly clusterName: string;
  readonly server: string;
  /** Of the credential plugin, if there is one. */
  readonly args: readonly string[];
  readonly env: readonly { readonly name: string; readonly value: string }[];
}

/** As `aws eks update-kubeconfig` names a cluster, and as eksctl does. */
const ARN = /^arn:aws[-a-z]*:eks:(?<region>[^:]+):\d{12}:cluster\/(?<name>.+)$/;
const EKSCTL_NAME = /^(?<name>[^.]+)\.(?<region>[^.]+)\.eksctl\.io$/;
const EKS_HOST = /\.(?<region>[a-z0-9-]+)\.(eks\.amazonaws\.com(\.cn)?|api\.aws)$/;

function optionOf(args: readonly string[], ...flags: readonly string[]): string | undefined {
  const words = args.flatMap((arg) => (/^--[^=]+=/.test(arg) ? arg.split(/=(.*)/s, 2) : [arg]));
  const at = words.findIndex((word) => flags.includes(word));
  return at < 0 ? undefined : words[at + 1];
}

export function eksClusterOfArn(arn: string): EksCluster {
  const cluster = eksClusterSchema.safeParse({ ...ARN.exec(arn)?.groups }).data;
  if (cluster) return cluster;
  throw new InputError(`"${arn}" is not the ARN of an EKS cluster: arn:aws:eks:REGION:ACCOUNT:cluster/NAME.`);
}

/** Undefined if nothing points to EKS. A cluster that is already `known` overrules the clues. */
export function detectEks({ clusterName, server, args, env }: ContextClues, known?: EksCluster): EksTarget | undefined {
  const variable = (wanted: string): string | undefined => env.find(({ name }) => name === wanted)?.value;
  const profile = optionOf(args, '--profile') ?? variable('AWS_PROFILE');
  if (known) return { ...known, profile };

  const named = (ARN.exec(clusterName) ?? EKSCTL_NAME.exec(clusterName))?.groups;
  const host = EKS_HOST.exec(new URL(server).hostname)?.groups;
  // aws-iam-authenticator alone proves nothing: kops and others use it too.
  if (!named && !host && !(args.includes('eks') && args.includes('get-token'))) return undefined;
  const cluster = eksClusterSchema.safeParse({
    name: optionOf(args, '--cluster-name', '--cluster-id', '-i') ?? named?.name,
    // The plugin's region only chooses an STS endpoint, so it comes last.
    region: host?.region ?? named?.region ?? optionOf(args, '--region') ?? variable('AWS_REGION'),
  }).data;
  if (cluster) return { ...cluster, profile };
  throw new InputError(
    'The cluster seems to be on EKS, but the kubeconfig does not give its name and region. ' +
      'Name it with --eks ARN, or use --service-account.',
  );
}
