// Puts a new manifest in place, judges its pod, and keeps it or puts the old one back. It needs only the node itself.
import { LONGEST_REPORT_REASON } from '../../lib/protocol/workloads/offers.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { monotonicNow, sleep } from '../../lib/runtime/tasks.ts';
import type { ManifestFolder } from './folder.ts';
import type { Candidate, Ledger } from './ledger.ts';
import { type Manifest, readManifest } from './manifests.ts';
import { probeFault } from './probes.ts';
import type { PodRuntime } from './runtime.ts';

/** A container that has been started this often is not going to settle. */
const MOST_CONTAINER_STARTS = 3;
/** Each start of the agent gives the pod its whole time again, so one that brings the node down must not get that for ever. */
const MOST_AGENT_STARTS = 3;
const MOST_REMEMBERED = 20;

export interface Bench {
  readonly ledger: Ledger;
  readonly folder: ManifestFolder;
  readonly runtime: PodRuntime;
  /** Between two looks at a pod on trial. */
  readonly tickMs: number;
}

type Look = { readonly fault: string; readonly isFinal?: boolean } | { readonly healthy: string };

/** `healthy` changes whenever a container has been replaced. `seen` gathers each container's ids. */
async function look(
  manifest: Manifest,
  runtime: PodRuntime,
  seen: Map<string, Set<string>>,
  signal: AbortSignal,
): Promise<Look> {
  const pod = await runtime.find(manifest);
  if (!pod) return { fault: 'kubelet did not start the pod' };
  for (const { id, name } of pod.containers) {
    const ids = seen.set(name, (seen.get(name) ?? new Set()).add(id)).get(name);
    const isDown = !pod.containers.some((other) => other.name === name && other.isRunning);
    const isLasting = manifest.spec.containers.some((container) => container.name === name);
    if (isLasting && isDown && (ids?.size ?? 0) >= MOST_CONTAINER_STARTS)
      return { fault: `the container ${name} keeps exiting`, isFinal: true };
  }
  const sidecars = manifest.spec.initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always');
  const ids: string[] = [];
  for (const container of [...sidecars, ...manifest.spec.containers]) {
    const id = pod.containers.find(({ name, isRunning }) => name === container.name && isRunning)?.id;
    if (!id) return { fault: `the container ${container.name} is not running` };
    const fault = await probeFault({ container, id, address: pod.address }, runtime, signal);
    if (fault) return { fault };
    ids.push(id);
  }
  return { healthy: ids.join() };
}

/** Why the pod failed, or undefined if it passed. It throws if the signal aborts first. */
async function judge({ runtime, tickMs }: Bench, next: Candidate, signal: AbortSignal): Promise<string | undefined> {
  const manifest = readManifest(next.text);
  const deadline = monotonicNow() + next.deadlineSeconds * 1000;
  const seen = new Map<string, Set<string>>();
  let streak: { readonly healthy: string; readonly since: number } | undefined;
  let fault = `it did not stay healthy for ${next.minReadySeconds} s`;
  for (; ; await sleep(tickMs, signal)) {
    const found = await look(manifest, runtime, seen, signal).catch(
      (error: unknown): Look => ({ fault: `the container runtime does not answer (${messageOf(error)})` }),
    );
    signal.throwIfAborted();
    const now = monotonicNow();
    if ('fault' in found) {
      if (found.isFinal) return found.fault;
      [fault, streak] = [found.fault, undefined];
    } else {
      if (streak?.healthy !== found.healthy) streak = { healthy: found.healthy, since: now };
      if (now - streak.since >= next.minReadySeconds * 1000) return undefined;
    }
    // A pod that came up in time may finish showing that it stays up.
    if (now > deadline && (!streak || streak.since > deadline)) return fault;
  }
}

export async function beginTrial(
  { ledger, folder }: Bench,
  name: string,
  { file, revision }: Candidate,
): Promise<void> {
  const trial = { before: await folder.read(file), starts: 0 };
  await ledger.update(name, { trial, report: { name, revision, state: 'trying' } });
  await ledger.spendApproval(name);
}

/** Takes the trial up from wherever it had come to. */
export async function finishTrial(bench: Bench, name: string, signal: AbortSignal): Promise<void> {
  const { ledger, folder } = bench;
  const { next, trial, failed } = ledger.entry(name);
  if (!next || !trial) return;
  const { revision, file, text } = next;
  const done = { next: undefined, trial: undefined };
  let failure =
    trial.failure ?? (trial.starts >= MOST_AGENT_STARTS ? 'the node or its agent kept restarting' : undefined);
  if (!failure) {
    await ledger.update(name, { trial: { ...trial, starts: trial.starts + 1 } });
    failure = await folder.put(file, text).then(
      () => judge(bench, next, signal),
      (error: unknown) => `its manifest could not be written (${messageOf(error)})`,
    );
  }
  if (!failure)
    return ledger.update(name, {
      ...done,
      good: { revision, file, text },
      report: { name, revision, state: 'running' },
    });

  const reason = failure.slice(0, LONGEST_REPORT_REASON);
  // The old manifest goes back even if the pod has filled the disk, and the ledger cannot be written.
  await ledger.update(name, { trial: { ...trial, failure: reason } }).finally(() => folder.put(file, trial.before));
  const report = { name, revision, state: 'reverted', reason } as const;
  await ledger.update(name, { ...done, failed: [...failed, { revision, reason }].slice(-MOST_REMEMBERED), report });
}
