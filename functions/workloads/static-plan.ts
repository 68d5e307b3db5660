// Decides which nodes are to get ready for a StaticPodSet's revision, and whose turn it is to try it. No I/O.
import { isTooDeep, MAX_POD_DEPTH } from '../../lib/protocol/workloads/nesting.ts';
import {
  offerAt,
  offerKey,
  reportsIn,
  type StaticPodOffer,
  type StaticPodReport,
} from '../../lib/protocol/workloads/offers.ts';
import { selects } from '../../lib/protocol/workloads/placement.ts';
import { revisionOf, type StaticPodSet } from '../../lib/protocol/workloads/static-pod-set.ts';
import type { NodeView } from './nodes.ts';
import { named, type Progress } from './progress.ts';
import { hasRoom, MOST_OFFERS } from './room.ts';
import { limitOf, nextTurns } from './turns.ts';

/** Until a revision has worked somewhere, only this many more nodes than may change at once download it. */
const SPARE_NODES = 2;

interface Member extends NodeView {
  /** Of the current revision only. */
  readonly report: StaticPodReport | undefined;
  readonly offer: StaticPodOffer | undefined;
  /** It has no room for an offer. */
  readonly isFull: boolean;
}

export interface StaticPlan extends Progress {
  readonly revision: string;
  readonly nodes: number;
  readonly updated: number;
  /** The nodes that have a turn. */
  readonly changing: readonly string[];
  readonly offers: ReadonlyMap<string, StaticPodOffer>;
  /** The nodes from which news is due. */
  readonly watch: readonly string[];
}

function membersOf({ metadata: { name }, spec }: StaticPodSet, revision: string, nodes: readonly NodeView[]): Member[] {
  const workload = { kind: 'StaticPodSet', name } as const;
  const key = offerKey(workload);
  const reason = `it has ${MOST_OFFERS.StaticPodSet} other StaticPodSets, which is the limit`;
  return nodes
    .filter(({ pool, labels }) => pool && selects(spec.nodeSelector, labels))
    .map((node): Member => {
      if (!hasRoom(node, workload)) {
        return { ...node, report: { name, revision, state: 'blocked', reason }, offer: undefined, isFull: true };
      }
      const report = reportsIn(node.annotations).find((each) => each.name === name && each.revision === revision);
      const offer = offerAt(node.annotations, key);
      return { ...node, report, offer: offer?.kind === 'StaticPodSet' ? offer : undefined, isFull: false };
    });
}

const isIn = ({ report }: Member, ...states: (StaticPodReport['state'] | undefined)[]): boolean =>
  states.includes(report?.state);
const withReason = (members: readonly Member[]): string => `${named(members)}: ${members[0]?.report?.reason}.`;

function progressOf(
  members: readonly Member[],
  failed: readonly Member[],
  changing: readonly Member[],
  preparing: readonly Member[],
): Progress {
  const left = members.filter((member) => !isIn(member, 'running'));
  const trying = changing.filter(({ reachable }) => reachable);
  const blocked = left.filter((member) => isIn(member, 'blocked', 'reverted'));
  const waiting = left.filter((member) => isIn(member, 'waiting'));
  if (failed.length > 0) {
    const fix = 'It goes no further. Apply a fixed template, or cordon a node that is itself at fault.';
    return { phase: 'Halted', message: `The new pod failed, and was taken back, on ${withReason(failed)} ${fix}` };
  }
  if (trying.length > 0) return { phase: 'Progressing', message: `Trying the new pod on ${named(trying)}.` };
  if (changing.length > 0) {
    const message = `${named(changing)} went offline trying the new pod, which has not yet worked anywhere. To go on, cordon it.`;
    return { phase: 'Halted', message };
  }
  if (preparing.length > 0)
    return { phase: 'Progressing', message: `Waiting for ${named(preparing)} to get the images.` };
  if (blocked.length > 0) return { phase: 'Blocked', message: `Nothing was changed on ${withReason(blocked)}` };
  if (waiting.length > 0)
    return { phase: 'AwaitingApproval', message: `Waiting for "rockpool upgrade" on ${named(waiting)}.` };
  if (left.length > 0) return { phase: 'NodesAway', message: `Still to return: ${named(left)}.` };
  return {
    phase: 'Complete',
    message: members.length > 0 ? 'Every node has the current revision.' : 'No node of any pool matches nodeSelector.',
  };
}

/** `promised` are the nodes that the last pass chose, whether or not it came to tell them. */
export function planStaticPodSet(
  set: StaticPodSet,
  nodes: readonly NodeView[],
  promised: readonly string[],
): StaticPlan {
  if (isTooDeep(set.spec.template)) {
    const message = `The template nests over ${MAX_POD_DEPTH} deep, as no pod does. Mend it. The nodes keep what they have.`;
    return {
      phase: 'Invalid',
      message,
      revision: '',
      nodes: 0,
      updated: 0,
      changing: [],
      offers: new Map(),
      watch: [],
    };
  }
  const { name, generation } = set.metadata;
  const revision = revisionOf(set.spec.template);
  const members = membersOf(set, revision, nodes);
  const updated = members.filter((member) => isIn(member, 'running')).length;
  const failed = members.filter((member) => isIn(member, 'reverted') && !member.cordoned);
  const limit = limitOf(set.spec.maxUnavailable, members.filter(({ reachable }) => reachable).length) ?? 1;
  const isOffered = ({ offer }: Member): boolean => offer?.revision === revision;

  const open =
    failed.length > 0 ? [] : members.filter((member) => !member.isFull && !isIn(member, 'running', 'reverted'));
  const present = open.filter(({ reachable }) => reachable);
  const inOrder = present.toSorted(
    (a, b) => Number(a.cordoned) - Number(b.cordoned) || Number(isOffered(b)) - Number(isOffered(a)),
  );
  const invited = new Set(updated > 0 || set.spec.upgrade === 'approve' ? open : inOrder.slice(0, limit + SPARE_NODES));

  // A new pod may be what took its node off the network. Until it has worked somewhere, that node keeps its turn.
  const busy = members.filter((member) => {
    if (isIn(member, 'trying')) return member.reachable || (updated === 0 && !member.cordoned);
    const hasTurn = promised.includes(member.name) || (isOffered(member) && member.offer?.go);
    return hasTurn && member.reachable && invited.has(member) && isIn(member, 'ready');
  });
  const ready = present.filter((member) => invited.has(member) && isIn(member, 'ready') && !busy.includes(member));
  const changing = [...busy, ...nextTurns(ready, busy, limit)];

  const offerFor = (member: Member): StaticPodOffer | undefined => {
    const base = { kind: 'StaticPodSet', name } as const;
    if (isIn(member, 'running', 'reverted', 'trying'))
      return isOffered(member) ? member.offer : { ...base, revision, go: false };
    if (invited.has(member)) return { ...base, revision, generation, go: changing.includes(member) };
    // Each write sends the whole Node down its link, so an offer of another revision is left: the node ignores it.
    return isOffered(member) ? { ...base, go: false } : member.offer;
  };
  const offers = new Map<string, StaticPodOffer>();
  for (const member of members) {
    const offer = offerFor(member);
    if (offer) offers.set(member.name, offer);
  }
  const preparing = present.filter((member) => invited.has(member) && isIn(member, undefined, 'pulling'));
  return {
    ...progressOf(members, failed, changing, preparing),
    ...{ revision, nodes: members.length, updated, offers },
    changing: changing.map((member) => member.name),
    watch: preparing.map((member) => member.name),
  };
}
