// A box in a shop: containerd, kubelet and the agent, with a disk, a LAN port and a power switch.
import { access, link, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { programPath } from '../../../lib/runtime/programs.ts';
import type { Child } from '../../../local/cluster/child.ts';
import { waitFor } from '../../../local/cluster/wait.ts';
import { type Command, script } from '../../../local/lab/commands.ts';
import { lanAddress, type Switch, type Uplink } from '../../../local/lab/network.ts';
import { enclosure } from './enclosure.ts';
import { writeKubeletUnits } from './kubeadm.ts';
import { Machine } from './machine.ts';
import {
  DNS_ADDRESS,
  FILES,
  kubeletFlags,
  type NodeSettings,
  onDisk,
  podRangeOf,
  writeCniConfig,
  writeNodeFiles,
} from './node-files.ts';

export interface NodeParts {
  readonly settings: NodeSettings;
  readonly logs: string;
  /** Whether its agent writes the keys of its TLS connections to tls-keys.log. */
  readonly logsKeys: boolean;
  readonly images: string;
  readonly agent: boolean;
  readonly blank: boolean;
  readonly olderKubelet: boolean;
  readonly lan: Switch;
  /** The last part of its first address on the LAN. */
  readonly host: number;
  readonly uplink: Uplink;
  /** The path of a network namespace that it shares. */
  readonly network: string | undefined;
  /** Every node of the pool, this one too. */
  readonly members: readonly LabNode[];
}

const podNat = (pods: string): string => `
  table ip pods {
    chain out { type nat hook postrouting priority srcnat; ip saddr ${pods} ip daddr != ${pods} masquerade; }
  }`;

export class LabNode {
  readonly name: string;
  /** Its pool's, or its own. */
  readonly uplink: Uplink;
  #hasAgent: boolean;
  #kubeletFolder: string;
  #host: number;
  #boots = 0;
  #onLan = false;
  #powered: { readonly machine: Machine; readonly cable: AsyncDisposable } | undefined;
  #agent: Child | undefined;
  #kubelet: Child | undefined;

  private constructor(private readonly parts: NodeParts) {
    this.name = parts.settings.name;
    this.uplink = parts.uplink;
    this.#hasAgent = parts.agent;
    this.#kubeletFolder = parts.olderKubelet ? enclosure.olderBin : enclosure.bin;
    this.#host = parts.host;
  }

  /** It starts switched off. */
  static async create(parts: NodeParts): Promise<LabNode> {
    await mkdir(parts.logs, { recursive: true });
    await writeNodeFiles(parts.settings, parts.uplink.gateway);
    if (parts.blank) await writeKubeletUnits(parts.settings);
    await link(parts.images, onDisk(parts.settings, FILES.images));
    return new LabNode(parts);
  }

  get address(): string {
    return lanAddress(this.#host);
  }

  get podRange(): string {
    return podRangeOf(this.parts.settings);
  }

  get hasAgent(): boolean {
    return this.#hasAgent;
  }

  /** Whether it started in no cluster. systemd then runs its kubelet, and any agent. */
  get isBlank(): boolean {
    return this.parts.blank;
  }

  /** Those of its daemons that have ended by themselves. */
  get crashed(): Child[] {
    return this.#powered?.machine.daemons.filter(({ died }) => died) ?? [];
  }

  /** Runs a command on the node, as root at its console would. */
  run(...command: Command): Promise<string> {
    return this.#machine.run(command);
  }

  /** Like `run`, with something on the command's standard input. */
  pipe(input: string, ...command: Command): Promise<string> {
    return this.#machine.run(command, input);
  }

  /**
   * Resolves once kubelet has been started. Pods get other addresses than they had, and with `newLease` the node
   * does too, as from a DHCP server that has forgotten it.
   */
  async powerOn({ newLease = false } = {}): Promise<void> {
    if (this.#powered) throw new Error(`${this.name} is already on`);
    const { settings, logs, lan, network } = this.parts;
    if (newLease) this.#host = 10 + ((this.#host + 10) % 180);
    await writeCniConfig(settings, this.#boots);
    const machine = await Machine.boot({ name: this.name, disk: settings.disk, logs, network, systemd: this.isBlank });
    const mac = `02:00:00:00:01:${settings.number.toString(16).padStart(2, '0')}`;
    this.#powered = { machine, cable: await lan.plug(machine.pid, 'eth0', mac) };
    await this.#joinLan();
    await Promise.all([this.#startContainerd(), this.#hasAgent && this.startAgent()]);
    if (this.isBlank) await machine.startSystemd();
    else this.#startKubelet();
    this.#boots++;
  }

  /** Only the disk is left. The cable goes first, so that no neighbour hears a connection close. */
  async powerOff(): Promise<void> {
    const powered = this.#powered;
    this.#powered = undefined;
    this.#onLan = false;
    await powered?.cable[Symbol.asyncDispose]();
    await powered?.machine.halt();
  }

  /** Resolves once it serves. */
  async startAgent(): Promise<void> {
    const flags = this.parts.logsKeys ? ['--tls-keylog=/var/log/tls-keys.log'] : [];
    const command = [process.execPath, ...flags, programPath('agent'), 'agent', '--config', FILES.agent] as const;
    this.#agent = this.#machine.start('agent', command);
    const serving = async (): Promise<void> => {
      if (!(await this.run('ss', '-Hltn', 'sport = 10270'))) throw new Error('it does not listen');
    };
    await waitFor(`the agent on ${this.name}`, serving, { children: [this.#agent] });
  }

  async killAgent(): Promise<void> {
    await this.#agent?.kill();
  }

  /** Gives a running node the agent, and restarts kubelet to use it. The containers keep running. */
  async installAgent(): Promise<void> {
    this.#hasAgent = true;
    await this.startAgent();
    await this.#kubelet?.kill();
    this.#startKubelet();
  }

  /** Restarts kubelet as the cluster's own version, as installing its package does. */
  async upgradeKubelet(): Promise<void> {
    this.#kubeletFolder = enclosure.bin;
    await this.#kubelet?.kill();
    this.#startKubelet();
  }

  get #machine(): Machine {
    if (!this.#powered) throw new Error(`${this.name} is off`);
    return this.#powered.machine;
  }

  /** Does the part of DHCP, and of a CNI that routes each node's pod range over the LAN. */
  async #joinLan(): Promise<void> {
    const routeTo = (node: LabNode): Command => {
      return ['ip', 'route', 'replace', node.podRange, 'via', node.address, 'dev', 'eth0', 'onlink'];
    };
    const neighbours = this.parts.members.filter((node) => node !== this);
    await this.run(
      ...script(
        `ip address add ${this.address}/24 broadcast + dev eth0`,
        'ip link set eth0 up',
        `ip route add default via ${this.uplink.gateway}`,
        'echo 1 > /proc/sys/net/ipv4/ip_forward',
        ...(this.#hasAgent || this.isBlank ? [] : [`ip address add ${DNS_ADDRESS}/32 dev lo`]),
      ),
    );
    await this.#machine.run(['nft', '-f', '-'], podNat(this.parts.settings.podRange));
    this.#onLan = true;
    for (const neighbour of neighbours) {
      await this.run(...routeTo(neighbour));
      if (neighbour.#onLan) await neighbour.run(...routeTo(this));
    }
  }

  async #startContainerd(): Promise<void> {
    const machine = this.#machine;
    const children = [machine.start('containerd', ['containerd', '--config', FILES.containerd])];
    const socket = `/proc/${machine.pid}/root/run/containerd/containerd.sock`;
    await waitFor(`containerd on ${this.name}`, () => access(socket), { children });
    if (this.#boots === 0) await this.run('ctr', '--namespace=k8s.io', 'images', 'import', FILES.images);
  }

  #startKubelet(): void {
    const flags = kubeletFlags(this.parts.settings, this.#hasAgent ? 'agent' : 'direct');
    this.#kubelet = this.#machine.start('kubelet', [join(this.#kubeletFolder, 'kubelet'), ...flags]);
  }
}
