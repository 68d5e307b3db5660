// Certificate renewal against a real API server, and the controller-manager's own approver and signer.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { readCertificate } from '../../../edge-agent/host/node-certificate.ts';
import type { NodeCredential } from '../../../edge-agent/host/node-credential.ts';
import { type Recover, renewalTime } from '../../../edge-agent/host/renewal.ts';
import { KubeClient, type KubeConnection } from '../../../lib/kube/client.ts';
import type { Transport } from '../../../lib/net/http.ts';
import { type Credential, createSigningRequest, generateKey } from '../../../lib/pki/certificates.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { startTestControlPlane } from '../../support/control-plane.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { CERTIFICATE_FILES, loadCredential, writeCertificate } from './test-credential.ts';

const REQUESTS = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
const requestSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string() }),
  status: z.object({ certificate: z.string().optional() }),
});

async function approve(admin: KubeClient, name: string): Promise<void> {
  const status = { conditions: [{ type: 'Approved', status: 'True' }] };
  await admin.patch(`${REQUESTS}/${name}/approval`, 'merge', { status });
}

async function signed(admin: KubeClient, name: string, request: string, expirationSeconds?: number): Promise<string> {
  const signerName = 'kubernetes.io/kube-apiserver-client-kubelet';
  const spec = { request: btoa(request), signerName, usages: ['digital signature', 'client auth'], expirationSeconds };
  await admin.create(REQUESTS, { metadata: { name }, spec });
  await approve(admin, name);
  const issued = async () => (await admin.get(`${REQUESTS}/${name}`, requestSchema)).status.certificate ?? '';
  await expect.poll(issued).not.toBe('');
  return atob(await issued());
}

/** Ten minutes is the least that Kubernetes issues. */
async function shortLivedCertificate(admin: KubeClient, name: string): Promise<Credential> {
  const key = generateKey();
  return {
    key,
    cert: await signed(admin, name, await createSigningRequest(key, 'system:node:till', ['system:nodes']), 600),
  };
}

/** The way to the API server. It can be cut, and can show the server's clock at any time. */
class Uplink {
  down = false;
  serverTime = 0;
  answers = 0;

  constructor(private readonly server: KubeConnection) {}

  /** Renews until it is disposed of. */
  renew(credential: NodeCredential, recover?: Recover): AsyncDisposable {
    const transport: Transport = async (request) => {
      if (this.down) throw new Error('the uplink is down');
      using client = KubeClient.connect({ ...this.server, ...(await credential.tls()) }, 'test');
      const { status, headers, body } = await client.transport(request);
      const whole = Readable.from(await body.toArray());
      this.answers++;
      return { status, headers: { ...headers, date: new Date(this.serverTime).toUTCString() }, body: whole };
    };
    const scope = new Scope();
    const running = credential.run(transport, scope.signal, recover);
    return {
      [Symbol.asyncDispose]: () => {
        scope.abort();
        return running;
      },
    };
  }
}

test("a certificate is renewed by the API server's clock, with one request through outages and restarts", async () => {
  await using plane = await startTestControlPlane({ controllers: true });
  using admin = KubeClient.connect(plane.admin, 'test');
  const dir = await scratchFolder();
  const first = await shortLivedCertificate(admin, 'first');
  await writeCertificate(dir, first);
  const logged: string[] = [];
  const restart = () => loadCredential(dir, CERTIFICATE_FILES, pino({}, { write: (line) => logged.push(line) }));
  const logs = (text: string) => expect.poll(() => logged.splice(0).join()).toContain(text);
  const requests = async () =>
    (await admin.list(REQUESTS, requestSchema)).filter(({ metadata }) => metadata.name.startsWith('rockpool-'));
  const uplink = new Uplink(plane.admin);
  const { notBefore, notAfter } = readCertificate(first.cert, first.key);
  const due = renewalTime(readCertificate(first.cert, first.key));
  expect((due - notBefore) / (notAfter - notBefore)).toSatisfy((share: number) => share >= 0.7 && share <= 0.9);

  {
    uplink.serverTime = due - 1;
    await using _renewal = uplink.renew(await restart());
    await expect.poll(() => uplink.answers).toBeGreaterThan(1);
    uplink.serverTime = notAfter + 1000;
    await logs('certificate expired at');
    expect(await requests()).toEqual([]);
    uplink.serverTime = due + 1000;
    await logs('has not been approved');
  }

  uplink.down = true;
  const credential = await restart();
  {
    await using _renewal = uplink.renew(credential);
    await logs('the uplink is down');
    uplink.down = false;
    await logs('has not been approved');
    expect(await requests()).toHaveLength(1);

    // What kubeadm installs. The approver does not look at a request again soon, so it goes as an old one would.
    const rbac = 'rbac.authorization.k8s.io';
    const role = 'system:certificates.k8s.io:certificatesigningrequests:selfnodeclient';
    await admin.create(`/apis/${rbac}/v1/clusterrolebindings`, {
      metadata: { name: 'node-autoapprove-certificate-rotation' },
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: role },
      subjects: [{ apiGroup: rbac, kind: 'Group', name: 'system:nodes' }],
    });
    const changed = credential.changed.next();
    for (const { metadata } of await requests()) await admin.delete(`${REQUESTS}/${metadata.name}`);
    await changed;
  }

  const renewed = await credential.tls();
  expect(renewed.key).not.toContain(first.key);
  using node = KubeClient.connect({ ...plane.admin, ...renewed }, 'test');
  expect(await node.create('/apis/authentication.k8s.io/v1/selfsubjectreviews', {})).toMatchObject({
    status: { userInfo: { username: 'system:node:till', groups: ['system:nodes', 'system:authenticated'] } },
  });
  expect((await requests()).length).toBeLessThanOrEqual(1);

  expect(await (await restart()).tls()).toEqual(renewed);
  await rm(join(dir, CERTIFICATE_FILES.certFile));
  expect(await (await restart()).tls()).toEqual(renewed);

  // Certificates are dated to the second.
  const renewedAt = Math.floor(Date.now() / 1000);
  await expect.poll(() => Math.floor(Date.now() / 1000)).toBeGreaterThan(renewedAt);
  const newer = await shortLivedCertificate(admin, 'newer');
  await writeCertificate(dir, newer);
  expect(await credential.tls()).toEqual(newer);

  // Once it has expired, the request goes to the cloud, for which the administrator stands in here.
  const expiredAt = Math.floor(Date.now() / 1000);
  await expect.poll(() => Math.floor(Date.now() / 1000)).toBeGreaterThan(expiredAt);
  uplink.serverTime = readCertificate(newer.cert, newer.key).notAfter + 1000;
  await using _recovery = uplink.renew(credential, (request) => signed(admin, 'recovered', request));
  await expect.poll(async () => (await credential.tls()).cert).not.toBe(newer.cert);
});
