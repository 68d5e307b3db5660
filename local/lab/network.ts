// The lab's wires: a WAN with the cloud on it, a LAN for each pool, and the routers between them.
//
//   node ── LAN, 192.168.1.0/24 in every pool ── uplink (NAT) ── WAN, 198.18.0.0/24 ── cloud
import { type Command, run, script } from './commands.ts';

/** From the range that is reserved for tests of networks. */
export function wanAddress(host: number): string {
  return `198.18.0.${host}`;
}

/** The enclosure itself has this address. */
export const CLOUD_ADDRESS = wanAddress(1);
/** The API servers' own, when they run on a node. */
export const CONTROL_PLANE_ADDRESS = wanAddress(250);

let wires = 0;

/** A link's name is short, and outlives its namespace for a moment, so none is used twice. */
function newName(kind: string): string {
  return `${kind}${process.pid}-${++wires}`;
}

export function lanAddress(host: number): string {
  return `192.168.1.${host}`;
}

export class Switch implements AsyncDisposable {
  private constructor(readonly bridge: string) {}

  /** With an address, the enclosure is on it too. */
  static async create(address?: string): Promise<Switch> {
    const bridge = newName('sw');
    // Or it would take a port's MAC address, and change it as ports come and go.
    await run(script(`ip link add ${bridge} address 02:00:00:00:00:01 type bridge`, `ip link set ${bridge} up`));
    if (address) await run(['ip', 'address', 'add', `${address}/24`, 'dev', bridge]);
    return new Switch(bridge);
  }

  /** Gives a namespace, by name or by a pid in it, a link to this switch. Disposing of that pulls the cable. */
  async plug(namespace: string | number, link: string, mac?: string): Promise<AsyncDisposable> {
    const port = newName('p');
    await run(
      script(
        `ip link add ${port} type veth peer name ${link} ${mac ? `address ${mac}` : ''} netns ${namespace}`,
        `ip link set ${port} master ${this.bridge} up`,
      ),
    );
    return { [Symbol.asyncDispose]: async () => void (await run(['ip', 'link', 'delete', port])) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await run(['ip', 'link', 'delete', this.bridge]);
  }
}

/** A network namespace with a public address, which control planes and one node can share. */
export interface PublicHost extends AsyncDisposable {
  readonly address: string;
  /** The path that `nsenter --net` takes. */
  readonly namespace: string;
}

export async function createPublicHost(wan: Switch, address: string): Promise<PublicHost> {
  const name = newName('host');
  await run(['ip', 'netns', 'add', name]);
  const cable = await wan.plug(name, 'wan');
  await run(
    ['ip', '-netns', name, '-batch', '-'],
    `address add ${address}/24 dev wan\nlink set wan up\nlink set lo up\n`,
  );
  return {
    address,
    namespace: `/run/netns/${name}`,
    async [Symbol.asyncDispose]() {
      await cable[Symbol.asyncDispose]();
      await run(['ip', 'netns', 'delete', name]);
    },
  };
}

export interface UplinkSpec {
  readonly lan: Switch;
  readonly wan: Switch;
  /** On the LAN. */
  readonly gateway: string;
  readonly publicAddress: string;
  /** Each way. @default unlimited */
  readonly kbitPerSecond?: number;
}

const FIREWALL = `
  table ip router {
    chain nat { type nat hook postrouting priority srcnat; oifname wan masquerade fully-random; }
    chain inbound { type filter hook forward priority 0; iifname wan ct state new drop; }
    chain fault { type filter hook forward priority -1; }
  }`;

/** A router with NAT and random ports, as a shop's modem may be. Nothing on the WAN can open a connection through it. */
export class Uplink implements AsyncDisposable {
  publicAddress: string;
  readonly gateway: string;

  private constructor(
    private readonly spec: UplinkSpec,
    private readonly namespace: string,
    private readonly cables: readonly AsyncDisposable[],
  ) {
    this.gateway = spec.gateway;
    this.publicAddress = spec.publicAddress;
  }

  static async create(spec: UplinkSpec): Promise<Uplink> {
    const namespace = newName('uplink');
    await run(['ip', 'netns', 'add', namespace]);
    const cables = [await spec.lan.plug(namespace, 'lan'), await spec.wan.plug(namespace, 'wan')];
    const uplink = new Uplink(spec, namespace, cables);
    await uplink.#run(['nft', '-f', '-'], FIREWALL);
    await uplink.#run(
      script(
        `ip address add ${spec.gateway}/24 dev lan`,
        `ip address add ${spec.publicAddress}/24 dev wan`,
        'ip link set lan up',
        'echo 1 > /proc/sys/net/ipv4/ip_forward',
      ),
    );
    await uplink.restore();
    return uplink;
  }

  /** The line goes down: the router forgets its connections, and says that the network is unreachable. */
  async cut(): Promise<void> {
    await this.#run(['ip', 'link', 'set', 'wan', 'down']);
  }

  /** Every packet is dropped, and nobody is told. */
  async blackHole(): Promise<void> {
    await this.#run(['nft', 'add rule ip router fault drop']);
  }

  /** The carrier gives the modem another address, and it forgets every flow. Nobody is told. */
  async renumber(publicAddress: string): Promise<void> {
    this.publicAddress = publicAddress;
    await this.#run(
      script('ip address flush dev wan', `ip address add ${publicAddress}/24 dev wan`, 'conntrack --flush 2>&1'),
    );
  }

  /** Limits each direction. What would wait for more than half a second is dropped. */
  async throttle(kbitPerSecond: number): Promise<void> {
    const limit = `root tbf rate ${kbitPerSecond}kbit burst 4kb latency 500ms`;
    await this.#run(script(...['lan', 'wan'].map((link) => `tc qdisc replace dev ${link} ${limit}`)));
  }

  /** Ends every fault, and goes back to the line's own speed. */
  async restore(): Promise<void> {
    const { kbitPerSecond } = this.spec;
    if (kbitPerSecond) await this.throttle(kbitPerSecond);
    else await this.#run(script(...['lan', 'wan'].map((link) => `tc qdisc replace dev ${link} root pfifo`)));
    await this.#run(script('nft flush chain ip router fault', 'ip link set wan up'));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const cable of this.cables) await cable[Symbol.asyncDispose]();
    await run(['ip', 'netns', 'delete', this.namespace]);
  }

  #run(command: Command, input?: string): Promise<string> {
    return run(['nsenter', `--net=/run/netns/${this.namespace}`, ...command], input);
  }
}
