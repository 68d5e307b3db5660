import { expect, test } from 'vitest';
import type { NodeView } from '../../../functions/workloads/nodes.ts';
import { planStaticPodSet } from '../../../functions/workloads/static-plan.ts';
import { offerKey, REPORTS_ANNOTATION, type StaticPodReport } from '../../../lib/protocol/workloads/offers.ts';
import { revisionOf, staticPodSetSchema } from '../../../lib/protocol/workloads/static-pod-set.ts';
import { crowd, nodeView } from './nodes.ts';

const workload = { kind: 'StaticPodSet', name: 'gateway' } as const;
const AWAY = { reachable: false };

type State = StaticPodReport['state'] | 'ready, with a turn' | 'unasked';

function plan(scene: Record<string, State | [State, Partial<NodeView>]>, settings = {}, promised: string[] = []) {
  const defaults = { upgrade: 'auto', maxUnavailable: 1, minReadySeconds: 1, progressDeadlineSeconds: 9, adopt: false };
  const set = staticPodSetSchema.parse({
    metadata: { name: 'gateway', uid: 'u', resourceVersion: '1', generation: 1 },
    spec: {
      ...defaults,
      nodeSelector: {},
      template: { metadata: { namespace: 'x' }, spec: { containers: [] } },
      ...settings,
    },
  });
  const nodes = Object.entries(scene).map(([name, row]) => {
    const [state, changes] = typeof row === 'string' ? [row, {}] : row;
    const revision = revisionOf(set.spec.template);
    const annotations = {
      [offerKey(workload)]: JSON.stringify({ ...workload, revision, go: state.endsWith('turn') }),
      [REPORTS_ANNOTATION]: JSON.stringify([{ name: 'gateway', revision, state: state.split(',')[0], reason: 'why' }]),
    };
    return nodeView(name, { annotations: state === 'unasked' ? {} : annotations, ...changes });
  });
  const { offers, ...rest } = planStaticPodSet(set, nodes, promised);
  const namesWith = (field: 'revision' | 'go'): string[] =>
    [...offers].flatMap(([name, offer]) => (offer[field] ? name : []));
  return { ...rest, offered: namesWith('revision'), go: namesWith('go') };
}

test('only a few nodes download a revision until it has worked somewhere', () => {
  const rest = { b: 'unasked', c: 'unasked', d: 'unasked', e: 'unasked' } as const;
  expect(plan({ a: ['unasked', AWAY], ...rest })).toMatchObject({ offered: ['b', 'c', 'd'], go: [] });
  expect(plan({ a: 'running', ...rest }).offered).toHaveLength(5);
  expect(plan({ a: 'unasked', ...rest }, { upgrade: 'approve' }).offered).toHaveLength(5);
});

test('turns go to nodes that have their images, up to the limit', () => {
  expect(plan({ a: 'pulling', b: 'ready', c: 'ready' }).go).toEqual(['b']);
  expect(plan({ a: 'ready', b: 'ready, with a turn' }).go).toEqual(['b']);
  expect(plan({ a: 'ready', b: 'trying' }).go).toEqual([]);
  expect(plan({ a: 'ready', b: 'trying', c: 'ready' }, { maxUnavailable: 2 }).go).toEqual(['a']);
});

test('a turn that another run has promised is not given twice', () => {
  expect(plan({ a: 'ready', b: 'ready' }, {}, ['b']).go).toEqual(['b']);
});

test('a node that leaves loses its turn, and the rollout finishes without it', () => {
  expect(plan({ a: ['ready, with a turn', AWAY], b: 'ready' }).go).toEqual(['b']);
  expect(plan({ a: ['ready', AWAY], b: 'running' })).toMatchObject({ phase: 'NodesAway', nodes: 2, updated: 1 });
});

test('a node that goes offline on trial stops a revision that has worked nowhere', () => {
  expect(plan({ a: ['trying', AWAY], b: 'ready' })).toMatchObject({ phase: 'Halted', go: [] });
  expect(plan({ a: ['trying', AWAY], b: 'ready', c: 'running' }).go).toEqual(['b']);
});

test('a revision that one node took back is withdrawn from the others, unless that node is cordoned', () => {
  const halted = plan({ a: ['reverted', AWAY], b: 'ready, with a turn', c: 'waiting' }, { maxUnavailable: 3 });
  expect(halted).toMatchObject({
    phase: 'Halted',
    offered: ['a'],
    go: [],
    message: expect.stringContaining('on a: why'),
  });
  expect(plan({ a: ['reverted', { cordoned: true }], b: 'ready' }).go).toEqual(['b']);
});

test('only selected nodes of a pool count', () => {
  const labels = { role: 'gateway' };
  const scene = plan(
    { a: ['unasked', { labels }], b: 'unasked', c: ['unasked', { labels, pool: undefined }] },
    { nodeSelector: { matchLabels: labels } },
  );
  expect(scene).toMatchObject({ nodes: 1, offered: ['a'] });
});

test('a template that nests too deep is invalid', () => {
  const spec = { containers: [], deep: JSON.parse('['.repeat(9000) + ']'.repeat(9000)) };
  const template = { metadata: { namespace: 'x' }, spec };
  expect(plan({}, { template })).toMatchObject({ phase: 'Invalid', message: expect.stringContaining('over 64 deep') });
});

test('a node that is full of StaticPodSets is blocked, and DaemonSets take none of their room', () => {
  const full = { annotations: crowd('StaticPodSet', 100) };
  const busy = { annotations: { ...crowd('StaticPodSet', 99), ...crowd('DaemonSet', 20) } };
  expect(plan({ a: ['unasked', full], b: ['unasked', busy] }).offered).toEqual(['b']);
  expect(plan({ a: ['unasked', full], b: 'running' })).toMatchObject({
    phase: 'Blocked',
    message: expect.stringContaining('on a: it has 100 other StaticPodSets'),
  });
});
