// A site: nodes on one LAN, and their way to the cloud.
import { join } from 'node:path';
import type { Teardown } from '../../../local/fleet/teardown.ts';
import { lanAddress, Switch, Uplink, wanAddress } from '../../../local/lab/network.ts';
import type { Cloud, CloudSpec } from './cloud.ts';
import type { ProxySpec } from './kube-proxy.ts';
import { LabNode } from './node.ts';

export interface NodeSpec extends ProxySpec {
  /** Without it kubelet talks straight to the API server, for control runs. @default true */
  readonly agent?: boolean;
  /** A machine with systemd, kubelet's unit and kubeadm, which is in no cluster and has no agent. @default false */
  readonly blank?: boolean;
  /** Its kubelet is one minor behind, until `upgradeKubelet`. Not for a blank node. @default false */
  readonly olderKubelet?: boolean;
  /** The API servers run on it, and it has their public address too. For one node at most. @default false */
  readonly controlPlane?: boolean;
}

export interface PoolSpec {
  /** @default the lab's first */
  readonly cluster?: string;
  /** One NAT of 1 Mbit/s for the whole pool, or a fast one for each node. */
  readonly uplink: 'shared' | 'per-node';
  /** They are named POOL-1, POOL-2 and so on, and start at 192.168.1.11. */
  readonly nodes: readonly NodeSpec[];
}

/** What the pools of one lab share. */
export interface Grounds extends CloudSpec {
  readonly wan: Switch;
  readonly images: string;
  readonly teardown: Teardown;
  readonly logsKeys: boolean;
  /** A number from 2 up that no other node of the lab has. */
  nextNumber(): number;
}

const SHARED_KBIT_PER_SECOND = 1000;

export function nodeName(pool: string, index: number): string {
  return `${pool}-${index + 1}`;
}

export class LabPool {
  private constructor(
    readonly name: string,
    readonly cloud: Cloud,
    readonly nodes: readonly LabNode[],
  ) {}

  /** Its nodes start switched off. */
  static async create(name: string, spec: PoolSpec, cloud: Cloud, grounds: Grounds): Promise<LabPool> {
    const { wan, images, teardown, graceSeconds } = grounds;
    const where = { cluster: cloud.name, pool: name };
    await cloud.operator.createPool({ cluster: cloud.name, name });
    const { token: joinToken } = await cloud.operator.createToken({ ...where, maxUses: spec.nodes.length });
    const lan = teardown.use(await Switch.create());
    const kbitPerSecond = spec.uplink === 'shared' ? SHARED_KBIT_PER_SECOND : undefined;
    const members: LabNode[] = [];
    for (const [index, { blank = false, agent = !blank, olderKubelet = false, controlPlane }] of spec.nodes.entries()) {
      const [node, number] = [nodeName(name, index), grounds.nextNumber()];
      const addresses = { gateway: lanAddress(254 - index), publicAddress: wanAddress(number) };
      const shared = spec.uplink === 'shared' ? members[0]?.uplink : undefined;
      const uplink = shared ?? teardown.use(await Uplink.create({ lan, wan, ...addresses, kbitPerSecond }));
      const { server, ca } = cloud.plane.admin;
      const settings = {
        name: node,
        pool: name,
        number,
        podRange: cloud.podRange,
        disk: join(grounds.dir, node),
        graceSeconds,
        apiServer: { server, ca },
        credential: await cloud.plane.nodeCredential(node),
        cloud: { url: cloud.endpoint.url, ca: cloud.endpoint.ca, joinToken },
      };
      const logs = join(grounds.logs, node);
      const network = controlPlane ? grounds.host?.namespace : undefined;
      members.push(
        await LabNode.create({
          settings,
          logs,
          logsKeys: grounds.logsKeys,
          images,
          agent,
          blank,
          olderKubelet,
          lan,
          host: 11 + index,
          uplink,
          network,
          members,
        }),
      );
    }
    const pool = new LabPool(name, cloud, members);
    teardown.defer(() => pool.powerOff());
    return pool;
  }

  /** The one that its nodes share. */
  get uplink(): Uplink {
    const [uplink, another] = new Set(this.nodes.map((node) => node.uplink));
    if (!uplink || another) throw new Error(`each node of ${this.name} has an uplink of its own`);
    return uplink;
  }

  async powerOff(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.powerOff()));
  }

  async powerOn(options?: { readonly newLease?: boolean }): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.powerOn(options)));
  }
}
