// A pool in this process. Each box has a temporary root, the real launcher and the real LAN layer. In place of an agent
// it runs only the upgrades, as the version that the launcher chose, which is as healthy as the story says.
import { execFile } from 'node:child_process';
import { EventEmitter } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { launcherScript } from '../../../edge-agent/install/launcher.ts';
import { layoutUnder } from '../../../edge-agent/install/layout.ts';
import { Peers } from '../../../edge-agent/peers/peers.ts';
import type { Role } from '../../../edge-agent/pool/election.ts';
import { digestOfFolder } from '../../../edge-agent/upgrade/copy.ts';
import type { Vitals } from '../../../edge-agent/upgrade/health.ts';
import type { UpgradeLink } from '../../../edge-agent/upgrade/link.ts';
import { Upgrades } from '../../../edge-agent/upgrade/upgrades.ts';
import { dialDirectly } from '../../../lib/net/dial.ts';
import { type Credential, createAuthority, publicKeyOf } from '../../../lib/pki/certificates.ts';
import type { UpgradeNote } from '../../../lib/protocol/notes/upgrade.ts';
import { DEFAULT_POOL_SETTINGS, type Roster } from '../../../lib/protocol/roster.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { monotonicNow, Notifier, runAll, Scope, sleep } from '../../../lib/runtime/tasks.ts';
import { PortClaim } from '../../../local/cluster/ports.ts';
import { POOL, programOf, TestCloud } from './cloud.ts';

export const JOINED = '1.0.0';
const TIMING = { ...timingFor(8), ping: 100, peerSilence: 600, reply: 100, report: 200, lease: 1200 };
const TIMES = { steadyMs: 200, regainMs: 1000, longestMs: 8000 };
const log = createLogger('silent');

export type Defect = 'crashes' | 'is deaf to kubelet' | 'loses the cloud';

export class Box {
  readonly layout = layoutUnder(fs.mkdtempSync(join(tmpdir(), 'rockpool-box-')));
  /** Every version that the launcher has started. */
  readonly starts: string[] = [];
  hasUplink = true;
  keys: string[];
  note: UpgradeNote | undefined;
  /** Called with each version just after the launcher has chosen it. */
  onStart: (version: string) => unknown = () => {};
  #joined = '';
  #peers: Peers | undefined;
  #power: { readonly scope: Scope; readonly life: Promise<void> } | undefined;

  constructor(
    readonly name: string,
    readonly port: number,
    readonly credential: Credential,
    private readonly site: Site,
  ) {
    this.keys = [site.cloud.key.publicKey];
  }

  get peersInSight(): number {
    return this.#peers?.live.length ?? 0;
  }

  /** Leaves what `join` does. */
  async install(): Promise<void> {
    const { programs, releases, launcher } = this.layout;
    for (const folder of [join(programs, 'new'), releases, dirname(launcher)])
      fs.mkdirSync(folder, { recursive: true });
    for (const [name, text] of Object.entries(programOf(JOINED))) fs.writeFileSync(join(programs, 'new', name), text);
    this.#joined = join(programs, `agent-${await digestOfFolder(join(programs, 'new'))}`);
    fs.renameSync(join(programs, 'new'), this.#joined);
    fs.writeFileSync(launcher, launcherScript({ node: '/bin/echo', folder: this.#joined }, this.layout));
  }

  powerOn(): void {
    const scope = new Scope();
    this.#power = { scope, life: this.#supervise(scope.signal) };
  }

  async powerOff(): Promise<void> {
    this.#power?.scope.abort();
    await this.#power?.life;
  }

  async #supervise(power: AbortSignal): Promise<void> {
    const launch = async (env: object, ...args: string[]): Promise<string> =>
      (await promisify(execFile)('/bin/sh', [this.layout.launcher, ...args], { env: { ...process.env, ...env } }))
        .stdout;
    while (!power.aborted) {
      const own = dirname((await launch({})).split(' ')[0] ?? '');
      const version: string = JSON.parse(fs.readFileSync(join(own, 'package.json'), 'utf8')).version;
      this.starts.push(version);
      this.onStart(version);
      const crashes = this.site.defects[version] === 'crashes';
      if (!crashes) await this.#runAgent(version, own, power);
      if (!power.aborted)
        await launch({ SERVICE_RESULT: crashes ? 'exit-code' : 'success', EXIT_STATUS: '1' }, 'stopped');
    }
  }

  async #runAgent(version: string, own: string, power: AbortSignal): Promise<void> {
    const { site, name: node, layout } = this;
    using life = new Scope(power);
    const hasCloud = (): boolean => this.hasUplink && site.defects[version] !== 'loses the cloud';
    // As in the agent, a follower does not notice that its connection has died.
    const hadCloud = hasCloud();
    const seemsConnected = (): boolean => hadCloud || hasCloud();
    const status = (): Vitals => ({
      kubelet: site.defects[version] === 'is deaf to kubelet' ? 'silent' : 'heard',
      apiServer: this.hasUplink ? 'reachable' : 'unreachable',
      store: { writable: true, damaged: false, cacheBytes: 0 },
      replica: { seq: 1, fresh: true, ageMs: 0 },
      network: undefined,
      pool: { cloud: seemsConnected(), peers: [] },
    });
    const config = { stateDir: layout.state, upgrade: { keys: this.keys, trialSeconds: 2 } };
    const launch = { ...layout, own, joined: this.#joined, configFile: layout.config, restart: () => life.abort() };
    const notes = { set: () => site.observe(this, upgrades.note) };
    const parts = { config, notes, status, timing: () => TIMING, log };
    const upgrades: Upgrades = new Upgrades(parts, { version, launch, times: TIMES });
    const { link, keepUp } = this.#takePlace(hasCloud, seemsConnected);
    await runAll([upgrades.trial, { run: (until) => upgrades.run(link, until) }, link.peers, keepUp], life.signal);
    this.note = undefined;
    if (site.leader === node) site.leader = undefined;
  }

  /** Stands in for the session with the cloud, and for the election. */
  #takePlace(hasCloud: () => boolean, seemsConnected: () => boolean) {
    const { site, name: node, credential } = this;
    const { cloud, roster } = site;
    const names = { fleet: 'test', cluster: 'test', pool: POOL, node, device: node, clusterKey: '', roster: '' };
    const enrolment = { ...names, certificate: credential.cert, broker: { host: '', port: 0 } };
    const identity = {
      enrolment,
      key: credential.key,
      clusterKey: cloud.clusterKeys.publicKey,
      changed: new Notifier(),
    };
    const membership = { roster, sealed: Buffer.alloc(0), offer: () => {}, changed: new Notifier() };
    const seeds = site.boxes.map(({ port }) => ({ host: '127.0.0.1', port }));
    const lan = { host: '127.0.0.1', port: this.port, broadcast: false, seeds };
    const peers = new Peers({ lan, device: node, identity, membership, timing: () => TIMING, log });
    this.#peers = peers;
    const standing: { role: Role } = { role: 'follower' };
    const reporter = Object.assign(new EventEmitter(), standing);
    const session = {
      connected: false,
      ask: async (_: string, message: object) => (hasCloud() ? cloud.answer(message) : undefined),
    };
    const outside = { cloud: { dial: dialDirectly }, timing: () => TIMING, log };
    const link: UpgradeLink = { identity, membership, peers, reporter, session, ...outside };
    const run = async (signal: AbortSignal): Promise<void> => {
      for (; !signal.aborted; await sleep(TIMING.ping, signal)) {
        if (hasCloud()) site.leader ??= node;
        else if (site.leader === node) site.leader = undefined;
        reporter.role = site.leader === node ? 'leader' : 'follower';
        session.connected = seemsConnected();
        peers.present({ roster: 1, leads: site.leader === node ? 1 : undefined, cloud: hasCloud(), kubelet: true });
        const pulse = { pool: POOL, tick: cloud.tick, epoch: 1, agents: cloud.stamp };
        if (site.leader) reporter.emit('pulse', pulse, monotonicNow());
      }
    };
    return { link, keepUp: { run } };
  }
}

export class Site implements AsyncDisposable {
  readonly boxes: Box[] = [];
  readonly defects: Record<string, Defect> = {};
  /** The boxes, in the order in which they began trials. */
  readonly turns: string[] = [];
  mostAtOnce = 0;
  leader: string | undefined;
  readonly #inTrial = new Set<string>();
  readonly #ports = new PortClaim('a test');

  private constructor(readonly cloud: TestCloud) {}

  /** Its boxes are off. The first will lead. */
  static async create(names: readonly string[], cloud?: TestCloud): Promise<Site> {
    const site = new Site(cloud ?? (await TestCloud.start()));
    for (const name of names)
      site.boxes.push(new Box(name, await site.#ports.take(), await createAuthority(name), site));
    await Promise.all(site.boxes.map((box) => box.install()));
    site.leader = names[0];
    return site;
  }

  get roster(): Roster {
    const members = this.boxes.map(({ name, credential }) => ({
      node: name,
      device: name,
      key: publicKeyOf(credential.key),
    }));
    return { pool: POOL, version: 1, graceSeconds: 8, settings: DEFAULT_POOL_SETTINGS, members };
  }

  box(name: string): Box {
    const box = this.boxes.find((each) => each.name === name);
    if (!box) throw new Error(`there is no box "${name}"`);
    return box;
  }

  powerOn(): void {
    for (const box of this.boxes) box.powerOn();
  }

  observe(box: Box, note: UpgradeNote): void {
    if (note.phase === 'trial' && box.note?.phase === 'waiting') {
      this.turns.push(box.name);
      this.#inTrial.add(box.name);
    }
    if (note.phase !== 'trial' && box.note?.phase === 'trial') this.#inTrial.delete(box.name);
    box.note = note;
    this.mostAtOnce = Math.max(this.mostAtOnce, this.#inTrial.size);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.boxes.map((box) => box.powerOff()));
    for (const { layout } of this.boxes) fs.rmSync(layout.root, { recursive: true, force: true });
    this.cloud[Symbol.dispose]();
    await this.#ports[Symbol.asyncDispose]();
  }
}
