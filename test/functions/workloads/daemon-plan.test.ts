import { describe, expect, it } from 'vitest';
import { type DaemonPod, daemonSetSchema } from '../../../functions/workloads/daemon-objects.ts';
import { planDaemonSet, setupOf } from '../../../functions/workloads/daemon-plan.ts';
import type { NodeView } from '../../../functions/workloads/nodes.ts';
import { fitted } from '../../../functions/workloads/room.ts';
import { offerKey } from '../../../lib/protocol/workloads/offers.ts';
import { crowd, nodeView } from './nodes.ts';

const NOW = 3_600_000;

interface Shape {
  readonly mode?: string;
  readonly type?: string;
  readonly maxUnavailable?: number | string;
  readonly minReadySeconds?: number;
  readonly podSpec?: object;
}

function daemonSet({ mode = 'auto', type = 'OnDelete', maxUnavailable, minReadySeconds, podSpec = {} }: Shape) {
  const annotations = { 'rockpool.dev/upgrade': mode };
  const updateStrategy = { type, rollingUpdate: { maxUnavailable } };
  const spec = { selector: {}, minReadySeconds, updateStrategy, template: { metadata: {}, spec: podSpec } };
  return daemonSetSchema.parse({
    metadata: { namespace: 'shop', name: 'till', uid: 'u', annotations },
    spec,
    status: {},
  });
}

const UNREADY = { readySince: undefined };
const PODS = {
  old: {},
  'old leaving': { leaving: true },
  'old down': { ...UNREADY, downSince: 0 },
  'old, called unready': UNREADY,
  new: {},
  'new, just ready': { readySince: NOW - 1000 },
  'new starting': { ...UNREADY, downSince: NOW },
  'new stuck': { ...UNREADY, downSince: 0 },
  'new crashing': { ...UNREADY, downSince: NOW, trouble: 'CrashLoopBackOff' },
} satisfies Record<string, Partial<DaemonPod>>;
type State = keyof typeof PODS | 'none';

const AWAY = { reachable: false };

function plan(scene: Record<string, State | [State, Partial<NodeView>]>, shape: Shape = {}) {
  const rows = Object.entries(scene).map(([name, row]) => {
    const [state, changes] = typeof row === 'string' ? [row, {}] : row;
    return { state, node: nodeView(name, changes) };
  });
  const pods = (age: string): DaemonPod[] =>
    rows.flatMap(({ state, node: { name } }) => {
      const basics = { name, uid: name, node: name, owners: [], hash: age, leaving: false, readySince: 0 };
      return state !== 'none' && state.startsWith(age)
        ? { ...basics, downSince: undefined, trouble: undefined, ...PODS[state] }
        : [];
    });
  const facts = {
    set: daemonSet(shape),
    nodes: rows.map(({ node }) => node),
    outdated: pods('old'),
    updated: pods('new'),
  };
  const { take, offer, ...rest } = planDaemonSet({
    ...facts,
    mode: shape.mode === 'approve' ? 'approve' : 'auto',
    now: NOW,
  });
  return { ...rest, take: take.map(({ node }) => node), offer: offer.map(({ node, held }) => ({ node, held })) };
}

describe('an automatic rollout', () => {
  it('takes no pod from a node that is away, and finishes without it', () => {
    expect(plan({ a: ['old', AWAY], b: 'old' }).take).toEqual(['b']);
    expect(plan({ a: ['old', AWAY], b: 'new' })).toMatchObject({ take: [], phase: 'NodesAway' });
    expect(plan({ a: 'old', b: 'new' }).take).toEqual(['a']);
    expect(plan({ a: 'new', b: 'new' }).phase).toBe('Complete');
  });

  it('counts a percentage among the reachable nodes, and spreads the turns over the pools', () => {
    const scene = { 'a-1': 'old', 'a-2': 'old', 'b-1': 'old', 'b-2': 'old' } as const;
    expect(plan({ ...scene, c: ['old', AWAY] }, { maxUnavailable: '50%' }).take).toEqual(['a-1', 'b-1']);
    expect(plan({ ...scene, 'a-3': 'new starting' }, { maxUnavailable: 2 }).take).toEqual(['b-1']);
  });

  it.each<State>(['old leaving', 'none', 'new starting', 'new, just ready', 'old, called unready'])(
    'waits while another node has "%s"',
    (state) => {
      expect(plan({ a: state, b: 'old' }, { minReadySeconds: 30 })).toMatchObject({ take: [], phase: 'Progressing' });
    },
  );

  it('goes on when a node leaves before it has let go of its old pod', () => {
    expect(plan({ a: ['old leaving', AWAY], b: 'old' }).take).toEqual(['b']);
  });

  it.each<State>(['new crashing', 'new stuck'])('stops at "%s", however much room there is', (state) => {
    const halted = plan({ a: state, b: 'old', c: 'old down' }, { maxUnavailable: '100%' });
    expect(halted).toMatchObject({ take: [], phase: 'Halted', message: expect.stringContaining('fails on a: ') });
  });

  it.each<State>(['new crashing', 'new stuck'])('goes past a cordoned node with "%s"', (state) => {
    expect(plan({ a: [state, { cordoned: true }], b: 'old' }).take).toEqual(['b']);
  });

  it('mends the broken pods first when a fixed revision comes', () => {
    expect(plan({ a: 'old', b: 'old down', c: 'old down' }).take).toEqual(['b', 'c']);
  });

  it('does not spread a revision that may be what took its first node offline', () => {
    expect(plan({ a: ['new starting', AWAY], b: 'old' })).toMatchObject({ take: [], phase: 'Halted' });
    expect(plan({ a: ['new starting', AWAY], b: 'old', c: 'new' }).take).toEqual(['b']);
  });

  it('leaves a pod whose successor a taint would keep away', () => {
    const taints = [{ key: 'till', value: 'no', effect: 'NoSchedule' }];
    expect(plan({ a: ['old', { taints }] })).toMatchObject({ take: [], phase: 'Blocked' });
    const podSpec = { tolerations: [{ key: 'till', value: 'no' }] };
    expect(plan({ a: ['old', { taints }] }, { podSpec }).take).toEqual(['a']);
  });

  it('does not wait for nodes that the DaemonSet is not meant for', () => {
    const nodeSelectorTerms = [{ matchExpressions: [{ key: 'role', operator: 'Exists' }] }];
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    for (const podSpec of [{ affinity }, { nodeSelector: { role: 'till' } }]) {
      expect(plan({ a: 'none', b: ['old', { labels: { role: 'till' } }] }, { podSpec }).take).toEqual(['b']);
    }
  });
});

describe('a rollout by approval', () => {
  it('takes nothing, and offers each old pod', () => {
    expect(plan({ a: 'old', b: ['old down', AWAY], c: 'new' }, { mode: 'approve' })).toMatchObject({
      ...{ take: [], phase: 'AwaitingApproval' },
      offer: [{ node: 'a', held: undefined }, { node: 'b' }],
    });
  });

  it('holds its offers once the revision has failed elsewhere', () => {
    const { offer } = plan({ a: 'old', b: 'new crashing' }, { mode: 'approve' });
    expect(offer).toEqual([{ node: 'a', held: expect.stringContaining('CrashLoopBackOff') }]);
  });
});

it.each<[Shape, string]>([
  [{ mode: 'OTA' }, 'Make it "auto" or "approve"'],
  [{ type: 'RollingUpdate' }, 'OnDelete'],
  [{ maxUnavailable: 0 }, '1 or more'],
  [{ maxUnavailable: 'half' }, '1 or more'],
])('the set-up %j is explained', (shape, fix) => {
  expect(setupOf(daemonSet(shape))).toEqual({ mistake: expect.stringContaining(fix) });
});

it('makes no offer on a node where twenty DaemonSets wait, unless it is one of them', () => {
  const annotations = crowd('DaemonSet', 20);
  const own = { ...annotations, [offerKey({ kind: 'DaemonSet', namespace: 'shop', name: 'till' })]: '' };
  const scene = { a: ['old', { annotations }], b: ['old', { annotations: own }], c: 'old' } satisfies Parameters<
    typeof plan
  >[0];
  expect(plan(scene, { mode: 'approve' })).toMatchObject({
    phase: 'Blocked',
    message: expect.stringContaining('20 other DaemonSets wait for approval on a,'),
    offer: [{ node: 'b' }, { node: 'c' }],
  });
  expect(plan(scene).take).toEqual(['a']);
});

it("cuts an offer's changes to the limit of its size", () => {
  const offer = { kind: 'DaemonSet', namespace: 'shop', name: 'till', revision: 'r', pod: 'p' } as const;
  const line = 'é'.repeat(480);
  expect(fitted({ ...offer, changes: [line] }).changes).toEqual([line]);
  expect(fitted({ ...offer, changes: Array(12).fill(line) }).changes).toEqual([...Array(4).fill(line), 'and more']);
});
