import { execFileSync } from 'node:child_process';
import { readFile, rm, stat } from 'node:fs/promises';
import { expect, it } from 'vitest';
import { writeBundle } from '../../../edge-agent/doctor/bundle/bundle.ts';
import { redactor } from '../../../edge-agent/doctor/bundle/redact.ts';
import { examine } from '../../../edge-agent/doctor/examine.ts';
import { Patient, podOf } from './patient.ts';

const base64 = (text: string): string => Buffer.from(text).toString('base64');

async function bundleOf(patient: Patient, warned?: RegExp): Promise<(member?: string) => string> {
  const { evidence } = patient;
  const { path, warning } = await writeBundle(
    evidence,
    await examine(evidence, 'decisive'),
    patient.at('support.tar.gz'),
  );
  expect(warning).toEqual(warned && expect.stringMatching(warned));
  expect((await stat(path)).mode & 0o777).toBe(0o600);
  return (member) => execFileSync('tar', ['-xOzf', path, ...(member ? [`rockpool-support/${member}`] : [])]).toString();
}

it('holds none of the secrets that the node knows, wherever they turn up', async () => {
  const patient = await Patient.create();
  const url = 'https://127.0.0.1:1';
  const exec = { command: 'sign-in', args: ['plugin-argument'], env: [{ name: 'SEED', value: 'plugin-variable' }] };
  await patient.write('scraper', 'for-prometheus\n');
  await patient.configure({
    proxy: 'http://me:proxy%26word@127.0.0.1:1',
    apiServer: { url, caFile: 'ca.crt', exec },
    metrics: { tokenFile: 'scraper' },
  });
  const data = {
    word: base64('open "sesame"\nsecond line'),
    pin: base64('2468'),
    file: base64('{"auth": "in-a-file"}'),
  };
  await patient.holds('secrets', { metadata: { name: 'safe', namespace: 'shop' }, data });
  const container = { name: 'app', image: 'app:1', env: [{ name: 'DSN', value: 'env-value' }], args: ['an-argument'] };
  await patient.runs(podOf('till', { containers: [container], imagePullSecrets: [{ name: 'safe' }] }));
  const planted = [
    ...['join-me-please', 'proxy&word', 'proxy%26word', 'plugin-argument', 'plugin-variable', 'env-value'],
    ...[
      'open "sesame"',
      'second line',
      'in-a-file',
      '2468',
      'for-prometheus',
      data.word,
      (await readFile(patient.at('state/key'), 'utf8')).trim(),
    ],
  ];
  const keyPem = /-----BEGIN PRIVATE[\s\S]*/.exec(await readFile(patient.at('node.pem'), 'utf8'))?.[0] ?? '';
  const leaks = [...planted, keyPem].map((secret) => `saw ${secret} ${JSON.stringify({ msg: secret })}`);
  patient.journal = `${leaks.join('\n')}\nthe last line`;
  patient.status = { apiServer: 'reachable', kubelet: 'heard', store: { writable: true }, problem: leaks.join() };

  const read = await bundleOf(patient);
  const all = read().replaceAll(patient.root, '');
  for (const secret of [...planted, 'sesame', 'an-argument', keyPem.split('\n')[1]]) expect(all).not.toContain(secret);
  expect(read('agent.log')).toMatch(/^saw \[redacted\].*the last line$/s);
  expect(JSON.parse(read('config.json'))).toMatchObject({ node: 'till', proxy: 'http://127.0.0.1:1' });
  expect(JSON.parse(read('status.json'))).toMatchObject({ kubelet: 'heard' });
  expect(JSON.parse(read('pods.json'))).toMatchObject([{ pod: 'shop/till' }]);
  expect(read('missing.txt')).toContain('routes.txt: ip is not installed');
});

it.each([
  'proxy: socks://me:hunter2-proxy@host',
  'cloud:\n  joinToken: [hunter2-token',
  'hunter2-stray: 1\nlan: hunter2-value',
])('quotes no value of a configuration that cannot be used: %j', async (text) => {
  const patient = await Patient.create();
  await patient.write('agent.json', text);
  const read = await bundleOf(patient, /could not be read/);
  expect(read('verdict.txt')).toContain('configuration cannot be used');
  expect(read()).not.toMatch(/hunter2-(proxy|token|value)/);
});

it.each([
  ['could not be read', (patient: Patient) => rm(patient.at('state/key'))],
  [
    "is damaged|does not have this node's pods",
    (patient: Patient) => patient.write('state/key', base64('k'.repeat(32))),
  ],
  [
    'shop/other is not in',
    (patient: Patient) => patient.runs(podOf('till', { imagePullSecrets: [{ name: 'other' }] })),
  ],
])('leaves out the logs, and says why, if it cannot know the secrets of the pods: %s', async (why, spoil) => {
  const patient = await Patient.create();
  await patient.holds('secrets', { metadata: { name: 'safe', namespace: 'shop' }, data: { word: base64('sesame') } });
  await patient.runs(podOf('till', { imagePullSecrets: [{ name: 'safe' }] }));
  patient.journal = 'open sesame';
  patient.status = { apiServer: 'reachable', kubelet: 'heard', store: { writable: true }, network: 'open sesame' };
  await spoil(patient);

  const read = await bundleOf(patient, new RegExp(why));
  expect(read()).not.toContain('sesame');
  expect(read('missing.txt')).toMatch(/^kubelet.log: left out, since/m);
  expect(JSON.parse(read('config.json'))).toMatchObject({ node: 'till' });
});

it('replaces no file', async () => {
  const patient = await Patient.create();
  await patient.write('support.tar.gz', 'mine');
  await expect(bundleOf(patient)).rejects.toThrow(/exists already/);
  expect(await readFile(patient.at('support.tar.gz'), 'utf8')).toBe('mine');
});

it.each([
  'GET https://b.s3.example/blob?X-Amz-Credential=x&X-Amz-Signature=HUSH failed',
  '{"url":"https://127.0.0.1:1/blobs/a?expires=1\\u0026sig=HUSH"}',
  'dial http://user:p@HUSH@proxy:3128',
  'Authorization: Bearer abc.HUSH_def',
  'Proxy-Authorization: Basic dXNlcjpwHUSH==',
  'eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.HUSH',
  'rp1.dev.shop.0123456789ab.HUSH',
  'rockpool-local.HUSH',
  'kubeadm join abcdef.0123456789abhush',
  'run --token HUSH',
  'AWS_SECRET_ACCESS_KEY=HUSH',
  'private key: HUSH',
  '{"msg":"{\\"password\\":\\"a HUSH\\"}"}',
  '-----BEGIN EC PRIVATE KEY-----\nHUSH\n-----END EC PRIVATE KEY-----',
  'client-key-data: LS0tLS1CRUdJTiHUSH',
  'err="container &Container{Name:app,Args:[--pin HUSH],Env:[]EnvVar{EnvVar{Name:A,Value:HUSH}} start failed"',
])('knows a secret by its shape: %j', (line) => {
  expect(redactor([])(line)).not.toMatch(/hush/i);
});

it('leaves alone what support needs', () => {
  const text = '{"msg":"Pod shop/till needs Secret safe","url":"https://api.example:6443/version","port":12468,"on":1}';
  expect(redactor(['2468', '1', 'on', ''])(text)).toBe(text);
});
