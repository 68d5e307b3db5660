// A node's real keeper of static pods, as that node, with a kubelet and a runtime that the test plays.
import { mkdir, mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { keepStaticPods } from '../../edge-agent/workloads/keeper.ts';
import { type OwnNode, ownNodeSchema } from '../../edge-agent/workloads/own-node.ts';
import type { PodRuntime } from '../../edge-agent/workloads/runtime.ts';
import { KubeClient, type KubeConnection } from '../../lib/kube/client.ts';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import type { StaticPodReport } from '../../lib/protocol/workloads/offers.ts';
import { createLogger } from '../../lib/runtime/log.ts';
import { Notifier, Scope } from '../../lib/runtime/tasks.ts';

export class Box implements AsyncDisposable {
  readonly missingImages = new Set<string>();
  /** `starting` never ends. */
  readonly behaviour = new Map<string, 'crashing' | 'starting'>();
  /** Of the keeper's own. */
  readonly requests: string[] = [];
  report: StaticPodReport | undefined;
  isOnline = true;
  readonly settings;
  readonly #changed = new Notifier();
  #node: OwnNode | undefined;
  #running: { readonly scope: Scope; readonly ended: Promise<void> } | undefined;
  #containers = 0;

  private constructor(
    name: string,
    private readonly dir: string,
    private readonly client: KubeClient,
  ) {
    this.settings = {
      node: name,
      stateDir: join(dir, 'state'),
      staticPods: { folder: join(dir, 'manifests'), runtime: '' },
    };
  }

  static async start(name: string, connection: KubeConnection): Promise<Box> {
    const box = new Box(name, await mkdtemp(join(tmpdir(), 'rockpool-box-')), KubeClient.connect(connection, 'box'));
    await mkdir(box.settings.staticPods.folder);
    await box.restart();
    return box;
  }

  /** kubelet's watch brings the Node. */
  async sync(): Promise<void> {
    if (this.isOnline) this.#node = await this.client.get(`${NODES_PATH}/${this.settings.node}`, ownNodeSchema);
    this.#changed.notify();
  }

  pathOf(file: string): string {
    return join(this.settings.staticPods.folder, file);
  }

  /** The images in kubelet's folder, by file. */
  async manifests(): Promise<Record<string, string | undefined>> {
    const read = async (file: string) => [
      file,
      /app:\w+/.exec(await readFile(this.pathOf(file), 'utf8').catch(String))?.[0],
    ];
    return Object.fromEntries(await Promise.all((await readdir(this.pathOf('.'))).map(read)));
  }

  async stop(): Promise<void> {
    this.#running?.scope.abort();
    await this.#running?.ended;
  }

  async restart(): Promise<void> {
    await this.stop();
    const client = new KubeClient(async (request) => {
      this.requests.push(`${request.method} ${request.path}`);
      if (!this.isOnline) throw new Error('no route');
      return this.client.transport(request);
    });
    const parts = {
      ...{ client, changed: this.#changed, runtime: this.#runtime, log: createLogger('silent'), tickMs: 20 },
      node: () => this.#node,
      pods: async () => [],
      isOnline: () => this.isOnline,
      onReports: ([report]: readonly StaticPodReport[]) => {
        this.report = report;
      },
    };
    const scope = new Scope();
    this.#running = { scope, ended: keepStaticPods(this.settings, parts, scope.signal) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
    this.client[Symbol.dispose]();
    await rm(this.dir, { recursive: true });
  }

  readonly #runtime: PodRuntime = {
    hasImage: async (image) => !this.missingImages.has(image),
    exec: async () => true,
    find: async ({ spec }) => {
      const { name = '', image = '' } = spec.containers[0] ?? {};
      const behaviour = this.behaviour.get(image);
      if (behaviour === 'starting' || !Object.values(await this.manifests()).includes(image)) return undefined;
      const id = behaviour ? String(this.#containers++) : image;
      return { address: undefined, containers: [{ id, name, isRunning: !behaviour }] };
    },
  };
}
