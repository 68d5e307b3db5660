// Decides which of a DaemonSet's old pods to take now. No I/O.
import { UPGRADE_ANNOTATION, UPGRADE_MODES, type UpgradeMode } from '../../lib/protocol/workloads/offers.ts';
import { barringTaint, type DaemonPod, type DaemonSet, daemonWorkload, isMeantFor } from './daemon-objects.ts';
import type { NodeView } from './nodes.ts';
import { named, type Progress } from './progress.ts';
import { hasRoom, MOST_OFFERS } from './room.ts';
import { limitOf, nextTurns } from './turns.ts';

/** As a Deployment's progress deadline is by default. */
const DEADLINE_MS = 600_000;

export type Setup = { readonly mode: UpgradeMode } | { readonly mistake: string };

/** Undefined for a DaemonSet that asks nothing of Rockpool. */
export function setupOf({ metadata, spec }: DaemonSet): Setup | undefined {
  const given = metadata.annotations[UPGRADE_ANNOTATION];
  if (given === undefined) {
    const mistake = `${UPGRADE_ANNOTATION} is on the pod template. Move it to the DaemonSet's own annotations.`;
    return UPGRADE_ANNOTATION in spec.template.metadata.annotations ? { mistake } : undefined;
  }
  const mode = UPGRADE_MODES.find((known) => known === given);
  const { type, rollingUpdate } = spec.updateStrategy;
  if (!mode)
    return { mistake: `${UPGRADE_ANNOTATION} is ${JSON.stringify(given.slice(0, 40))}. Make it "auto" or "approve".` };
  if (type !== 'OnDelete') {
    return { mistake: `Kubernetes still replaces these pods itself. Set spec.updateStrategy.type to OnDelete.` };
  }
  if (mode === 'auto' && !limitOf(rollingUpdate.maxUnavailable, 1)) {
    const fix = 'Make it 1 or more, or from "1%" to "100%". Rockpool does not surge.';
    return {
      mistake: `rollingUpdate.maxUnavailable is ${JSON.stringify(rollingUpdate.maxUnavailable).slice(0, 40)}. ${fix}`,
    };
  }
  return { mode };
}

export interface DaemonFacts {
  readonly set: DaemonSet;
  readonly mode: UpgradeMode;
  readonly nodes: readonly NodeView[];
  readonly outdated: readonly DaemonPod[];
  /** Undefined if they were not read, because all are known to be well and no pod can be taken. */
  readonly updated: readonly DaemonPod[] | undefined;
  readonly now: number;
}

/** A node that the DaemonSet is meant for. */
interface Place extends NodeView {
  readonly old: DaemonPod | undefined;
  readonly fresh: DaemonPod | undefined;
  readonly barredBy: string | undefined;
  /** It has no room for the offer that it needs. */
  readonly isFull: boolean;
}

export interface DaemonPlan extends Progress {
  readonly take: readonly { readonly node: string; readonly pod: DaemonPod }[];
  /** The old pods that a person may take, unless `held` says why not. */
  readonly offer: readonly { readonly node: string; readonly pod: DaemonPod; readonly held?: string }[];
  /** The nodes whose state matters most for the next pass. */
  readonly watch: readonly string[];
}

function placesOf({ set, mode, nodes, outdated, updated = [] }: DaemonFacts): Place[] {
  const [old, fresh] = [outdated, updated].map((pods) => new Map(pods.map((pod) => [pod.node, pod])));
  return nodes
    .filter((node) => isMeantFor(set, node))
    .map((node) => ({
      ...node,
      old: old?.get(node.name),
      fresh: fresh?.get(node.name),
      barredBy: barringTaint(set, node),
      isFull: mode === 'approve' && !hasRoom(node, daemonWorkload(set)),
    }))
    .filter(({ old, fresh, reachable, barredBy }) => old || fresh || (reachable && !barredBy));
}

function faultOf({ fresh, reachable, cordoned }: Place, now: number): string | undefined {
  if (!reachable || cordoned || !fresh || fresh.leaving || fresh.downSince === undefined) return undefined;
  return fresh.trouble ?? (now - fresh.downSince > DEADLINE_MS ? 'not ready for 10 minutes' : undefined);
}

function restingProgress(left: readonly Place[], mode: UpgradeMode): Progress {
  if (left.length === 0) return { phase: 'Complete', message: 'Every node has the current revision.' };
  const full = left.filter(({ isFull }) => isFull);
  if (full.length > 0) {
    const message = `${MOST_OFFERS.DaemonSet} other DaemonSets wait for approval on ${named(full)}, which is the limit. Approve some there.`;
    return { phase: 'Blocked', message };
  }
  if (mode === 'approve')
    return { phase: 'AwaitingApproval', message: `Waiting for "rockpool upgrade" on ${named(left)}.` };
  const barred = left.find(({ reachable }) => reachable);
  if (!barred)
    return { phase: 'NodesAway', message: `Every reachable node is upgraded. Still to return: ${named(left)}.` };
  const message = `The old pod stays on ${barred.name}, since the taint ${barred.barredBy} would keep a new one off. Tolerate it.`;
  return { phase: 'Blocked', message };
}

export function planDaemonSet(facts: DaemonFacts): DaemonPlan {
  const { set, mode, updated, now } = facts;
  const places = placesOf(facts);
  const isAvailable = (pod: DaemonPod | undefined): boolean =>
    pod?.readySince !== undefined &&
    !pod.leaving &&
    (!set.spec.minReadySeconds || now - pod.readySince >= set.spec.minReadySeconds * 1000);
  const left = places.filter(({ old }) => old);
  const failing = places.filter((place) => faultOf(place, now));
  const [first] = failing;
  const fault = first && `The new pod fails on ${named(failing)}: ${faultOf(first, now)}.`;
  const offer = (mode === 'approve' ? left : []).flatMap(({ name: node, old: pod, reachable, barredBy, isFull }) => {
    const held =
      fault ?? (reachable && barredBy ? `The taint ${barredBy} would keep the new pod off this node.` : undefined);
    return pod && !pod.leaving && !isFull ? { node, pod, ...(held && { held }) } : [];
  });
  if (fault) {
    const message = `${fault} No more pods are taken. Apply a fixed revision, or cordon a node that is itself at fault.`;
    return { phase: 'Halted', message, take: [], offer, watch: [] };
  }

  // A new pod may be what took its node off the network. Until it has worked somewhere, that node keeps its turn.
  const isProven = !updated || places.some(({ fresh }) => isAvailable(fresh));
  const isBusy = (place: Place): boolean => {
    const { old, fresh, reachable, cordoned, barredBy } = place;
    if (cordoned && faultOf({ ...place, cordoned: false }, now)) return false;
    if (!reachable) return !isProven && !cordoned && !old && fresh !== undefined;
    if (old) return old.leaving || (mode === 'auto' && !barredBy && !isAvailable(old));
    return updated !== undefined && !isAvailable(fresh);
  };
  const busy = places.filter(isBusy);
  const candidates =
    mode === 'auto' ? left.filter(({ old, reachable, barredBy }) => reachable && !barredBy && !old?.leaving) : [];
  if (busy.length + candidates.length === 0) return { ...restingProgress(left, mode), take: [], offer, watch: [] };

  const limit =
    limitOf(set.spec.updateStrategy.rollingUpdate.maxUnavailable, places.filter((p) => p.reachable).length) ?? 1;
  const turns = new Set(
    nextTurns(
      candidates.filter((place) => !isBusy(place)),
      busy,
      limit,
    ),
  );
  // Nothing is lost with an old pod that is down, and this is how a fixed revision gets past a broken one.
  const chosen = candidates.filter((place) => turns.has(place) || place.old?.downSince !== undefined);
  const take = chosen.flatMap(({ name: node, old: pod }) => (pod ? { node, pod } : []));
  const changing = [...new Set([...busy, ...chosen])];
  const watch = changing.map(({ name }) => name);
  if (changing.every(({ reachable }) => !reachable)) {
    const message = `${named(busy)} went offline with the new pod, which has not yet worked anywhere. To go on, cordon it.`;
    return { phase: 'Halted', message, take, offer, watch };
  }
  const message = `${left.length} of ${places.length} nodes have an old pod. Waiting for a ready pod on ${named(changing)}.`;
  return { phase: 'Progressing', message, take, offer, watch };
}
