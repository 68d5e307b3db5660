import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { presignEksToken } from '../../functions/platform/aws/eks.ts';
import { ClusterAccess, credentialsSecret } from '../../functions/registry/cluster-access.ts';
import { requireCluster } from '../../functions/registry/lookup.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import { NAMESPACE_PATH, TOKEN_SECRET_PATH } from '../../lib/operator/onboarding/access-objects.ts';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import { EksEntry } from '../../lib/operator/onboarding/eks-entry.ts';
import { removeClusterAndAccess } from '../../lib/operator/onboarding/remove-cluster.ts';
import { startMockApiServer } from '../functions/operator/mock-api-server.ts';
import { ROLE_ARN, ROLE_CREDENTIALS } from './iam-authenticator.ts';
import { EKS } from './mock-aws.ts';
import type { Stage } from './stage.ts';

const ENTRY = { username: 'rockpool-cloud', kubernetesGroups: ['rockpool-cloud'] };

export function describeEks(stage: Stage): void {
  describe('a cluster on EKS', () => {
    it('is told from its kubeconfig, reached with no stored credential, and removed without a trace', async () => {
      const { aws, registry, plane } = stage;
      aws.refusals = 1;
      const added = await stage.asAdmin('cluster add shops --enable addons');
      expect(added).toMatchObject({
        code: 0,
        stdout: 'cluster shops added\n',
        stderr: expect.stringContaining('IAM role'),
      });
      expect([...aws.entries]).toEqual([[ROLE_ARN, ENTRY]]);
      expect(await stage.installed()).not.toContain(TOKEN_SECRET_PATH);
      expect(await registry.operator.listClusters()).toMatchObject([{ access: 'eks', eks: EKS }]);
      const cluster = await requireCluster(registry.platform.table, 'shops');
      expect(await registry.platform.secrets.get(credentialsSecret(cluster))).toBeUndefined();

      const client = await new ClusterAccess(registry.platform).client(cluster);
      await expect(client.list(NODES_PATH, z.unknown())).resolves.toEqual([]);
      await expect(client.list('/api/v1/secrets', z.unknown())).rejects.toMatchObject({ code: 403 });
      const token = await presignEksToken(ROLE_CREDENTIALS, { ...EKS, name: 'another' });
      using misdirected = KubeClient.connect({ server: plane.admin.server, ca: plane.admin.ca, token }, 'test');
      await expect(misdirected.list(NODES_PATH, z.unknown())).rejects.toMatchObject({ code: 401 });

      const removed = await stage.asAdmin('cluster remove shops');
      expect(removed).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('add-ons and common manifests go on running'),
      });
      expect([await stage.installed(), [...aws.entries], await registry.stored()]).toEqual([[], [], {}]);
    });

    it('has an entry that somebody changed put right', async () => {
      await stage.add();
      stage.aws.entries.set(ROLE_ARN, { username: 'other', kubernetesGroups: [] });
      expect(await stage.add()).toMatchObject({ outcome: 'unchanged', warnings: [] });
      expect(stage.aws.entries.get(ROLE_ARN)).toEqual(ENTRY);
    });

    it('is removed with a warning if the AWS credentials find another cluster, whose entry stays', async () => {
      await stage.add();
      stage.describeCluster({ endpoint: 'https://other.invalid', certificateAuthority: { data: btoa('other') } });
      using entry = new EksEntry(EKS, ROLE_ARN);
      const removal = await removeClusterAndAccess(stage.registry.operator, stage.plane.admin, {
        name: 'shops',
        entry,
      });
      expect(removal).toEqual({ outcome: 'removed', warnings: [expect.stringContaining('it is still there')] });
      expect([await stage.installed(), stage.aws.entries.size]).toEqual([[], 1]);
    });

    it('changes to a ServiceAccount and back, keeping only the way in that it uses', async () => {
      const { admin, aws, registry, plane } = stage;
      const { cluster } = await stage.add();
      const secret = () => registry.platform.secrets.get(credentialsSecret(cluster));
      using entry = new EksEntry(EKS, ROLE_ARN);
      const changing = addCluster(registry.operator, plane.admin, { name: 'shops' }, { entry, use: false });
      // As the controller-manager does, but with a token that needs no record of its Secret.
      await expect.poll(() => admin.find(TOKEN_SECRET_PATH, z.unknown())).toBeDefined();
      const issued = await admin.create(`${NAMESPACE_PATH}/serviceaccounts/rockpool-cloud/token`, { spec: {} });
      const { token } = z.object({ status: z.object({ token: z.string() }) }).parse(issued).status;
      await admin.patch(TOKEN_SECRET_PATH, 'merge', { stringData: { token } });
      expect((await changing).cluster).toMatchObject({ uid: cluster.uid, access: 'credentials' });
      expect([aws.entries.size, await secret()]).toEqual([0, expect.stringContaining(token)]);

      await stage.add();
      expect([aws.entries.size, await secret()]).toEqual([1, undefined]);
      expect((await stage.installed()).join()).not.toMatch(/secrets|serviceaccounts/);
    });

    it('is left untouched if it takes no access entries, or is not the one in the kubeconfig', async () => {
      stage.describeCluster({ accessConfig: { authenticationMode: 'CONFIG_MAP' } });
      await expect(stage.add()).rejects.toThrow('authenticationMode=API_AND_CONFIG_MAP');
      stage.describeCluster({ endpoint: 'https://other.invalid', certificateAuthority: { data: btoa('other') } });
      await expect(stage.add()).rejects.toThrow('another account');
      expect([await stage.installed(), [...stage.aws.entries]]).toEqual([[], []]);
    });

    it('is put back as it was, with advice about its VPC, if the functions cannot reach it', async () => {
      const closed = await startMockApiServer();
      closed[Symbol.dispose]();
      const resourcesVpcConfig = { endpointPublicAccess: false, vpcId: 'vpc-1', clusterSecurityGroupId: 'sg-1' };
      const goPrivate = (): void => stage.describeCluster({ endpoint: closed.connection.server, resourcesVpcConfig });
      goPrivate();
      await expect(stage.add()).rejects.toThrow(/ECONNREFUSED.*into a VPC.*private to vpc-1, where sg-1 must admit/);
      expect([await stage.installed(), [...stage.aws.entries]]).toEqual([[], []]);

      await stage.finishDeletion();
      stage.describeCluster();
      const { cluster } = await stage.add();
      const before = await stage.installed();
      goPrivate();
      await expect(stage.add({ enable: ['kubeadm', 'addons'], disable: ['holds'] })).rejects.toThrow('vpc-1');
      expect(await stage.installed()).toEqual(before);
      expect(await stage.registry.operator.listClusters()).toEqual([cluster]);
      expect(stage.aws.entries.get(ROLE_ARN)).toEqual(ENTRY);
    });
  });
}
