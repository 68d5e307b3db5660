// The node-local address at which pods reach the agent, and the authority by which they trust it there. That
// authority goes into every pod's `ca.crt`, so it is constrained to the API server's own names and addresses.
import { execFile } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { readIfPresent } from '../../lib/runtime/files.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import type { Store } from '../cache/store.ts';
import type { CurrentServices } from '../filters/current-services.ts';
import { serviceOf } from '../filters/objects.ts';
import { API_SERVICE_KEY, type Door } from '../filters/redirect.ts';
import type { Upstream } from '../proxy/upstream.ts';
import type { OwnPods } from '../site/own-pods.ts';
import type { AgentConfig } from './config.ts';
import { type PodTrust, readPodTrust, writePodTrust } from './pod-trust.ts';

const DISTRUSTFUL_KEY = 'pods/distrustful';
/** The guard lists here, one id a line, the containers that started while kubelet went past the agent. */
export const BYPASSERS_FILE = 'bypassers';

const distrustfulSchema = z.object({ ca: z.string(), containers: z.array(z.string()) });

export interface PodDoorParts {
  readonly listen: AgentConfig['listen'] & { readonly podAddress: string };
  readonly stateDir: string;
  readonly services: CurrentServices;
  readonly pods: OwnPods;
  readonly upstream: Upstream;
  readonly store: Store;
}

export function localAddressesOf({ podAddress, extraAddresses }: AgentConfig['listen']): string[] {
  return [...(podAddress ? [podAddress] : []), ...extraAddresses].filter((address) => !address.startsWith('127.'));
}

/** Adds the addresses that the node lacks to its loopback device. They stay when the agent stops. */
export async function addLocalAddresses(addresses: readonly string[]): Promise<void> {
  const held = Object.values(networkInterfaces())
    .flatMap((each) => each ?? [])
    .map(({ address }) => address);
  for (const address of addresses.filter((each) => !held.includes(each))) {
    await promisify(execFile)('ip', ['address', 'replace', `${address}/32`, 'dev', 'lo']).catch((error: unknown) => {
      throw new InputError(
        `Cannot add ${address} to this node (${messageOf(error).trim().split('\n').at(-1)}). ` +
          'Install iproute2 and give the agent CAP_NET_ADMIN, or add the address yourself.',
      );
    });
  }
}

export async function readBypassers(stateDir: string): Promise<string[]> {
  return (await readIfPresent(join(stateDir, BYPASSERS_FILE)))?.toString().match(/.+/g) ?? [];
}

export class PodDoor {
  readonly changed = new Notifier();
  trust: PodTrust | undefined;
  /** The containers that were running before the authority existed, and so do not know it. */
  #distrustful: z.infer<typeof distrustfulSchema> | undefined;
  /** Nor do these. */
  #bypassers: readonly string[] = [];

  private constructor(private readonly parts: PodDoorParts) {}

  static async load(parts: PodDoorParts): Promise<PodDoor> {
    const door = new PodDoor(parts);
    door.trust = await readPodTrust(parts.stateDir);
    door.#distrustful = await parts.store.getJson(DISTRUSTFUL_KEY, distrustfulSchema);
    await door.#renewTrust();
    door.#bypassers = await readBypassers(parts.stateDir);
    return door;
  }

  /** Undefined until the API server's ClusterIP is known, since the certificate has to name that. */
  get open(): Door | undefined {
    const { podAddress: address, port } = this.parts.listen;
    return this.trust && { address, port, ca: this.trust.ca };
  }

  /** An older container would fail TLS here, so the ClusterIP waits for the last of them, or until it leads nowhere anyway. */
  get takesClusterIp(): boolean {
    const { pods, upstream } = this.parts;
    const older = this.#distrustful?.ca === this.trust?.ca ? this.#distrustful?.containers : undefined;
    const running = pods.runningContainers;
    // Kubernetes puts the runtime's name before an id, and a cgroup does not.
    const isDistrustful = (id: string): boolean => !!older?.includes(id) || this.#bypassers.includes(id.slice(-64));
    return !upstream.reachable || (!!older && !!running && !running.some(isDistrustful));
  }

  async run(signal: AbortSignal): Promise<void> {
    const { services, pods, upstream, stateDir } = this.parts;
    const wake = new Notifier();
    let isDue = true;
    for (const { changed } of [services, pods, upstream]) {
      changed.subscribe(() => {
        isDue = true;
        wake.notify();
      }, signal);
    }
    let announced = '';
    while ((await wake.until(() => isDue, signal)) && !signal.aborted) {
      isDue = false;
      await this.#renewTrust();
      this.#bypassers = await readBypassers(stateDir);
      this.#noteDistrustful();
      const state = `${this.takesClusterIp} ${this.trust?.ca}`;
      if (state !== announced) this.changed.notify();
      announced = state;
    }
  }

  #noteDistrustful(): void {
    const containers = this.parts.pods.runningContainers;
    if (!this.trust || !containers || this.#distrustful?.ca === this.trust.ca) return;
    this.#distrustful = { ca: this.trust.ca, containers };
    this.parts.store.putJson(DISTRUSTFUL_KEY, this.#distrustful);
  }

  async #renewTrust(): Promise<void> {
    const { services, listen, stateDir } = this.parts;
    const service = services.objects?.get(API_SERVICE_KEY);
    const clusterIp = service && serviceOf(service)?.spec.clusterIP;
    if (!clusterIp) return;
    const names = [
      'kubernetes',
      'kubernetes.default',
      'kubernetes.default.svc',
      `kubernetes.default.svc.${listen.clusterDomain}`,
    ];
    const hosts = [listen.podAddress, clusterIp, ...names];
    if (hosts.join() === this.trust?.hosts.join()) return;
    const { createAuthority, issue } = await import('../../lib/pki/certificates.ts');
    const authority = await createAuthority('rockpool agent authority for pods', hosts);
    const trust = { hosts, ca: authority.cert, ...(await issue(authority, { commonName: 'rockpool agent', hosts })) };
    await writePodTrust(stateDir, trust);
    this.trust = trust;
  }
}
