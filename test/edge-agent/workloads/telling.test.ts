// What a node tells people about its upgrades: at its console, and in its note.
import { expect, test } from 'vitest';
import { Ledger } from '../../../edge-agent/workloads/ledger.ts';
import { ownNodeSchema } from '../../../edge-agent/workloads/own-node.ts';
import { pendingIn } from '../../../edge-agent/workloads/pending.ts';
import { sectionFor } from '../../../edge-agent/workloads/workloads.ts';
import { RELAYED_TAINT } from '../../../lib/protocol/names.ts';
import { fitsInNote } from '../../../lib/protocol/notes/note.ts';
import { workloadsSectionSchema } from '../../../lib/protocol/notes/workloads.ts';
import { describeChanges } from '../../../lib/protocol/workloads/changes.ts';
import { type DaemonOffer, offerKey } from '../../../lib/protocol/workloads/offers.ts';

const offer: DaemonOffer = { kind: 'DaemonSet', namespace: 'shop', name: 'till', revision: 'b', pod: 'u', changes: [] };

test.each([
  ['This node is offline', { isOnline: false }],
  ['only just come back', { taints: [{ key: RELAYED_TAINT }] }],
  ['It fails elsewhere', { held: 'It fails elsewhere' }],
])(
  "a DaemonSet's upgrade is held with: %s",
  async (reason, scene: { isOnline?: boolean; taints?: object[]; held?: string }) => {
    const { isOnline = true, taints, held } = scene;
    const annotations = {
      [offerKey(offer)]: JSON.stringify({ ...offer, held }),
      'rockpool.dev/offer-torn': '{"kind":',
    };
    const node = ownNodeSchema.parse({
      metadata: { name: 'a', uid: 'u', resourceVersion: '1', annotations },
      spec: { taints },
    });
    const ledger = await Ledger.open(import.meta.dirname);
    expect(pendingIn({ node, ledger, isOnline })).toMatchObject([
      { state: 'held', reason: expect.stringContaining(reason) },
    ]);
  },
);

test('the note has failures first, and fits however many there are', () => {
  const reverted = { name: 'x'.repeat(52), revision: 'a', state: 'reverted', reason: 'é'.repeat(300) } as const;
  const section = sectionFor([offer], [{ name: 'a', revision: 'a', state: 'waiting' }, ...Array(5).fill(reverted)]);
  const { upgrades, more = 0 } = workloadsSectionSchema.parse(section);
  expect([fitsInNote(section), upgrades[0]?.state, upgrades.length + more]).toEqual([true, 'reverted', 7]);
  expect(sectionFor([], [{ name: 'a', revision: 'a', state: 'running' }])).toBeUndefined();
});

test('a change spells out images, and no other value', () => {
  const pod = (image: string, value: string, more = {}) => ({
    containers: [{ name: 'app', image, env: [{ name: 'KEY', value }], ...more }],
  });
  expect(describeChanges(pod('app:1', 'sesame'), pod('app:2', 'swordfish', { args: ['--key=x'] }))).toEqual([
    'containers[app].image: app:1 -> app:2',
    'containers[app].env[KEY].value: changed',
    'containers[app].args: added',
  ]);
});

test('a change stays short, however long the names in it are', () => {
  const [line] = describeChanges({ env: [] }, { env: [{ name: 'A'.repeat(200_000) }] });
  expect(line).toMatch(/^env\[A{400,500}$/);
});
