// Reads what the node's pods name, as kubelet does, so that the agent has it for when the link is gone.
import { appendFile } from 'node:fs/promises';
import { z } from 'zod';
import { claimsOf, imagesOf, type Pod, referencesOf } from '../../lib/kube/pod-needs.ts';
import { CONFIG_MAPS, collectionPath } from '../../lib/kube/resources.ts';
import { readIfPresent } from '../../lib/runtime/files.ts';
import { Backoff, Scope } from '../../lib/runtime/tasks.ts';
import { Turns } from '../../lib/runtime/turns.ts';
import type { Context } from './context.ts';
import { Informer } from './informer.ts';

const RESOURCES = { configmaps: CONFIG_MAPS, secrets: { ...CONFIG_MAPS, plural: 'secrets', kind: 'Secret' } };
const boundClaimSchema = z.object({ spec: z.object({ volumeName: z.string() }) });

type Errand = (context: Context) => Promise<unknown>;

function untilDone(errand: Errand): Errand {
  return async (context) => {
    const backoff = new Backoff(200, context.config.graceSeconds * 1000);
    while (!context.signal.aborted && (await errand(context).catch(() => undefined)) === undefined) {
      await backoff.wait(context.signal);
    }
  };
}

function getting(path: string): Errand {
  return ({ client, signal }) => client.get(path, z.unknown(), { signal });
}

/** By a key that pods share if they need the same. */
function errandsOf(pod: Pod): (readonly [key: string, errand: Errand])[] {
  const { namespace } = pod.metadata;
  const watches = referencesOf(pod).map(({ plural, name }) => {
    const watch: Errand = (context) =>
      new Informer(context, RESOURCES[plural], `metadata.name=${name}`, z.object({}), namespace).run();
    return [`${plural}/${namespace}/${name}`, watch] as const;
  });
  const claims = claimsOf(pod).map((name) => {
    const path = `${collectionPath({ ...CONFIG_MAPS, plural: 'persistentvolumeclaims' }, namespace)}/${name}`;
    const read: Errand = async (context) => {
      const { spec } = await context.client.get(path, boundClaimSchema, { signal: context.signal });
      return getting(`/api/v1/persistentvolumes/${spec.volumeName}`)(context);
    };
    return [path, untilDone(read)] as const;
  });
  const runtimeClass = pod.spec.runtimeClassName && `/apis/node.k8s.io/v1/runtimeclasses/${pod.spec.runtimeClassName}`;
  return [...watches, ...claims, ...(runtimeClass ? [[runtimeClass, untilDone(getting(runtimeClass))] as const] : [])];
}

export class Supplies {
  readonly #running = new Map<string, Scope>();
  readonly #pulls = new Turns();

  constructor(private readonly context: Context) {}

  /** Starts reading what these pods need, and stops reading what none of them does. */
  keepFor(pods: readonly Pod[]): void {
    const wanted = new Map(pods.flatMap(errandsOf));
    for (const [key, scope] of this.#running) if (!wanted.has(key) && this.#running.delete(key)) scope.abort();
    for (const [key, errand] of wanted) {
      if (this.#running.has(key)) continue;
      const scope = new Scope(this.context.signal);
      this.#running.set(key, scope);
      void errand({ ...this.context, signal: scope.signal });
    }
  }

  /** Only notes their names, in the file that stands in for a runtime. */
  async pullImagesOf(pod: Pod): Promise<void> {
    const { imagesFile } = this.context.config;
    if (!imagesFile) return;
    await this.#pulls.take(async () => {
      const held = (await readIfPresent(imagesFile))?.toString().split('\n') ?? [];
      const lacking = new Set(imagesOf(pod).flatMap(({ name }) => (held.includes(name) ? [] : `${name}\n`)));
      await appendFile(imagesFile, [...lacking].join(''));
    });
  }
}
