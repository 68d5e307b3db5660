// Pretends to run the node's pods: each gets an address and is reported Running and Ready. No container is started.
import { z } from 'zod';
import { ignoreNotFound, requireSuccess } from '../../lib/kube/client.ts';
import { isWanted, podSchema as needySchema } from '../../lib/kube/pod-needs.ts';
import { collectionPath, PODS } from '../../lib/kube/resources.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { Backoff, forEachLimited, Scope } from '../../lib/runtime/tasks.ts';
import { conditionsSchema, isReady } from './conditions.ts';
import type { Context } from './context.ts';
import { Informer } from './informer.ts';
import { HOST_IP } from './node.ts';
import { Supplies } from './supplies.ts';

const CONDITIONS = ['PodReadyToStartContainers', 'Initialized', 'ContainersReady', 'Ready'];
const ADDRESSES_PER_NODE = 1024;
const CONCURRENT_WRITES = 8;
const DELETE_TIMEOUT_MS = 30_000;

const podSchema = needySchema.extend({
  metadata: needySchema.shape.metadata.extend({ deletionGracePeriodSeconds: z.number().optional() }),
  status: z.object({
    phase: z.string().optional(),
    podIP: z.string().optional(),
    startTime: z.string().optional(),
    conditions: conditionsSchema,
  }),
});
type Pod = z.infer<typeof podSchema>;

/** Each node has a /22 of 10.128.0.0/9. */
function addressesOf(nodeNumber: number): string[] {
  return Array.from({ length: ADDRESSES_PER_NODE - 2 }, (_, index) => {
    const offset = nodeNumber * ADDRESSES_PER_NODE + index + 1;
    return `10.${128 + (offset >> 16)}.${(offset >> 8) & 255}.${offset & 255}`;
  });
}

function needOf({ metadata, status }: Pod): 'start' | 'remove' | undefined {
  const grace = metadata.deletionGracePeriodSeconds;
  // At zero only a finalizer still holds the pod.
  if (grace !== undefined) return grace > 0 ? 'remove' : undefined;
  if (status.phase === 'Succeeded' || status.phase === 'Failed') return undefined;
  return isReady(status.conditions) ? undefined : 'start';
}

function pathOf({ metadata }: Pod): string {
  return `${collectionPath(PODS, metadata.namespace)}/${metadata.name}`;
}

function runningStatus(pod: Pod, podIP: string): object {
  const now = new Date().toISOString();
  const startTime = pod.status.startTime ?? now;
  const running = {
    imageID: '',
    ready: true,
    started: true,
    restartCount: 0,
    state: { running: { startedAt: startTime } },
  };
  return {
    phase: 'Running',
    startTime,
    hostIP: HOST_IP,
    hostIPs: [{ ip: HOST_IP }],
    podIP,
    podIPs: [{ ip: podIP }],
    conditions: CONDITIONS.map((type) => ({ type, status: 'True', lastTransitionTime: now })),
    containerStatuses: pod.spec.containers.map(({ name, image }) => ({ name, image, ...running })),
  };
}

export class PodRunner {
  readonly #informer: Informer<Pod>;
  readonly #supplies: Supplies;
  /** Versions of pods that have been acted on, though the watch may not show it yet. */
  readonly #done = new WeakSet<Pod>();
  /** By pod uid. */
  readonly #assigned = new Map<string, string>();
  /** Longest unused first. */
  readonly #free: Set<string>;

  constructor(private readonly context: Context) {
    this.#informer = new Informer(context, PODS, `spec.nodeName=${context.config.node}`, podSchema);
    this.#supplies = new Supplies(context);
    this.#free = new Set(addressesOf(context.config.number));
  }

  async run(): Promise<void> {
    const supply = (): void => this.#supplies.keepFor(this.#informer.objects.filter(isWanted));
    this.#informer.changes.subscribe(supply, this.context.signal);
    await Promise.all([this.#informer.run(), this.#keepSyncing()]);
  }

  async #keepSyncing(): Promise<void> {
    const { config, log, signal } = this.context;
    const backoff = new Backoff(200, config.graceSeconds * 200);
    const due = (): Pod[] => this.#informer.objects.filter((pod) => needOf(pod) && !this.#done.has(pod));
    while (!signal.aborted && (await this.#informer.changes.until(() => due().length > 0, signal))) {
      try {
        this.#accountForAddresses();
        await forEachLimited(due(), CONCURRENT_WRITES, (pod) => this.#sync(pod));
        backoff.reset();
      } catch (error) {
        if (!signal.aborted) log.warn({ error: messageOf(error).slice(0, 500) }, 'cannot update pods');
        await backoff.wait(signal);
      }
    }
  }

  /** Takes back the addresses of pods that are gone, and learns those given out before a restart. */
  #accountForAddresses(): void {
    const pods = new Map(this.#informer.objects.map((pod) => [pod.metadata.uid, pod]));
    for (const [uid, address] of this.#assigned) {
      if (!pods.has(uid) && this.#assigned.delete(uid)) this.#free.add(address);
    }
    for (const [uid, { status }] of pods) {
      if (status.podIP && this.#free.delete(status.podIP)) this.#assigned.set(uid, status.podIP);
    }
  }

  #addressFor({ metadata, status }: Pod): string {
    const address = status.podIP ?? this.#assigned.get(metadata.uid) ?? this.#free.values().next().value;
    if (!address) throw new Error('the node has no pod address left');
    if (this.#free.delete(address)) this.#assigned.set(metadata.uid, address);
    return address;
  }

  async #sync(pod: Pod): Promise<void> {
    await (needOf(pod) === 'remove' ? this.#remove(pod) : this.#start(pod)).catch(ignoreNotFound);
    this.#done.add(pod);
  }

  async #start(pod: Pod): Promise<void> {
    const { client, signal } = this.context;
    await this.#supplies.pullImagesOf(pod);
    // The uid keeps a write from landing on a new pod of the same name.
    const patch = { metadata: { uid: pod.metadata.uid }, status: runningStatus(pod, this.#addressFor(pod)) };
    await client.patch(`${pathOf(pod)}/status`, 'strategic', patch, { signal });
  }

  async #remove(pod: Pod): Promise<void> {
    using scope = new Scope(this.context.signal, DELETE_TIMEOUT_MS);
    const body = Buffer.from(JSON.stringify({ gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } }));
    const response = await this.context.client.transport({
      method: 'DELETE',
      path: pathOf(pod),
      // Node frames the body of a DELETE only when it is told the length.
      headers: { accept: 'application/json', 'content-type': 'application/json', 'content-length': body.length },
      body,
      signal: scope.signal,
    });
    await (await requireSuccess(response)).body.toArray();
  }
}
