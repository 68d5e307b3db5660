// What cloud and nodes keep in the annotations of Nodes and pods.
import { holdPatch, type Pod, releasePatch } from '../../../functions/eviction/tolerations.ts';
import { HELD_ANNOTATION } from '../../../lib/protocol/names.ts';
import * as offers from '../../../lib/protocol/workloads/offers.ts';
import { examplesOf } from '../examples.ts';
import { type Format, format, restamped } from '../format.ts';

const bytesOf = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));
const unstamped = <T extends { format?: number }>({ format: _, ...rest }: T): Omit<T, 'format'> => rest;

const KEY = 'node.kubernetes.io/unreachable';

function podWith(limits: readonly (number | null)[], annotations = {}): Pod {
  const tolerations = limits.map((seconds) => ({
    key: KEY,
    effect: 'NoExecute',
    tolerationSeconds: seconds ?? undefined,
  }));
  return { metadata: { namespace: 'shop', name: 'till', resourceVersion: '1', annotations }, spec: { tolerations } };
}

export const annotations: Format[] = [
  format({
    name: 'offer',
    examples: examplesOf(offers.offerSchema).map(unstamped),
    write: bytesOf,
    read: (bytes) => offers.offersIn({ 'rockpool.dev/offer-0123456789ab': `${bytes}` })[0],
    next: { from: restamped, takenFor: undefined },
  }),
  format({
    name: 'reports on static pods',
    examples: [examplesOf(offers.reportSchema).map(unstamped)],
    write: bytesOf,
    read: (bytes) => offers.reportsIn({ [offers.REPORTS_ANNOTATION]: `${bytes}` }),
    next: { from: (bytes) => bytesOf([{ ...JSON.parse(`${bytes}`)[0], format: 99 }]), takenFor: [] },
  }),
  format({
    name: "held pod's limits",
    examples: [[45, null, 600]],
    write: (limits) => Buffer.from(holdPatch(podWith(limits)).metadata.annotations[HELD_ANNOTATION]),
    read(bytes) {
      const { spec } = releasePatch(podWith([null, null, null], { [HELD_ANNOTATION]: `${bytes}` }));
      return spec.tolerations.map(({ tolerationSeconds }) => tolerationSeconds ?? null);
    },
    closed: 'its keys are taints, and a new form would need another annotation',
  }),
];
