// Offline, nobody reads what the API server did not let them read, or has since stopped letting them.
import { buffer } from 'node:stream/consumers';
import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { type DevNode, eventually, type TestFleet } from '../support/fleet.ts';
import type { Api } from '../support/fleet-api.ts';
import { type Account, servicesIn } from '../support/fleet-cluster.ts';
import { requestToken, tokenFor } from './kubelet-bodies.ts';
import { forceDelete, onlyNode, ownPods, type Pod, rebootOffline, reconnect, runPod } from './steps.ts';

const SECRETS = '/api/v1/namespaces/default/secrets';
const RULE = {
  apiGroups: [''],
  resources: ['secrets', 'services', 'services/status'],
  verbs: ['get', 'list', 'watch'],
};
const READS = [
  SECRETS,
  `${SECRETS}/safe`,
  `${SECRETS}?watch=true`,
  `${servicesIn()}?resourceVersion=0`,
  `${servicesIn()}?watch=true`,
  `${servicesIn('default')}?resourceVersion=0`,
  `${servicesIn('default')}/kubernetes?resourceVersion=0`,
  `${servicesIn('default')}/kubernetes/status`,
];
const VAULT = {
  name: 'vault',
  projected: { sources: [{ serviceAccountToken: { audience: 'vault', path: 'token' } }] },
};

/** Those of the reads that succeed. */
async function readable(api: Api): Promise<string[]> {
  const allowed: string[] = [];
  for (const path of READS) {
    const { status, body } = await api.open('GET', path);
    if (status === 200) allowed.push(path);
    else expect([401, 403, 503]).toContain(status);
    // An answer is on disk by its last byte, and not by its first.
    if (path.includes('watch=')) body.on('error', () => {}).destroy();
    else await buffer(body);
  }
  return allowed;
}

export function describeRights(fleet: TestFleet): void {
  let node: DevNode;
  let kubelet: Api;

  async function havingRead(token: string): Promise<Api> {
    const api = fleet.through(node, token);
    expect(await readable(api)).toEqual(READS);
    return api;
  }

  async function withdraw({ bindingPath, token }: Account): Promise<void> {
    await fleet.admin.client.delete(bindingPath);
    await eventually(async () => expect((await fleet.direct(token).get(SECRETS)).status).toBe(403));
  }

  function podOf(account: string, name = account): Promise<Pod> {
    return runPod(fleet, node, name, { spec: { serviceAccountName: account, volumes: [VAULT] } });
  }

  /** The agent does not tell when it has checked every right again, so this tries outages until one shows it. */
  async function expectLostByReconnecting(apis: readonly Api[]): Promise<void> {
    await eventually(async () => {
      await reconnect(fleet, node);
      const since = await fleet.admin.renewedAt(node.name);
      await eventually(async () => expect(await fleet.admin.renewedAt(node.name)).toBeGreaterThan(since + 1000));
      await rebootOffline(node);
      expect(await Promise.all(apis.map(readable))).toEqual(apis.map(() => []));
    });
  }

  async function rejectedTokens(): Promise<number> {
    return (await fleet.admin.metrics())('authentication_attempts', { result: 'error' });
  }

  describe('rights, offline', () => {
    beforeAll(async () => {
      node = onlyNode(fleet);
      kubelet = fleet.connect(node.connection);
      await fleet.admin.apply(SECRETS, 'safe', { apiVersion: 'v1', kind: 'Secret', stringData: { code: '1234' } });
      return () => forceDelete(fleet);
    });
    afterEach(() => reconnect(fleet, node));

    it("serves a pod by its tokens, real or stand-in, and lends what it read to nobody else's", async () => {
      await fleet.admin.createAccount('till', [RULE]);
      const peer = await fleet.admin.createAccount('peer', [RULE]);
      const [pod, other] = [await podOf('till'), await podOf('default', 'other')];
      const [real, forVault] = [await tokenFor(kubelet, pod), await tokenFor(kubelet, pod, 'vault')];
      await havingRead(real);
      const unheardOf = { ...pod, metadata: { ...pod.metadata, uid: other.metadata.uid } };

      await rebootOffline(node);
      const standIn = await tokenFor(kubelet, pod);
      expect(standIn).not.toBe(real);
      await rebootOffline(node);
      expect(await tokenFor(kubelet, pod)).toBe(standIn);
      for (const token of [real, standIn]) await havingRead(token);
      expect(await tokenFor(kubelet, pod, 'vault')).toBe(forVault);
      const forged = `${standIn.slice(0, standIn.lastIndexOf('.'))}.${'A'.repeat(43)}`;
      for (const token of [peer.token, forVault, forged, await tokenFor(kubelet, other), 'nonsense', '']) {
        expect(await readable(fleet.through(node, token))).toEqual([]);
      }
      expect(await readable(kubelet)).not.toContain(SECRETS);
      expect((await requestToken(kubelet, unheardOf)).status).toBe(503);
      expect((await requestToken(fleet.through(node, standIn), pod)).status).toBe(503);

      const rejected = await rejectedTokens();
      await reconnect(fleet, node);
      const review = await fleet.kubectl(fleet.through(node, standIn), ['auth', 'whoami']);
      expect(review.stdout).toContain('system:serviceaccount:default:till');
      expect((await fleet.through(node, forged).get(SECRETS)).status).toBe(401);
      expect(await rejectedTokens()).toBe(rejected);
      expect((await fleet.direct(await tokenFor(kubelet, pod)).get(SECRETS)).status).toBe(200);
      expect((await fleet.direct(standIn).get(SECRETS)).status).toBe(401);

      // Some clients read their token once, and run for months.
      for (let renewals = 0; renewals < 5; renewals++) await tokenFor(kubelet, pod);
      await havingRead(standIn);
    });

    it('does not take a header that the API server ignored for an identity', async () => {
      const headers = { authorization: 'Basic bm9ib2R5' };
      const api = fleet.through(node, '');
      const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
      expect((await api.get('/api/v1/secrets', {}, headers)).status).toBe(403);
      await rebootOffline(node);
      expect((await api.get('/apis', {}, { ...headers, accept })).status).toBe(503);
    });

    it('takes away all that went with a right, once one read has been refused', async () => {
      const account = await fleet.admin.createAccount('dismissed', [RULE]);
      const api = await havingRead(account.token);
      await withdraw(account);
      for (const path of [SECRETS, servicesIn()]) {
        await eventually(async () => expect((await api.list(path)).status).toBe(403));
      }
      await rebootOffline(node);
      // That of a subresource is a right of its own.
      expect((await readable(api)).filter((path) => !path.endsWith('/status'))).toEqual([]);
    });

    it('finds out by reconnecting alone that a right, an account or a pod has gone', async () => {
      const { admin } = fleet;
      const demoted = await admin.createAccount('demoted', [RULE]);
      const closed = await admin.createAccount('closed', [RULE]);
      const kept = await admin.createAccount('kept', [RULE]);
      const pods = await Promise.all([podOf('demoted'), podOf('closed'), podOf('kept', 'gone')]);
      const staying = await havingRead(await tokenFor(kubelet, await podOf('kept')));
      const tokens = await Promise.all(pods.map((pod) => tokenFor(kubelet, pod)));
      const apis = await Promise.all([demoted.token, closed.token, ...tokens].map(havingRead));

      await fleet.cutOff(node);
      for (const pod of pods) apis.push(await havingRead(await tokenFor(kubelet, pod)));
      await withdraw(demoted);
      await admin.client.delete('/api/v1/namespaces/default/serviceaccounts/closed');
      await forceDelete(fleet, 'gone');
      await eventually(async () => expect((await fleet.direct(closed.token).get(SECRETS)).status).toBe(401));

      await expectLostByReconnecting(apis);
      expect(await readable(staying)).toEqual(READS);
      expect(await readable(fleet.through(node, kept.token))).toEqual([]);
      expect((await kubelet.list('/api/v1/pods', ownPods(node))).names).not.toContain('gone');
    });
  });
}
