// The route agent, which keeps this node's part of the network as its map says. Stopping it changes nothing in the
// kernel, and packets go on flowing.
import { isDeepStrictEqual } from 'node:util';
import type { NetworkMap } from '../../lib/protocol/network/map.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, monotonicNow, Notifier, runTogether, sleep } from '../../lib/runtime/tasks.ts';
import { TICK_MS } from './gateway/role.ts';
import { GatewayWatch } from './gateway/watch.ts';
import { failuresOf, Keeper } from './keeper.ts';
import { runningLinks } from './kernel/host.ts';
import { MAKE_TUNNEL } from './kernel/wireguard.ts';
import {
  endpointsOfCallers,
  type LanPeer,
  type Learned,
  recallLearned,
  withLivePeers,
  writeLearned,
} from './learned.ts';
import type { Fabric } from './state.ts';
import type { NetworkStatus } from './status.ts';

const REPAIR_MS = 10_000;
const FIRST_RETRY_MS = 500;
const SAVE_MS = 250;
/** Links are looked at every second, which starts no program. */
const TICKS_A_GLANCE = 5;

export interface RouteAgentOptions {
  readonly node: string;
  readonly stateDir: string;
  readonly log: Logger;
  /** Without one the kernel is left alone. One that lacks this node removes everything. A new map is a new object. */
  readonly map: () => NetworkMap | undefined;
  /** The pool's other nodes, as the LAN layer sees them now. */
  readonly peers: () => readonly LanPeer[];
  /** Each tells that the map or the peers may have changed. */
  readonly changed: readonly Notifier[];
  /** Detects the CNI, for each new map, and again until it succeeds. Until it first does, nothing is applied. */
  readonly fabric: (map: NetworkMap, signal: AbortSignal) => Promise<Fabric>;
  /** Between searches for outside changes. @default 10 s */
  readonly repairMs?: number;
}

interface Detection {
  readonly map: NetworkMap;
  readonly fabric: Fabric;
  readonly refusals: readonly string[];
}

export class RouteAgent {
  /** When `status` changes. */
  readonly changed = new Notifier();
  #status: NetworkStatus;
  readonly #keeper: Keeper;
  readonly #wake = new Notifier();
  #isStale = true;
  #repairAt = 0;
  #detected: Detection | undefined;
  #learned: Learned = { lan: {}, endpoints: {} };
  #watch: GatewayWatch | undefined;
  #links = runningLinks();

  constructor(private readonly options: RouteAgentOptions) {
    this.#keeper = new Keeper(options.node, options.stateDir, options.log);
    this.#status = this.#keeper.status;
  }

  get status(): NetworkStatus {
    return this.#status;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (const source of this.options.changed) source.subscribe(() => this.#replan(), signal);
    try {
      const tasks = [this.#keep, this.#watchGateways, this.#save].map((task) => task.bind(this));
      await runTogether(tasks, signal);
    } finally {
      this.#endWatch();
    }
  }

  #endWatch(): void {
    this.#watch?.[Symbol.dispose]();
    this.#watch = undefined;
  }

  #replan(): void {
    this.#isStale = true;
    this.#wake.notify();
  }

  async #keep(signal: AbortSignal): Promise<void> {
    const { repairMs = REPAIR_MS } = this.options;
    const retries = new Backoff(FIRST_RETRY_MS, repairMs);
    while (!signal.aborted) {
      const map = this.options.map();
      const repair = monotonicNow() >= this.#repairAt;
      this.#isStale = false;
      if (repair) this.#repairAt = monotonicNow() + repairMs * (0.9 + Math.random() / 5);
      if (!map || (await this.#attempt(map, repair, signal))) retries.reset();
      else this.#repairAt = Math.min(this.#repairAt, monotonicNow() + retries.next());
      await this.#wake.until(() => this.#isStale, signal, this.#repairAt - monotonicNow());
    }
  }

  /** Says whether everything was applied. */
  async #attempt(map: NetworkMap, repair: boolean, signal: AbortSignal): Promise<boolean> {
    try {
      const { fabric, refusals } = await this.#detect(map, repair, signal);
      const failures = await this.#pass(map, fabric, repair, signal);
      const { status } = this.#keeper;
      this.#report({ ...status, problems: [...refusals, ...status.problems] });
      return refusals.length + failures.length === 0;
    } catch (error) {
      if (!signal.aborted) this.#report({ ...this.#keeper.status, problems: [messageOf(error)] });
      return false;
    }
  }

  /** A network that works is kept up, failover included, even if its CNI can no longer be told. */
  async #detect(map: NetworkMap, repair: boolean, signal: AbortSignal): Promise<Detection> {
    const last = this.#detected;
    if (last?.map === map && !(repair && last.refusals.length > 0)) return last;
    try {
      this.#detected = { map, fabric: await this.options.fabric(map, signal), refusals: [] };
    } catch (error) {
      if (!last) throw error;
      this.#detected = { map, fabric: last.fabric, refusals: [messageOf(error)] };
    }
    return this.#detected;
  }

  async #pass(map: NetworkMap, fabric: Fabric, repair: boolean, signal: AbortSignal): Promise<string[]> {
    const { node, stateDir, peers } = this.options;
    if (!this.#watch) {
      this.#learned = await recallLearned(stateDir, node, map);
      this.#watch = new GatewayWatch(node, this.#learned, () => this.#replan());
    }
    const { gateway, claims } = this.#watch;
    const lan = withLivePeers(this.#learned.lan, peers(), map);
    const known = { lan, gateway, endpoints: this.#learned.endpoints, remoteGateways: claims.activeAmong(map.remotes) };
    const outcomes = await this.#keeper.pass(map, known, fabric, repair, signal);

    // Peers behind NAT still hold sessions that a new tunnel knows nothing of, and would take 15 s to notice.
    if (outcomes.some(({ changes }) => changes.includes(MAKE_TUNNEL))) claims.repeat();
    const { tunnel } = this.#keeper;
    const endpoints = tunnel ? endpointsOfCallers(tunnel) : known.endpoints;
    this.#learned = { lan, gateway, endpoints, claims: claims.saved };
    if (!this.#keeper.desired.situation) this.#endWatch();
    return failuresOf(outcomes);
  }

  #report(status: NetworkStatus): void {
    const [last, { log }] = [this.#status, this.options];
    if (JSON.stringify(status) === JSON.stringify(last)) return;
    const { role, gateway, problems } = status;
    if (role !== last.role || gateway !== last.gateway) log.info({ role, gateway }, "the pool's gateway changed");
    for (const reason of problems) if (!last.problems.includes(reason)) log.warn({ reason }, 'network problem');
    this.#status = status;
    this.changed.notify();
  }

  async #watchGateways(signal: AbortSignal): Promise<void> {
    for (let tick = 0; !signal.aborted; tick++) {
      // Until a map is applied, a probe would leave by the default route.
      const { situation } = this.#keeper.desired;
      if (situation && this.#watch) {
        // When the gateway falls silent, the fault may be here.
        if (tick % TICKS_A_GLANCE === 0 || this.#watch.isInDoubt) this.#glance();
        const live = this.options.peers().map(({ node }) => node);
        const isPlugged = this.#links.has(situation.host.lanLink);
        this.#watch.tick(situation, live, isPlugged ? this.#keeper.health : 'broken');
      }
      await sleep(TICK_MS, signal);
    }
  }

  /** Repairs at once when a link has gone, as with wireguard-go's death, or DHCP has changed an address. */
  #glance(): void {
    const last = this.#links;
    this.#links = runningLinks();
    if (isDeepStrictEqual(last, this.#links)) return;
    this.#repairAt = 0;
    this.#replan();
  }

  /** Apart from the passes, so that a slow or full disk never delays a failover. */
  async #save(signal: AbortSignal): Promise<void> {
    let saved = this.#learned;
    do {
      await sleep(SAVE_MS, signal);
      const learned = this.#learned;
      if (learned === saved) continue;
      const isNews = JSON.stringify(learned) !== JSON.stringify(saved);
      saved = learned;
      if (!isNews) continue;
      await writeLearned(this.options.stateDir, learned).catch((error: unknown) =>
        this.options.log.warn({ reason: messageOf(error) }, 'could not save what was learned of the network'),
      );
    } while (!signal.aborted);
  }
}
