// All that the agent measures about itself, behind one door: its clients' bytes, its versions and its port.
import { z } from 'zod';
import { KubeClient, type KubeConnection } from '../../lib/kube/client.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import type { Holdings } from '../cache/holdings.ts';
import type { Notes } from '../pool/notes/notes.ts';
import type { ReportCounts } from '../pool/reporter.ts';
import type { Exchange } from '../proxy/exchange.ts';
import { STATUS_PATH } from '../proxy/server.ts';
import type { Upstream } from '../proxy/upstream.ts';
import type { AgentStatus } from '../status.ts';
import { agentVersion } from '../upgrade/version.ts';
import { MetricsEndpoint } from './endpoint.ts';
import type { SourceName } from './served.ts';
import type { MetricsSettings } from './settings.ts';
import type { Traffic } from './traffic.ts';

export interface MeteringParts {
  readonly settings: MetricsSettings;
  readonly traffic: Traffic;
  readonly notes: Notes;
  readonly upstream: Upstream;
  readonly holdings: Holdings;
  readonly status: () => AgentStatus;
  readonly reports: () => ReportCounts | undefined;
  readonly asKubelet: KubeConnection;
  readonly timing: () => Timing;
  readonly log: Logger;
}

export class Metering {
  #kubeletSaid: string | undefined;

  constructor(private readonly parts: MeteringParts) {
    parts.notes.set('versions', { agent: agentVersion() });
  }

  /** For each request to the proxy. Returns the way to say where its answer comes from. */
  follow({ request, response, path, query, caller }: Exchange): (source: SourceName) => void {
    const said = request.headers['user-agent'];
    if (caller.kind === 'kubelet' && said !== this.#kubeletSaid) this.#hearKubelet(said);
    return this.parts.traffic.served.follow(request, response, path, /^(1|true)$/i.test(query.get('watch') ?? ''));
  }

  async metrics(): Promise<string> {
    const { renderMetrics } = await import('./metrics.ts');
    const { status, notes, traffic, reports } = this.parts;
    const { tallies, spared } = traffic.served;
    const cacheAgeMs = this.#cacheAgeMs();
    return renderMetrics({
      status: status(),
      note: notes.own,
      cacheAgeMs,
      tallies,
      spared,
      traffic,
      reports: reports(),
    });
  }

  run(signal: AbortSignal): Promise<void> {
    const { upstream } = this.parts;
    const { served } = this.parts.traffic;
    upstream.changed.subscribe(() => served.link(upstream.reachable), signal);
    served.link(upstream.reachable);
    return new MetricsEndpoint({ ...this.parts, metrics: () => this.metrics(), probe: () => this.#probe(signal) }).run(
      signal,
    );
  }

  /** Other programs borrow kubelet's credential, so its name must be there too. */
  #hearKubelet(userAgent: string | undefined): void {
    const kubelet = /^kubelet\/(v[\w.+-]{1,63})(\s|$)/.exec(userAgent ?? '')?.[1];
    if (!kubelet) return;
    this.#kubeletSaid = userAgent;
    this.parts.notes.set('versions', { agent: agentVersion(), kubelet });
  }

  /** The node's clock is needed only for an outage that began before this process did. */
  #cacheAgeMs(): number | undefined {
    const { upstream, holdings } = this.parts;
    if (upstream.reachable) return 0;
    const [newest] = holdings.find();
    return newest && Math.max(upstream.outageMs, Date.now() - newest.meta.confirmedAt);
  }

  async #probe(signal: AbortSignal): Promise<void> {
    using scope = new Scope(signal, this.parts.timing().linkSilence);
    using client = KubeClient.connect(this.parts.asKubelet, 'rockpool-liveness');
    await client.get(STATUS_PATH, z.unknown(), { signal: scope.signal });
  }
}
