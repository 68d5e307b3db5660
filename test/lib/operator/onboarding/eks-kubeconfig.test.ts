import { expect, test } from 'vitest';
import { type ContextClues, detectEks, eksClusterOfArn } from '../../../../lib/operator/onboarding/eks-kubeconfig.ts';

const SHOPS = { name: 'Shops_1', region: 'eu-west-1' };
const HOST = 'https://0123ABCD.gr7.eu-west-1.eks.amazonaws.com';
const PLAIN: ContextClues = { clusterName: 'shops', server: 'https://127.0.0.1:6443', args: [], env: [] };

test.each<[string, Partial<ContextClues>]>([
  ['the AWS CLI', { clusterName: 'arn:aws:eks:eu-west-1:111122223333:cluster/Shops_1' }],
  ['eksctl', { clusterName: 'Shops_1.eu-west-1.eksctl.io' }],
  ['a tunnel', { args: ['--region', 'eu-west-1', 'eks', 'get-token', '--cluster-name=Shops_1'] }],
  [
    'a region in the environment',
    { args: ['eks', 'get-token', '--cluster-name', 'Shops_1'], env: [{ name: 'AWS_REGION', value: 'eu-west-1' }] },
  ],
  ['aws-iam-authenticator', { server: HOST, args: ['token', '-i', 'Shops_1', '--region', 'us-east-1'] }],
  ['a dual-stack endpoint', { server: 'https://0123abcd.gr7.eu-west-1.api.aws', args: ['token', '-i', 'Shops_1'] }],
])('finds the cluster in a kubeconfig for %s', (_, clues) => {
  expect(detectEks({ ...PLAIN, ...clues })).toEqual(SHOPS);
});

test('takes no other cluster for one of EKS', () => {
  expect(detectEks(PLAIN)).toBeUndefined();
  expect(detectEks({ ...PLAIN, args: ['token', '-i', 'kops.example.com'] })).toBeUndefined();
  expect(detectEks({ ...PLAIN, server: `${HOST}.example.com` })).toBeUndefined();
});

test("uses the kubeconfig's AWS profile, even for a cluster that is named", () => {
  expect(detectEks({ ...PLAIN, env: [{ name: 'AWS_PROFILE', value: 'retail' }] }, SHOPS)?.profile).toBe('retail');
  expect(detectEks({ ...PLAIN, args: ['--profile=retail'] }, SHOPS)).toEqual({ ...SHOPS, profile: 'retail' });
});

test('asks for what it cannot tell', () => {
  expect(() => detectEks({ ...PLAIN, server: HOST })).toThrow('--eks ARN');
  expect(() => eksClusterOfArn('Shops_1')).toThrow('arn:aws:eks:REGION:ACCOUNT:cluster/NAME');
  expect(() => eksClusterOfArn('arn:aws:eks:example.com/:111122223333:cluster/a')).toThrow('not the ARN');
});
