// The files that a node keeps beside its store.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pino } from 'pino';
import { stringify } from 'yaml';
import { configSchema, readConfig } from '../../../edge-agent/host/config.ts';
import { DeviceFiles, findIdentity } from '../../../edge-agent/host/identity.ts';
import { readLocalTrust } from '../../../edge-agent/host/local-trust.ts';
import { BYPASSERS_FILE, readBypassers } from '../../../edge-agent/host/pod-door.ts';
import { podTrustSchema, readPodTrust, writePodTrust } from '../../../edge-agent/host/pod-trust.ts';
import { type Entry, Journal } from '../../../edge-agent/install/journal.ts';
import { type Choice, readChoice, writeChoice } from '../../../edge-agent/upgrade/choice.ts';
import { Ledger as Upgrades } from '../../../edge-agent/upgrade/ledger.ts';
import { Ledger as StaticPods } from '../../../edge-agent/workloads/ledger.ts';
import { createAuthority } from '../../../lib/pki/certificates.ts';
import { enrolmentSchema } from '../../../lib/protocol/enrolment.ts';
import { stampedText } from '../../../lib/runtime/file-format.ts';
import { examplesOf } from '../examples.ts';
import { type Format, format, NEWER, packFolder, restampedIn, unpackFolder } from '../format.ts';
import { PUBLIC_KEY } from '../keys.ts';

const log = pino({ level: 'silent' });
const device = await createAuthority('a throw-away device');

const CONFIG = {
  node: 'node',
  stateDir: '/var/lib/rockpool',
  apiServer: { url: 'https://api.example.com', caFile: '/ca.crt', certFile: '/node.crt', keyFile: '/node.key' },
  cloud: { url: 'https://cloud.example.com', caFile: '/cloud.crt', joinToken: 'token', mqttPort: 443 },
  proxy: 'http://proxy.example.com:3128',
  listen: { host: '127.0.0.1', port: 10_270, podAddress: '169.254.2.1', clusterDomain: 'cluster.local' },
  store: { keyFile: '/store.key', cacheMegabytes: 64 },
  lan: { host: '0.0.0.0', port: 10_271, broadcast: false, seeds: [{ host: '192.0.2.2', port: 10_271 }] },
  supervision: { watchdogSeconds: 21, fallBackSeconds: 22, returnSeconds: 63 },
  upgrade: { keys: [PUBLIC_KEY], trialSeconds: 64 },
  staticPods: { folder: '/etc/kubernetes/manifests', runtime: '/run/containerd/containerd.sock' },
  logLevel: 'warn',
};

const JOURNAL: Entry[] = [
  { kind: 'file', name: '/a', before: { type: 'absent' } },
  { kind: 'file', name: '/b', before: { type: 'link', target: '/a' } },
  { kind: 'file', name: '/c', before: { type: 'file', base64: 'YQ==', mode: 0o644 } },
  { kind: 'folder', name: '/d', held: ['a'] },
  { kind: 'parent', name: '/e' },
  { kind: 'address', name: '169.254.2.1' },
  { kind: 'service', name: 'kubelet', wasStarted: true },
  { kind: 'certificate', name: 'node', certFile: '/node.crt', keyFile: '/node.key' },
  { kind: 'kubeadm', name: 'kubeadm', flags: ['--force'], wasStarted: false },
  { kind: 'enrolment', name: 'node', stateDir: '/f', cluster: 'cluster', cloud: { url: 'u', ca: 'c', proxy: 'p' } },
];

const pod = { revision: 'r1', file: 'till.yaml', text: '{}' };
const failed = { version: '0.1.1', attempt: 1 };

export const agentFiles: Format[] = [
  format({
    name: "agent's configuration",
    examples: [CONFIG],
    write: (config) => packFolder((dir) => writeFile(join(dir, 'agent.yaml'), stringify(config))),
    read: async (bytes) => readConfig(join(await unpackFolder(bytes), 'agent.yaml')),
    closed: 'people write it, so an unknown key is taken for a slip',
  }),
  format({
    name: 'enrolment and device key',
    examples: examplesOf(enrolmentSchema.omit({ certificate: true })).map((some) => ({
      ...some,
      clusterKey: PUBLIC_KEY,
    })),
    write: (enrolment) =>
      packFolder(async (dir) => {
        await new DeviceFiles(dir).promote(device.key);
        await new DeviceFiles(dir).store({ ...enrolment, certificate: device.cert });
      }),
    read: async (bytes) => (await findIdentity(await unpackFolder(bytes)))?.enrolment,
    next: { from: restampedIn('enrolment.json'), refusal: NEWER },
    closed: 'its writer drops the fields that it does not know',
  }),
  format({
    name: 'local trust',
    examples: [{ authority: { cert: 'a', key: 'b' }, kubeletToken: 'c', serving: { cert: 'd', key: 'e', host: 'f' } }],
    write: (trust) => packFolder((dir) => writeFile(join(dir, 'local-trust.json'), stampedText(trust))),
    read: async (bytes) => readLocalTrust({ ...configSchema('/').parse(CONFIG), stateDir: await unpackFolder(bytes) }),
    next: { from: restampedIn('local-trust.json'), refusal: NEWER },
  }),
  format({
    name: 'trust for pods',
    examples: examplesOf(podTrustSchema),
    write: (trust) => packFolder((dir) => writePodTrust(dir, trust)),
    read: async (bytes) => readPodTrust(await unpackFolder(bytes)),
    next: { from: restampedIn('pod-trust.json'), refusal: NEWER },
  }),
  format<Choice>({
    name: "launcher's choice",
    examples: [{ stage: 'failed', program: 'agent-0123456789ab', fallback: 'joined', detail: 'it exited with 1' }],
    write: (choice) => packFolder((dir) => writeChoice(dir, choice)),
    read: async (bytes) => readChoice(await unpackFolder(bytes)),
    closed: 'a shell script that no release replaces reads it',
  }),
  format({
    name: 'list of bypassers',
    examples: [['2'.repeat(64), '4'.repeat(64)]],
    write: (ids) => packFolder((dir) => writeFile(join(dir, BYPASSERS_FILE), `${ids.join('\n')}\n`)),
    read: async (bytes) => readBypassers(await unpackFolder(bytes)),
    closed: 'a shell script that no release replaces writes it',
  }),
  format({
    name: "join's journal",
    examples: [JOURNAL],
    write: (entries) =>
      packFolder(async (dir) => {
        const journal = await Journal.open(join(dir, 'journal.json'));
        for (const entry of entries) await journal.record(entry);
        await journal.commit({ url: 'u', ca: 'c', proxy: 'p' });
      }),
    read: async (bytes) => (await Journal.open(join(await unpackFolder(bytes), 'journal.json'))).done,
    next: { from: restampedIn('journal.json', 'version'), refusal: /is from a later Rockpool\. Use that version/ },
  }),
  format({
    name: 'record of upgrades',
    examples: [{ trial: { version: '0.1.2', attempt: 2, count: 3, had: ['cloud'], earlier: '0.1.0' }, reason: 'died' }],
    write: ({ trial, reason }) =>
      packFolder(async (dir) => {
        const ledger = await Upgrades.open(dir, log);
        await ledger.recordFailure(failed, reason);
        await ledger.recordTrial(trial);
      }),
    async read(bytes) {
      const ledger = await Upgrades.open(await unpackFolder(bytes), log);
      return { trial: ledger.trial, reason: ledger.failureOf(failed) };
    },
    next: { from: restampedIn('upgrades.json'), takenFor: {} },
  }),
  format({
    name: 'record of static pods',
    examples: [
      {
        good: pod,
        next: { ...pod, generation: 2, needsApproval: true, changes: ['a'], minReadySeconds: 3, deadlineSeconds: 4 },
        trial: { before: 'uid', starts: 1, failure: 'died' },
        failed: [{ revision: 'r0', reason: 'died' }],
      },
    ],
    write: (entry) => packFolder(async (dir) => (await StaticPods.open(dir)).update('till', entry)),
    read: async (bytes) => (await StaticPods.open(await unpackFolder(bytes))).entry('till'),
    next: { from: restampedIn('workloads/static-pods.json'), takenFor: { failed: [] } },
  }),
  format({
    name: 'approval of a static pod',
    examples: [{ r1: true, r2: false }],
    write: () => packFolder(async (dir) => (await StaticPods.open(dir)).approve('till', 'r1')),
    async read(bytes) {
      const ledger = await StaticPods.open(await unpackFolder(bytes));
      return { r1: await ledger.isApproved('till', 'r1'), r2: await ledger.isApproved('till', 'r2') };
    },
    closed: 'it holds the revision and nothing else',
  }),
];
