// The EKS access entry that lets a fleet's IAM role in to a cluster. It is made with the operator's own AWS credentials.
import {
  type Cluster,
  CreateAccessEntryCommand,
  DeleteAccessEntryCommand,
  DescribeAccessEntryCommand,
  DescribeClusterCommand,
  EKSClient,
  ResourceNotFoundException,
  UpdateAccessEntryCommand,
} from '@aws-sdk/client-eks';
import type { KubeConnection } from '../../kube/client.ts';
import { InputError, messageOf } from '../../runtime/errors.ts';
import type { EksCluster } from '../clusters.ts';
import { CLOUD_NAME } from './access-objects.ts';
import type { EksTarget } from './eks-kubeconfig.ts';

export interface EksEndpoint {
  readonly server: string;
  readonly ca: string;
  /** What may keep the functions from it, if it is not open to everyone. */
  readonly obstacle?: string;
}

function ignoreAbsence(error: unknown): undefined {
  if (error instanceof ResourceNotFoundException) return undefined;
  throw error;
}

const takesEntries = ({ accessConfig }: Cluster): boolean =>
  accessConfig?.authenticationMode?.startsWith('API') ?? false;

export class EksEntry implements Disposable {
  readonly cluster: EksCluster;
  readonly #client: EKSClient;
  readonly #key: { readonly clusterName: string; readonly principalArn: string };

  constructor({ name, region, profile }: EksTarget, roleArn: string) {
    this.cluster = { name, region };
    this.#client = new EKSClient({
      region,
      profile,
      requestHandler: { connectionTimeout: 10_000, socketTimeout: 30_000 },
    });
    this.#key = { clusterName: name, principalArn: roleArn };
  }

  /** Where the cloud should go. It throws unless this is the administrator's cluster, and takes access entries. */
  async endpoint(admin: KubeConnection): Promise<EksEndpoint> {
    const { name, region } = this.cluster;
    const { cluster, server, ca } = await this.#describe(admin);
    if (!takesEntries(cluster)) {
      throw new InputError(
        `The EKS cluster "${name}" takes no access entries. Use --service-account, or turn them on for good: aws eks ` +
          `update-cluster-config --region ${region} --name ${name} --access-config authenticationMode=API_AND_CONFIG_MAP`,
      );
    }
    const {
      endpointPublicAccess,
      publicAccessCidrs = [],
      vpcId,
      clusterSecurityGroupId,
    } = cluster.resourcesVpcConfig ?? {};
    if (endpointPublicAccess && publicAccessCidrs.includes('0.0.0.0/0')) return { server, ca };
    const limit = endpointPublicAccess ? `admits only ${publicAccessCidrs.join(', ')} from outside` : 'is private to';
    const obstacle = `Its endpoint ${limit} ${vpcId}, where ${clusterSecurityGroupId} must admit the functions on port 443.`;
    return { server, ca, obstacle };
  }

  /** Returns whether it is new. It has no access policy: all that the role may do comes from the group's RBAC. */
  async put(): Promise<boolean> {
    const wanted = { ...this.#key, username: CLOUD_NAME, kubernetesGroups: [CLOUD_NAME] };
    const describing = this.#client.send(new DescribeAccessEntryCommand(this.#key)).catch(ignoreAbsence);
    const found = (await this.#asking('DescribeAccessEntry', describing))?.accessEntry;
    if (!found) {
      await this.#asking('CreateAccessEntry', this.#client.send(new CreateAccessEntryCommand(wanted)));
    } else if (found.username !== CLOUD_NAME || found.kubernetesGroups?.join() !== CLOUD_NAME) {
      await this.#asking('UpdateAccessEntry', this.#client.send(new UpdateAccessEntryCommand(wanted)));
    }
    return !found;
  }

  /** Deleting what is already gone succeeds. */
  async delete(admin: KubeConnection): Promise<void> {
    if (!takesEntries((await this.#describe(admin)).cluster)) return;
    const deleting = this.#client.send(new DeleteAccessEntryCommand(this.#key)).catch(ignoreAbsence);
    await this.#asking('DeleteAccessEntry', deleting);
  }

  [Symbol.dispose](): void {
    this.#client.destroy();
  }

  /** Credentials for another account could find another cluster of this name, so it must be the administrator's. */
  async #describe(admin: KubeConnection): Promise<{ cluster: Cluster; server: string; ca: string }> {
    const { name, region } = this.cluster;
    const { cluster } = await this.#asking('DescribeCluster', this.#client.send(new DescribeClusterCommand({ name })));
    const server = cluster?.endpoint;
    if (!server) throw new InputError(`The EKS cluster "${name}" has no endpoint yet. Wait until it is active.`);
    const ca = Buffer.from(cluster.certificateAuthority?.data ?? '', 'base64').toString();
    // An administrator may come through a tunnel, but then still trusts the cluster's own CA.
    if (new URL(server).href !== new URL(admin.server).href && ca.trim() !== admin.ca?.trim()) {
      throw new InputError(
        `The EKS cluster "${name}" in ${region} is at ${server}, and is not the kubeconfig's. ` +
          'Are the AWS credentials for another account?',
      );
    }
    return { cluster, server, ca };
  }

  #asking<T>(action: string, call: Promise<T>): Promise<T> {
    const { name, region } = this.cluster;
    return call.catch((error: unknown) => {
      throw new InputError(
        `eks:${action} failed for the cluster "${name}" in ${region}: ${messageOf(error).replace(/\.$/, '')}. ` +
          "Use AWS credentials of the cluster's account that allow it.",
      );
    });
  }
}
