// A healthy node in a temporary folder, for a test to make ill. Its store and files are real. Its systemd, its
// runtime and its running agent are stand-ins; the lab has real ones.
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http2';
import { dirname, join } from 'node:path';
import { PbfWriter } from 'pbf';
import { onTestFinished } from 'vitest';
import { holdingId, type Question } from '../../../edge-agent/cache/holding.ts';
import { Holdings } from '../../../edge-agent/cache/holdings.ts';
import { type Evidence, gather, type Status } from '../../../edge-agent/doctor/evidence.ts';
import { examine } from '../../../edge-agent/doctor/examine.ts';
import type { Diagnosis } from '../../../edge-agent/doctor/finding.ts';
import { valueAt } from '../../../edge-agent/host/cri.ts';
import { type Command, thisHost } from '../../../edge-agent/install/host.ts';
import { layoutUnder } from '../../../edge-agent/install/layout.ts';
import { objectKey } from '../../../lib/kube/object.ts';
import { createAuthority } from '../../../lib/pki/certificates.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { openStore } from '../cache/test-store.ts';

export const NODE = 'till';
const GROUPS: Record<string, string> = { csinodes: 'storage.k8s.io', endpointslices: 'discovery.k8s.io' };
const credential = createAuthority(`system:node:${NODE}`);
const machine = thisHost();

export interface Named {
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly [more: string]: unknown };
  readonly [more: string]: unknown;
}

export function podOf(name: string, spec: object = {}, metadata: object = {}): Named {
  return {
    metadata: { name, namespace: 'shop', uid: `uid-${name}`, ...metadata },
    spec: { nodeName: NODE, dnsPolicy: 'Default', containers: [{ name: 'app', image: 'app:1' }], ...spec },
  };
}

function field(number: number, ...parts: (Uint8Array | string)[]): Uint8Array {
  const writer = new PbfWriter();
  writer.writeBytesField(number, Buffer.concat(parts.map((part) => Buffer.from(part))));
  return writer.finish();
}

export class Patient {
  readonly images = new Set(['app:1', 'pause:3']);
  /** How the runtime makes its sandbox image known. */
  sandbox: 'named' | 'pinned' | 'secret' = 'named';
  runtimeFails = false;
  readonly disabledUnits = new Set<string>();
  journal = '';
  /** Undefined while the agent is down. */
  status: Status | undefined = { apiServer: 'unreachable', kubelet: 'heard', store: { writable: true } };

  private constructor(readonly root: string) {}

  static async create(): Promise<Patient> {
    const patient = new Patient(await scratchFolder());
    const { cert, key } = await credential;
    await patient.write('node.pem', `${cert}\n${key}`);
    await patient.write('ca.crt', cert);
    await patient.write('run/systemd/system/mark', '');
    await patient.write('var/lib/kubelet/mark', '');
    await patient.write('proc/self/mountinfo', '');
    await patient.configure();
    await patient.setKubelet({ evictionHard: {} });
    await patient.startKubeletWith(patient.at('state/kubelet.kubeconfig'));
    await mkdir(patient.at('state'));
    await patient.read('services', []);
    await patient.runs();
    for (const plural of ['nodes', 'csinodes']) await patient.holds(plural, { metadata: { name: NODE } });
    await patient.#serveRuntime();
    return patient;
  }

  at(path: string): string {
    return join(this.root, path);
  }

  async write(path: string, text: string): Promise<void> {
    await mkdir(dirname(this.at(path)), { recursive: true });
    await writeFile(this.at(path), text);
  }

  configure(settings: object = {}): Promise<void> {
    const url = 'https://127.0.0.1:1';
    const apiServer = { url, caFile: 'ca.crt', certFile: 'node.pem', keyFile: 'node.pem' };
    const listen = { port: 1, podAddress: '127.0.0.2', extraAddresses: ['169.254.20.10'] };
    const usual = { node: NODE, stateDir: 'state', apiServer, listen, store: { keyFile: 'state/key' } };
    return this.write(
      'agent.json',
      JSON.stringify({ ...usual, cloud: { url, joinToken: 'join-me-please' }, ...settings }),
    );
  }

  setKubelet(settings: object): Promise<void> {
    const usual = { containerRuntimeEndpoint: `unix://${this.at('containerd.sock')}`, clusterDNS: ['169.254.20.10'] };
    return this.write('kubelet.json', JSON.stringify({ ...usual, ...settings }));
  }

  startKubeletWith(kubeconfig: string): Promise<void> {
    const command = ['/usr/bin/kubelet', '--config', this.at('kubelet.json'), `--kubeconfig=${kubeconfig}`];
    return this.write('kubelet.service', `[Service]\nExecStart=${command.join(' ')}\n`);
  }

  /** Records a list, as if a caller had read it through the agent. */
  async read(plural: string, objects: readonly Named[], scope: Partial<Question> = {}, owner = 'kubelet') {
    const resource = { group: GROUPS[plural] ?? '', version: 'v1', plural };
    const question = { verb: 'list', resource, ...scope } as const;
    const rows = objects.map(
      (object) =>
        [objectKey(object.metadata.namespace, object.metadata.name), Buffer.from(JSON.stringify(object))] as const,
    );
    await using store = await openStore(this.at('state'));
    const holdings = await Holdings.load(store, 2 ** 24, () => 0);
    await holdings.keep(holdingId(owner, question, 'object'), { owner, question, form: 'object' }, new Map(rows));
  }

  runs(...pods: Named[]): Promise<void> {
    return this.read('pods', pods, { fieldSelector: `spec.nodeName=${NODE}` });
  }

  holds(plural: string, object: Named): Promise<void> {
    const { namespace, name } = object.metadata;
    return this.read(plural, [object], { namespace, fieldSelector: `metadata.name=${name}` });
  }

  knowsAbsent(plural: string, name: string): Promise<void> {
    return this.read(plural, [], { namespace: 'shop', fieldSelector: `metadata.name=${name}` });
  }

  get evidence(): Evidence {
    const host = { ...machine, layout: layoutUnder(this.root), run: (command: Command) => this.#run(command) };
    const evidence = gather(host, this.at('agent.json'));
    return { ...evidence, status: async () => this.status ?? evidence.status() };
  }

  /** The verdict, and each finding that stands in its way or is a warning. */
  async examined(): Promise<{ verdict: Diagnosis['verdict']; troubles: string[] }> {
    const { verdict, findings } = await examine(this.evidence, 'decisive');
    return {
      verdict,
      troubles: findings.flatMap(({ outcome, summary, fix }) => (fix ? `${outcome}: ${summary}` : [])),
    };
  }

  async #run([program, ...args]: Command): Promise<string> {
    if (program === 'journalctl') return this.journal;
    if (program !== 'systemctl') throw new Error(`${program} is not installed`);
    const state = this.disabledUnits.has(args.at(-1) ?? '') ? 'disabled' : 'enabled';
    return `LoadState=loaded\nUnitFileState=${state}\nFragmentPath=${this.at('kubelet.service')}\n`;
  }

  #answer(method: string | undefined, request: Buffer): Uint8Array {
    const isNamed = this.sandbox === 'named';
    const answers: Record<string, Uint8Array | false> = {
      ImageStatus: this.images.has(valueAt(request, 1, 1)?.toString() ?? '') && field(1, field(1, 'id')),
      Status: field(2, field(1, 'config'), field(2, JSON.stringify(isNamed ? { sandboxImage: 'pause:3' } : {}))),
      ListImages: field(1, field(2, 'pause:3'), Uint8Array.of(8 << 3, Number(this.sandbox === 'pinned'))),
      ImageFsInfo: field(1, field(2, field(1, this.root))),
    };
    return answers[method ?? ''] || Buffer.alloc(0);
  }

  async #serveRuntime(): Promise<void> {
    const server = createServer(async (request, response) => {
      const asked = Buffer.concat(await request.toArray()).subarray(5);
      const answer = this.#answer(request.url.split('/').at(-1), asked);
      response.addTrailers({ 'grpc-status': this.runtimeFails ? '14' : '0' });
      response.end(Buffer.concat([Uint8Array.of(0, 0, 0, 0, answer.length), answer]));
    });
    await once(server.listen(this.at('containerd.sock')), 'listening');
    onTestFinished(() => void server.close());
  }
}
