// Applies an upgrade that a person has approved, and follows it to its end.
import { z } from 'zod';
import type { KubeClient } from '../../lib/kube/client.ts';
import { deleteByUid } from '../../lib/kube/delete.ts';
import type { DaemonOffer } from '../../lib/protocol/workloads/offers.ts';
import { monotonicNow, sleep } from '../../lib/runtime/tasks.ts';
import { Ledger } from './ledger.ts';
import type { Pending } from './pending.ts';

export interface Result {
  /** With `skipped` the old pod was not touched. */
  readonly outcome: 'upgraded' | 'skipped' | 'failed';
  readonly reason?: string;
}

export interface Approver {
  readonly node: string;
  readonly stateDir: string;
  /** To the agent, as kubelet. */
  readonly client: KubeClient;
  readonly timeoutMs: number;
  /** Says where it has come to. A repeat of the last line is not shown. */
  progress(line: string): void;
}

const POLL_MS = 500;
/** Longer than the trial of any other static pod, which goes first, is by default. */
const UPTAKE_MS = 330_000;

const statusesSchema = z
  .array(z.object({ state: z.object({ waiting: z.object({ reason: z.string() }).optional() }).prefault({}) }))
  .default([]);

const podSchema = z.object({
  metadata: z.object({
    namespace: z.string(),
    name: z.string(),
    uid: z.string(),
    deletionTimestamp: z.string().optional(),
    ownerReferences: z.array(z.object({ kind: z.string(), name: z.string() })).default([]),
  }),
  status: z.object({
    conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
    initContainerStatuses: statusesSchema,
    containerStatuses: statusesSchema,
  }),
});
type Pod = z.infer<typeof podSchema>;

/** The DaemonSet's pods on this node. */
export async function daemonPods(
  { client, node }: Pick<Approver, 'client' | 'node'>,
  { namespace, name }: DaemonOffer,
): Promise<Pod[]> {
  const query = { fieldSelector: `spec.nodeName=${node}` };
  const pods = await client.list(`/api/v1/namespaces/${namespace}/pods`, podSchema, { query });
  return pods.filter(({ metadata }) =>
    metadata.ownerReferences.some((owner) => owner.kind === 'DaemonSet' && owner.name === name),
  );
}

async function replaceDaemonPod(approver: Approver, offer: DaemonOffer): Promise<Result> {
  const { client, timeoutMs, progress } = approver;
  const old = (await daemonPods(approver, offer)).find(({ metadata }) => metadata.uid === offer.pod);
  if (old) {
    const path = `/api/v1/namespaces/${offer.namespace}/pods/${old.metadata.name}`;
    await deleteByUid(client, path, offer.pod, new AbortController().signal);
  }
  let stage = 'stopping the old pod';
  // Each look crosses the uplink, so they grow rarer.
  for (let [left, pause] = [timeoutMs, POLL_MS]; left > 0; left -= pause, pause = Math.min(pause * 1.5, 10_000)) {
    progress(stage);
    await sleep(pause);
    const pods = await daemonPods(approver, offer).catch(() => undefined);
    const fresh = pods?.find(({ metadata }) => metadata.uid !== offer.pod && !metadata.deletionTimestamp);
    if (fresh?.status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True'))
      return { outcome: 'upgraded' };
    const waiting = [...(fresh?.status.initContainerStatuses ?? []), ...(fresh?.status.containerStatuses ?? [])];
    const trouble = waiting.map(({ state }) => state.waiting?.reason).find((reason) => reason?.endsWith('BackOff'));
    if (trouble)
      return { outcome: 'failed', reason: `the new pod is in ${trouble}; the operator must fix or undo the DaemonSet` };
    if (fresh) stage = 'waiting for the new pod to be ready';
    else if (pods?.length === 0) stage = 'waiting for the cluster to make the new pod';
  }
  return { outcome: 'failed', reason: `the time ran out while ${stage}; the upgrade goes on by itself` };
}

/** The agent does the work, so it goes on if this command is stopped. */
async function replaceStaticPod({ stateDir, progress }: Approver, name: string, revision: string): Promise<Result> {
  await (await Ledger.open(stateDir)).approve(name, revision);
  let deadline = monotonicNow() + UPTAKE_MS;
  let isUnderWay = false;
  for (; monotonicNow() < deadline; await sleep(POLL_MS)) {
    const ledger = await Ledger.open(stateDir);
    const { report, next } = ledger.entry(name);
    if (report?.revision !== revision || report.state === 'blocked') {
      await ledger.spendApproval(name);
      return { outcome: 'skipped', reason: report?.reason ?? 'the operator has withdrawn this revision' };
    }
    if (report.state === 'running') return { outcome: 'upgraded' };
    if (report.state === 'reverted') return { outcome: 'failed', reason: `${report.reason}; the old manifest is back` };
    if (report.state === 'trying' && !isUnderWay)
      deadline = monotonicNow() + UPTAKE_MS + (next?.deadlineSeconds ?? 0) * 1000;
    isUnderWay ||= report.state === 'trying';
    progress(
      isUnderWay ? `checking that the new pod stays healthy for ${next?.minReadySeconds} s` : 'handing it to the agent',
    );
  }
  return {
    outcome: isUnderWay ? 'failed' : 'skipped',
    reason: 'the agent has not finished with it, and will when it can',
  };
}

export function apply(approver: Approver, { subject, revision }: Pending): Promise<Result> {
  return subject.kind === 'DaemonSet'
    ? replaceDaemonPod(approver, subject)
    : replaceStaticPod(approver, subject.name, revision);
}
