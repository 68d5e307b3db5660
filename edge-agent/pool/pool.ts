// This node as a member of its pool: joins the LAN layer, the cloud session, the election and the feed.
import type { KubeClient } from '../../lib/kube/client.ts';
import { download } from '../../lib/link/download.ts';
import { CloudSession } from '../../lib/link/session.ts';
import type { Dial } from '../../lib/net/dial.ts';
import type { OriginOptions } from '../../lib/net/http.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { runAll } from '../../lib/runtime/tasks.ts';
import type { Freshness } from '../cache/freshness.ts';
import type { Replica } from '../cache/replica.ts';
import { Rotation } from '../device/rotation.ts';
import { keepVouching } from '../device/vouch.ts';
import type { AgentConfig } from '../host/config.ts';
import type { Identity } from '../host/identity.ts';
import type { UplinkMeter } from '../metrics/uplink-meter.ts';
import { Peers } from '../peers/peers.ts';
import type { KubeletLease } from '../proxy/writes/kubelet-lease.ts';
import type { Site } from '../site/site.ts';
import type { Role } from './election.ts';
import { FeedSync } from './feed-sync.ts';
import type { Vitals } from './heartbeat.ts';
import type { MemberLink, PoolTask } from './link.ts';
import type { Membership } from './membership.ts';
import { NoteExchange } from './notes/exchange.ts';
import type { Notes } from './notes/notes.ts';
import { type ReportCounts, Reporter } from './reporter.ts';

export interface PoolParts {
  readonly config: Pick<AgentConfig, 'lan' | 'cloud'>;
  /** Speaks to the API server with the node's own credential. */
  readonly asNode: KubeClient;
  readonly identity: Identity;
  readonly membership: Membership;
  readonly replica: Replica;
  readonly freshness: Freshness;
  readonly site: Site;
  readonly notes: Notes;
  readonly meter: UplinkMeter;
  readonly tasks: readonly PoolTask[];
  readonly cloud: OriginOptions & { readonly dial: Dial };
  readonly vitals: () => Vitals;
  readonly lease: Pick<KubeletLease, 'noteCarried'>;
  readonly timing: () => Timing;
  readonly log: Logger;
}

export interface PoolStatus {
  readonly name: string;
  readonly role: Role;
  readonly leader: string | undefined;
  readonly epoch: number;
  readonly cloud: boolean;
  readonly peers: string[];
  readonly snapshots: FeedSync['snapshots'];
}

export class Pool {
  readonly #session: CloudSession;
  readonly #peers: Peers;
  readonly #reporter: Reporter;
  readonly #feed: FeedSync;
  readonly #rotation: Rotation;

  constructor(private readonly parts: PoolParts) {
    const { config, identity, membership, replica, freshness, cloud, vitals, timing, log } = parts;
    const { enrolment, clusterKey } = identity;
    const session = new CloudSession({ identity, dial: cloud.dial, port: config.cloud.mqttPort, timing, log });
    const peers = new Peers({ lan: config.lan, device: enrolment.device, identity, membership, timing, log });
    this.#rotation = new Rotation({ identity, membership, cloudUrl: new URL(config.cloud.url), cloud, log });
    this.#session = session;
    this.#peers = peers;
    this.#reporter = new Reporter({ identity, membership, session, peers, replica, vitals, timing, log });
    this.#feed = new FeedSync({
      replica,
      clusterKey,
      session,
      peers,
      role: () => this.#reporter.role,
      download: (link, signal) => download(link, cloud, signal),
      timing,
      log,
    });

    this.#reporter.on('pulse', (pulse, issuedAt) => {
      if (pulse.head) this.#feed.compareWith(pulse.head);
      freshness.confirm(pulse, issuedAt);
      if (pulse.renewed?.includes(enrolment.node)) parts.lease.noteCarried(issuedAt);
      this.#rotation.hear(pulse.tick);
    });
    session.on('message', ({ type, body }) => type === 'roster' && membership.offer(body));
    peers.on('message', ({ type, body }) => type === 'roster' && membership.offer(body));
  }

  /** Whether this node or one in sight leads, and so hears the cloud. */
  get isLed(): boolean {
    return this.#reporter.role === 'leader' || this.#peers.live.some(({ presence }) => presence.leads !== undefined);
  }

  get counts(): ReportCounts {
    return this.#reporter.counts;
  }

  get status(): PoolStatus {
    const { role, election } = this.#reporter;
    return {
      name: this.parts.identity.enrolment.pool,
      role,
      leader: election.leader,
      epoch: election.epoch,
      cloud: this.#session.connected,
      peers: this.#peers.live.map(({ node }) => node).sort(),
      snapshots: this.#feed.snapshots,
    };
  }

  /** The node's uplink is known to be back. */
  hurry(): void {
    this.#session.hurry();
  }

  run(signal: AbortSignal): Promise<void> {
    const { identity, membership, asNode, cloud, meter, freshness, tasks, log } = this.parts;
    // A member with no uplink learns of new members this way.
    for (const { changed } of [this.#peers, membership]) changed.subscribe(() => this.#spreadRoster(), signal);
    identity.changed.subscribe(() => this.#session.reconnect("the device's certificate has changed"), signal);
    const site = { run: (until: AbortSignal) => this.parts.site.run(this.#peers, until) };
    const proof = { run: (until: AbortSignal) => keepVouching(asNode, membership, log, until) };
    const link: MemberLink = {
      ...this.parts,
      session: this.#session,
      peers: this.#peers,
      reporter: this.#reporter,
      download: (blob, until) => download(blob, cloud, until),
    };
    const notes = new NoteExchange(link, { counts: (device) => meter.read(device), feedLagMs: () => freshness.ageMs });
    const others = tasks.map((task) => ({ run: (until: AbortSignal) => task.run(link, until) }));
    const lives = [site, this.#peers, this.#session, this.#reporter, this.#feed, this.#rotation, proof, notes];
    return runAll([...lives, ...others], signal);
  }

  #spreadRoster(): void {
    const { roster, sealed } = this.parts.membership;
    for (const peer of this.#peers.live)
      if (peer.presence.roster < roster.version) peer.send({ type: 'roster' }, sealed);
  }
}
