// A kubelet that renews its Lease through the agent's real `KubeletLease`, and the agent's way to the API server.
import type { Store } from '../../../edge-agent/cache/store.ts';
import type { Vitals } from '../../../edge-agent/pool/heartbeat.ts';
import { UnreachableError, type Upstream } from '../../../edge-agent/proxy/upstream.ts';
import type { HeldWrite, Reply } from '../../../edge-agent/proxy/writes/held-write.ts';
import { KubeletLease } from '../../../edge-agent/proxy/writes/kubelet-lease.ts';
import { sleep } from '../../../lib/runtime/tasks.ts';
import { world } from '../engine/world.ts';
import { API_HOST } from './api-server.ts';
import { type Kubernetes, timing } from './kubernetes.ts';

/** An object with only the members that the simulated code uses. If that code comes to use more, every run says so. */
export const only = <T>(members: { [Name in keyof T]?: unknown }): T => members as T;

const ACCEPTED: Reply = { status: 200, contentType: 'application/json', body: Buffer.from('{}') };

export class Kubelet {
  /** How many faults keep it from running. */
  hangs = 0;
  triedAt = 0;
  /** Since when it has been running on a live agent, with a way to the API server. */
  wellSince: number | undefined;

  constructor(
    private readonly node: string,
    private readonly kubernetes: Kubernetes,
  ) {}

  get hasUplink(): boolean {
    const { network } = world;
    return network.path(this.node, API_HOST).blocks + network.path(API_HOST, this.node).blocks === 0;
  }

  /** Runs for as long as the current process lives. */
  async attach(store: Store, signal: AbortSignal): Promise<{ lease: KubeletLease; vitals: () => Vitals }> {
    const upstream = { reachable: true, transport: () => undefined };
    const lease = await KubeletLease.load(only<Upstream>(upstream), store, () => timing);
    const attempt = async (_send: unknown, _how: unknown, patience: AbortSignal): Promise<Reply | Error> => {
      if (upstream.reachable && this.hasUplink) {
        if (world.current.step()) this.kubernetes.renewDirectly(this.node);
        return ACCEPTED;
      }
      if (upstream.reachable) await sleep(timing.report, patience);
      return new UnreachableError('the link is down');
    };
    const renewal: HeldWrite = only({
      ...ACCEPTED,
      exchange: { method: 'PUT', signal },
      attempt,
      withBody: () => renewal,
    });
    const renew = (): void => {
      if (this.hangs > 0) return;
      this.triedAt = world.now;
      lease.answer(renewal).catch(world.failWith);
      if (world.current.isAlive && upstream.reachable && this.hasUplink) this.kubernetes.syncStatus(this.node);
    };
    world.current.every(timing.report, renew, world.noise.between(0, timing.report / 4));
    world.current.every(timing.linkSilence / 2, () => {
      upstream.reachable = this.hasUplink;
    });
    const vitals = (): Vitals => ({
      alive: lease.isAlive,
      unheard: lease.unheard,
      mayRide: lease.mayRide,
      uplink: upstream.reachable,
      ready: true,
    });
    return { lease, vitals };
  }
}
