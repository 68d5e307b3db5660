import { expect, it } from 'vitest';
import { goalOf } from '../../../edge-agent/upgrade/goal.ts';

const ref = (version: string) => ({ version, digest: version, size: 1, node: '20.19.0' });
const both = { current: ref('3'), previous: ref('2') };
const first = { current: ref('3') };
const onward = { take: 'current' } as const;
const back = { take: 'previous' } as const;
const recall = { take: 'previous', recalled: true } as const;

// A node's disk is given as the version that it runs, then the one that it ran before.
it.each([
  ['takes the current release when its wave opens', onward, both, '21', '3'],
  ['stays on it', onward, both, '32', undefined],
  ['catches up with the previous one before its wave', back, both, '1', '2'],
  ['stays as it is before its wave, if nothing has been rolled out yet', back, first, '1', undefined],
  ['stays as it is if its channel offers nothing', onward, undefined, '21', undefined],
  ['leaves a recalled release at once', recall, both, '32', '2 now'],
  ['goes back to its own, if it skipped the previous one', recall, both, '31', '1 now'],
  ['goes back to its own, if there is no previous one', recall, first, '31', '1 now'],
  ['downloads the previous one, if it was joined with the recalled one', recall, both, '33', '2 now'],
  ['is in no hurry if it never ran the recalled one', recall, both, '1', '2'],
  ['does not return to the recalled one as what it ran before', recall, first, '13', undefined],
])('a node %s', (_, assignment, offer, disk, expected) => {
  const [running = '', before] = disk;
  const goal = goalOf(assignment, offer, { running, before, installed: [...disk] });
  expect(goal && `${goal.version}${goal.isUrgent ? ' now' : ''}`).toBe(expected);
});
