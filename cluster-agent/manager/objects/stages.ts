// Applies one unit's objects, stage by stage. A unit that is held up still has its drift repaired.

import { CRD, kindDefinedBy } from '../../../lib/addons/kinds.ts';
import { hasStatus } from '../../../lib/kube/status.ts';
import { valueAt } from '../../../lib/protocol/releases/json.ts';
import type { Manifest } from '../../../lib/protocol/releases/manifest.ts';
import { groupKindOf } from '../../../lib/protocol/releases/manifest.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import { Backoff, forEachLimited, monotonicNow } from '../../../lib/runtime/tasks.ts';
import { UnknownKindError } from '../../kube/discovery.ts';
import { describeRef, keyOf, refOf } from '../../kube/objects.ts';
import type { NodeFacts } from '../facts.ts';
import { type Health, healthByStatus, progressing, worstOf } from '../health/conditions.ts';
import { healthOf } from '../health/workloads.ts';
import { type Applied, applyObject } from './apply.ts';
import { type Context, fingerprint, WRITES } from './context.ts';
import { couldLockOutBackend, ignoresHealth, type Stage, stageOf } from './policy.ts';
import { withoutSecrets } from './prepare.ts';

export interface StageContext extends Context {
  readonly nodes: readonly NodeFacts[];
  /** Whether what depends on pods waits for them. */
  readonly wait: boolean;
  /** The Namespaces and kinds that the plan defines, and that this pass has not found in place yet. */
  readonly promised: Set<string>;
  /** Why the object, by key, could not be written to the inventory, and so may not be created. */
  readonly untracked: Map<string, string>;
}

export interface Judged extends Applied {
  readonly health: Health;
}

const ESTABLISH_MS = 15_000;

/** What a Namespace or a CRD makes possible, in the form of `promised`. */
export function definedBy(manifest: Manifest): string | undefined {
  if (groupKindOf(manifest) === 'Namespace') return `Namespace ${manifest.metadata.name}`;
  const kind = kindDefinedBy(manifest);
  return kind && `the CRD of ${kind}`;
}

export class UnitRun {
  readonly results: Judged[] = [];

  /** While there is a `hold`, no new manifest is applied. */
  constructor(
    private readonly context: StageContext,
    private readonly manifests: readonly Manifest[],
    private hold?: Health,
  ) {}

  get isApplied(): boolean {
    return this.results.every(({ outcome }) => outcome !== 'failed' && outcome !== 'waiting');
  }

  get health(): Health {
    return worstOf(this.results.map(({ health }) => health));
  }

  async apply(stages: readonly Stage[]): Promise<void> {
    for (const stage of stages) {
      const manifests = this.manifests.filter((manifest) => stageOf(manifest) === stage);
      const results = new Map<Manifest, Judged>();
      await forEachLimited(manifests, 4, async (manifest) => results.set(manifest, await this.#applyOne(manifest)));
      // In the manifests' order, so that the same faults always give the same message.
      this.results.push(...manifests.flatMap((manifest) => results.get(manifest) ?? []));
      const first = this.results.find(({ outcome }) => outcome === 'failed' || outcome === 'waiting');
      if (first && !this.context.dryRun) this.hold ??= progressing(`waits for ${describeRef(first.ref)}`);
    }
  }

  #holdOn(manifest: Manifest): Health | undefined {
    if (this.hold || !this.context.wait || !couldLockOutBackend(manifest)) return this.hold;
    const backend = this.results.find(({ ref, health }) => ref.apiVersion === 'apps/v1' && health.state !== 'healthy');
    return (
      backend && {
        state: backend.health.state === 'offline' ? 'offline' : 'progressing',
        message: `waits for ${describeRef(backend.ref)}`,
      }
    );
  }

  async #applyOne(manifest: Manifest): Promise<Judged> {
    const { inventory, untracked, promised, signal } = this.context;
    const ref = refOf(manifest);
    const [entry, hold] = [inventory.get(ref), this.#holdOn(manifest)];
    if (hold && entry?.manifest !== fingerprint(manifest)) {
      return { ref, outcome: 'waiting', message: hold.message, health: hold };
    }
    let applied: Applied;
    try {
      if (!entry) throw new Error(`it cannot be added to the inventory: ${untracked.get(keyOf(ref))}`);
      applied = await this.#established(await applyObject(this.context, manifest, entry));
      if (applied.live && applied.outcome !== 'waiting') promised.delete(definedBy(manifest) ?? '');
    } catch (error) {
      signal.throwIfAborted();
      applied = this.#explain(manifest, error);
    }
    const { state, message } = await this.#judge(manifest, applied);
    return { ...applied, health: { state, message: message && `${describeRef(ref)}: ${message}` } };
  }

  #explain(manifest: Manifest, error: unknown): Applied {
    const ref = refOf(manifest);
    const isMissing = error instanceof UnknownKindError || hasStatus(error, 404);
    const needs = [`Namespace ${ref.namespace}`, `the CRD of ${groupKindOf(ref)}`];
    const awaited = isMissing && needs.find((need) => this.context.promised.has(need));
    if (awaited && this.context.dryRun) return { ref, outcome: 'created', after: manifest };
    if (awaited) return { ref, outcome: 'waiting', message: `waits for ${awaited}` };
    return { ref, outcome: 'failed', message: withoutSecrets(messageOf(error), manifest) };
  }

  async #judge(manifest: Manifest, { outcome, message, live }: Applied): Promise<Health> {
    if (outcome === 'failed') return { state: 'failed', message };
    if (outcome === 'waiting') return { state: 'progressing', message };
    if (!live || ignoresHealth(manifest)) return { state: 'healthy' };
    const { cluster, nodes, signal } = this.context;
    return healthOf(cluster.client, live, nodes, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      return progressing(`its pods cannot be read: ${messageOf(error)}`);
    });
  }

  /** A new CRD takes a moment to be served, and its instances come next. */
  async #established(applied: Applied): Promise<Applied> {
    const { cluster, signal } = this.context;
    let { live } = applied;
    if (!live || groupKindOf(live) !== CRD || !WRITES.has(applied.outcome)) return applied;
    const [backoff, deadline] = [new Backoff(40, 1000), monotonicNow() + ESTABLISH_MS];
    const [kind, group] = [valueAt(live, ['spec', 'names', 'kind']), valueAt(live, ['spec', 'group'])];
    while (live && monotonicNow() < deadline) {
      const { state } = healthByStatus(live);
      const version = valueAt(live, ['status', 'storedVersions', 0]);
      const type = { apiVersion: `${group}/${version}`, kind: String(kind) };
      if (state === 'failed' || (state === 'healthy' && (await cluster.discovery.findInAnyVersion(type, signal))))
        break;
      await backoff.wait(signal);
      live = await cluster.read(applied.ref, signal);
    }
    return { ...applied, live };
  }
}
