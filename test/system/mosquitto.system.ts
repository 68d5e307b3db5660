// The agent's side of MQTT on a broker that is not ours, so that it cannot lean on a habit of the embedded one.
import { writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createAuthority, issue } from '../../lib/pki/certificates.ts';
import { deviceRights } from '../../lib/protocol/topics.ts';
import { Child } from '../../local/cluster/child.ts';
import { LOOPBACK, PortClaim } from '../../local/cluster/ports.ts';
import { waitFor } from '../../local/cluster/wait.ts';
import { describeSession } from '../lib/link/session.suite.ts';
import { connectAs } from '../local/cloud/test-cloud.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const address = { fleet: 'test', cluster: 'shops', pool: 'leeds', device: '0123456789abcdef01234567' };
const { publish, subscribe } = deviceRights(address);
const ACL = [
  'user cloud',
  'topic readwrite #',
  `user ${address.device}`,
  ...publish.map((topic) => `topic write ${topic}`),
  ...subscribe.map((topic) => `topic read ${topic}`),
];

async function startMosquitto(dir: string, port: number, settings: readonly string[]): Promise<Child> {
  const config = [
    `user ${userInfo().username}`,
    `listener ${port} ${LOOPBACK}`,
    ...['cafile', 'certfile', 'keyfile', 'acl_file'].map((name) => `${name} ${join(dir, name)}`),
    'require_certificate true',
    'set_tcp_nodelay true',
    ...settings,
  ];
  await writeFile(join(dir, 'mosquitto.conf'), `${config.join('\n')}\n`);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const args = ['-c', join(dir, 'mosquitto.conf')];
  const child = new Child({ name: 'Mosquitto', command: 'mosquitto', args, env, logPath: join(dir, 'log') });
  onTestFinished(() => child.kill());
  return child;
}

describeSession('Mosquitto', async (hear) => {
  const dir = await scratchFolder();
  const ports = new PortClaim('Mosquitto');
  onTestFinished(() => ports[Symbol.asyncDispose]());
  const authority = await createAuthority('Mosquitto');
  const broker = { host: LOOPBACK, port: await ports.take(), ca: authority.cert };
  const server = await issue(authority, { commonName: 'broker', hosts: [LOOPBACK] });
  const files = { cafile: authority.cert, certfile: server.cert, keyfile: server.key, acl_file: ACL.join('\n') };
  for (const [name, text] of Object.entries(files)) await writeFile(join(dir, name), `${text}\n`, { mode: 0o600 });
  const identity = async (device: string) => ({
    ...(await issue(authority, { commonName: device })),
    address: { ...address, device },
    broker,
  });

  const mosquitto = await startMosquitto(dir, broker.port, ['use_identity_as_username true']);
  const cloudIdentity = await identity('cloud');
  const cloud = await waitFor('Mosquitto', () => connectAs(cloudIdentity), { children: [mosquitto] });
  await cloud.on('message', (topic, payload) => void hear(topic, payload)).subscribeAsync('rockpool/test/up/#');
  return {
    device: await identity(address.device),
    publish: async (topic, payload) => void (await cloud.publishAsync(topic, payload)),
    async forget() {
      await mosquitto.kill();
      await startMosquitto(dir, broker.port, ['allow_anonymous false']);
    },
  };
});
