import { randomBytes } from 'node:crypto';
import { access, rm } from 'node:fs/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { judgeLifetime } from '../../../edge-agent/doctor/checks/certificates.ts';
import { judgeEviction, judgeStoreSpace } from '../../../edge-agent/doctor/checks/disk.ts';
import { checkClock } from '../../../edge-agent/doctor/checks/surroundings.ts';
import { examine } from '../../../edge-agent/doctor/examine.ts';
import { sectionOf } from '../../../edge-agent/doctor/finding.ts';
import { reportOf } from '../../../edge-agent/doctor/report.ts';
import { doctorSectionSchema } from '../../../lib/protocol/notes/doctor.ts';
import { fitsInNote } from '../../../lib/protocol/notes/note.ts';
import { Patient, podOf } from './patient.ts';

// Root, as which the tests may run, is refused nothing.
vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>();
  return { ...real, access: vi.fn(real.access) };
});

const [MB, DAY] = [2 ** 20, 86_400_000];

const ILLNESSES: [string, (patient: Patient) => unknown, RegExp][] = [
  ['kubelet goes past the agent', (it) => it.startKubeletWith('/kubelet.conf'), /not pointed at the agent/],
  ['the agent is not enabled', (it) => it.disabledUnits.add('rockpool-agent.service'), /agent.service would not start/],
  ['the runtime is not enabled', (it) => it.disabledUnits.add('containerd.service'), /containerd.service would not/],
  ['the settings have a mistake', (it) => it.configure({ logLevel: 'loud' }), /configuration cannot be used/],
  ["the node's certificate is gone", (it) => rm(it.at('node.pem')), /agent would not start/],
  ["the store's key is gone", (it) => rm(it.at('state/key')), /store or its key is missing/],
  ['the key is another', (it) => it.write('state/key', randomBytes(32).toString('base64')), /pods is not in the store/],
  ['kubelet lacks room', (it) => it.setKubelet({ evictionHard: { 'nodefs.available': '9Pi' } }), /would evict/],
  [
    'the state is in memory',
    (it) => it.write('proc/self/mountinfo', `1 1 0:9 / ${it.root} rw - tmpfs x rw`),
    /in memory/,
  ],
];

it.each(ILLNESSES)('says no when %s', async (_, infect, reason) => {
  const patient = await Patient.create();
  await infect(patient);
  const { verdict, troubles } = await patient.examined();
  expect(troubles.find((trouble) => trouble.startsWith('fail'))).toMatch(reason);
  expect(verdict).toBe('no');
});

it('still looks at the pods while the agent is down', async () => {
  const patient = await Patient.create();
  patient.status = undefined;
  await patient.runs(podOf('till', { containers: [{ name: 'app', image: 'gone:1' }] }));
  expect((await patient.examined()).troubles).toEqual([
    'fail: The agent does not answer',
    'unknown: The agent does not answer',
    'fail: Pod shop/till needs image gone:1, which is not on this node',
  ]);
});

it('cannot tell while kubelet does not use the agent', async () => {
  const patient = await Patient.create();
  patient.status = { apiServer: 'reachable', kubelet: 'silent', store: { writable: true } };
  expect((await patient.examined()).verdict).toBe('unknown');
});

it('finds a kubelet that runs without systemd, and says that it has not covered the boot', async () => {
  const patient = await Patient.create();
  await rm(patient.at('run'), { recursive: true });
  expect((await patient.examined()).verdict).toBe('unknown');
  const flags = [`--config=${patient.at('kubelet.json')}`, '--kubeconfig', patient.at('state/kubelet.kubeconfig')];
  await patient.write('proc/7/cmdline', ['kubelet', ...flags].join('\0'));
  expect(reportOf(await examine(patient.evidence, 'decisive'))).toMatch(/\nYes: .* Not covered: boot/);
});

it('tells a user who is not root what it can, and passes nothing else', async () => {
  const patient = await Patient.create();
  vi.mocked(access).mockRejectedValue(Object.assign(new Error('denied'), { code: 'EACCES' }));
  onTestFinished(() => void vi.mocked(access).mockReset());
  const diagnosis = await examine(patient.evidence, 'decisive');
  expect(diagnosis.verdict).toBe('unknown');
  expect(new Set(diagnosis.findings.flatMap(({ check, outcome }) => (outcome === 'pass' ? check : [])))).toEqual(
    new Set(['boot']),
  );
  expect(reportOf(diagnosis).split('sudo rockpool doctor')).toEqual([
    expect.any(String),
    expect.stringMatching(/not checked: kubelet, store, pods/),
  ]);
});

it("compares the clock with the API server's, and not with the agent's own", async () => {
  const patient = await Patient.create();
  patient.status = { apiServer: 'reachable', kubelet: 'heard', store: { writable: true } };
  await patient.write('sys/class/rtc/rtc0', '');
  const told = async (status: number, offsetMs: number): Promise<string | undefined> => {
    const askAgent = async () => ({ status, text: '', date: new Date(Date.now() + offsetMs).toUTCString() });
    return (await checkClock({ ...patient.evidence, askAgent }))[0]?.summary;
  };
  expect(await told(200, 0)).toMatch(/is within/);
  expect(await told(200, DAY)).toMatch(/86\d+ s behind/);
  expect(await told(503, 0)).toMatch(/could not be compared/);
});

it('judges lifetimes and free space', () => {
  const lifetimes = [-1, 13, 15].map((days) => judgeLifetime('It', days * DAY, 'Renew it.', 0).outcome);
  expect(lifetimes).toEqual(['fail', 'warn', 'pass']);
  const space = (free: number) => ({ free: free * MB, size: 1000 * MB });
  expect([7, 63, 64].map((free) => judgeStoreSpace('/', space(free))[0]?.outcome)).toEqual(['fail', 'warn', undefined]);
  for (const threshold of ['10%', '100Mi', '0.1Gi', '105M']) {
    const outcomes = [99, 110, 140].map((free) => judgeEviction('/', space(free), threshold)[0]?.outcome);
    expect(outcomes, threshold).toEqual(['fail', 'warn', undefined]);
  }
  expect(judgeEviction('/', space(1), '100%')).toEqual([]);
});

it("keeps a pod's text from steering the terminal, and any verdict within a note", async () => {
  const patient = await Patient.create();
  const containers = [{ name: 'app', image: `\u001b[2J${'"\u0001é'.repeat(200)}` }];
  await patient.runs(...Array.from({ length: 30 }, (_, index) => podOf(`pod-${index}`, { containers })));
  const diagnosis = await examine(patient.evidence, 'decisive');
  expect(reportOf(diagnosis)).not.toContain('\u001b');
  const section = doctorSectionSchema.parse(sectionOf(diagnosis));
  expect(section).toMatchObject({ verdict: 'no', more: 26 });
  expect(fitsInNote(section)).toBe(true);
});
