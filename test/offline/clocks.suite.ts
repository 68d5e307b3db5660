// A node's date may be anything, and may jump.
import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { X509CertificateGenerator } from '@peculiar/x509';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import type { Credential } from '../../lib/pki/certificates.ts';
import { writeAtomically } from '../../lib/runtime/files.ts';
import { sleep } from '../../lib/runtime/tasks.ts';
import { nodeLayoutOf } from '../../local/fleet/layout.ts';
import { type DevNode, eventually, GRACE_MS, type TestFleet } from '../support/fleet.ts';
import { configMapsIn, READ_POOL_DATA, servicesIn } from '../support/fleet-cluster.ts';
import { requestToken, tokenFor } from './kubelet-bodies.ts';
import { forceDelete, ownPods, type Pod, rebootOffline, reconnect, runPod } from './steps.ts';

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
const PRELOAD = new URL('shifted-clock.mjs', import.meta.url);

const issuedSchema = z.object({ status: z.object({ token: z.string(), expirationTimestamp: z.string() }) });

async function expiredCertificate(node: string): Promise<Credential> {
  const signingAlgorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(signingAlgorithm, true, ['sign', 'verify']);
  const cert = await X509CertificateGenerator.createSelfSigned({
    ...{ keys, signingAlgorithm, name: `O=system:nodes, CN=system:node:${node}` },
    ...{ notBefore: new Date('2019-01-01'), notAfter: new Date('2020-01-01') },
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: cert.toString('pem'), key };
}

export function describeClocks(fleet: TestFleet): void {
  let node: DevNode;
  let pod: Pod;

  const shiftFile = ({ name }: DevNode): string => join(fleet.dev.dir, `${name}.clock-shift`);
  const shift = (which: DevNode, ms: number): Promise<void> => writeAtomically(shiftFile(which), String(ms));

  async function bootOfflineShifted(which: DevNode, ms: number): Promise<void> {
    await shift(which, ms);
    vi.stubEnv('NODE_OPTIONS', `--import=${PRELOAD}`).stubEnv('CLOCK_SHIFT_FILE', shiftFile(which));
    await rebootOffline(which).finally(() => vi.unstubAllEnvs());
    const loggedAt = Date.parse(String((await fleet.logOf(which)).at(-1)?.time));
    expect(Math.abs(loggedAt - (Date.now() + ms))).toBeLessThan(HOUR_MS / 6);
  }

  /** Resolves with the warning on the pod's answer. */
  async function expectPodToStartAndRead(): Promise<string | undefined> {
    const kubelet = fleet.connect(node.connection);
    expect((await kubelet.list('/api/v1/pods', ownPods(node))).names).toEqual(['clocked']);
    const api = fleet.through(node, await tokenFor(kubelet, pod));
    expect((await api.list(servicesIn('default'))).names).toContain('kubernetes');
    const answer = await api.get(configMapsIn('default'));
    expect(answer.names).toContain('kube-root-ca.crt');
    return answer.headers.warning;
  }

  describe('clocks', () => {
    beforeAll(async () => {
      ({ follower: node } = await fleet.heal());
      const rule = { apiGroups: [''], resources: ['configmaps'], verbs: ['list'] };
      await fleet.admin.createAccount('clocked', [READ_POOL_DATA, rule]);
      pod = await runPod(fleet, node, 'clocked', { spec: { serviceAccountName: 'clocked' } });
      await eventually(expectPodToStartAndRead);
      return () => forceDelete(fleet);
    });

    it.each([
      { when: '50 minutes on', ms: 50 * MINUTE_MS, age: 'up to 50m old' },
      { when: 'two hours on', ms: 2 * HOUR_MS, age: 'up to 120m old' },
      { when: '30 days on', ms: 30 * DAY_MS, age: 'up to 30d old' },
      { when: 'two years ahead', ms: 730 * DAY_MS, age: 'up to 2y old' },
      { when: 'in 1970', ms: -Date.now(), age: 'of unknown age' },
    ])('starts a pod and serves its cache when it boots offline $when', async ({ ms, age }) => {
      await bootOfflineShifted(node, ms);
      expect((await expectPodToStartAndRead())?.replace(/(5|12)\dm/, (_, tens) => `${tens}0m`)).toContain(age);
    });

    it("goes on offline when the node's certificate has expired, and uses a new one when it comes", async () => {
      const files = nodeLayoutOf(fleet.dev.dir, node.name);
      const write = ({ cert, key }: Credential) =>
        Promise.all([writeFile(files.cert, cert), writeFile(files.key, key)]);
      const sound = { cert: await readFile(files.cert, 'utf8'), key: await readFile(files.key, 'utf8') };
      await rebootOffline(node, async () => write(await expiredCertificate(node.name)));
      await expectPodToStartAndRead();

      await write(sound);
      await fleet.heal();
      expect((await fleet.connect(node.connection).get('/api/v1/pods', ownPods(node))).source).toBeUndefined();
    });

    it('has kubelet ask for a token again within a minute, and gives a real one on returning after 30 days', async () => {
      await bootOfflineShifted(node, 30 * DAY_MS);
      const kubelet = fleet.connect(node.connection);
      const { status } = issuedSchema.parse((await requestToken(kubelet, pod)).json);
      const lifeMs = Date.parse(status.expirationTimestamp) - (Date.now() + 30 * DAY_MS);
      expect(lifeMs).toBeLessThanOrEqual(MINUTE_MS);
      expect((await fleet.direct(status.token).get(configMapsIn('default'))).status).toBe(401);

      await reconnect(fleet, node);
      expect((await fleet.direct(await tokenFor(kubelet, pod)).get(configMapsIn('default'))).status).toBe(200);
    });

    it('keeps its one leader when clocks step an hour either way', async () => {
      await Promise.all(fleet.nodes.map((each) => bootOfflineShifted(each, 0)));
      const { leader, follower } = await fleet.heal();
      const { epoch } = await fleet.pool();
      for (const ms of [HOUR_MS, -HOUR_MS]) {
        await Promise.all([shift(leader, ms), shift(follower, -ms)]);
        // Longer than a leader's lease, so that it has had to be renewed by the new date.
        for (const until = Date.now() + GRACE_MS * 0.6; Date.now() < until; await sleep(200)) {
          const statuses = await Promise.all(fleet.nodes.map((each) => fleet.statusOf(each)));
          expect(statuses.filter(({ pool }) => pool.role === 'leader')).toMatchObject([{ node: leader.name }]);
        }
        expect(await fleet.pool()).toMatchObject({ leader: leader.name, epoch });
      }
      await Promise.all([shift(leader, 0), shift(follower, 0)]);
    });
  });
}
