import { describe, expect, it } from 'vitest';
import { overdue } from '../../../bench/soak/audience.ts';
import type { Action } from '../../../bench/soak/faults.ts';
import type { Finding } from '../../../bench/soak/findings.ts';
import { Reach } from '../../../bench/soak/reach.ts';
import { Standing } from '../../../bench/soak/standing.ts';
import { event } from './objects.ts';

type Story = [at: number, action: Action, ...nodes: string[]][];

const RECOVERY_MS = 20;

function reachAfter(story: Story): Reach {
  const reach = new Reach([['a', 'b'], ['c']], RECOVERY_MS);
  for (const [at, action, ...nodes] of story) reach.note({ action, nodes }, at);
  return reach;
}

function marked(story: Story, times = [100]) {
  const findings: Finding[] = [];
  const standing = new Standing(reachAfter(story), (finding) => findings.push(finding));
  for (const at of times) standing.see('a', 'dead', at);
  return { wrong: findings.length, deserved: [...standing.deserved] };
}

describe('a mark on a node', () => {
  it.each<[string, Story]>([
    ['has never been harmed', []],
    ['is cut off, beside a member with an uplink', [[0, 'cut', 'a']]],
    ['has only just been cut off', [[99, 'cut', 'a']]],
    ['has lost its connections, and not its uplink', [[90, 'strand', 'a']]],
    [
      'has been back for long enough',
      [
        [0, 'kill', 'a'],
        [79, 'start', 'a'],
      ],
    ],
    ['was killed only afterwards', [[101, 'kill', 'a']]],
  ])('is wrong if it %s', (_, story) => {
    expect(marked(story)).toEqual({ wrong: 1, deserved: [] });
  });

  it.each<[string, Story]>([
    ['is off', [[0, 'freeze', 'a']]],
    [
      'has only just started',
      [
        [0, 'kill', 'a'],
        [81, 'start', 'a'],
      ],
    ],
    ['is cut off with its whole pool, though another pool is not', [[0, 'cut', 'a', 'b']]],
    [
      'is cut off, and the member with an uplink is off',
      [
        [0, 'cut', 'a'],
        [1, 'kill', 'b'],
      ],
    ],
  ])('is deserved if it %s', (_, story) => {
    expect(marked(story)).toEqual({ wrong: 0, deserved: ['dead'] });
  });

  it('is one finding for as long as it stays', () => {
    expect(marked([], [100, 115, 130, 200]).wrong).toBe(2);
  });
});

describe('a change that a client lacks', () => {
  const audit = { owed: { ...event('ADDED', 'x', 2), at: 50 } };
  const cutOff = reachAfter([[0, 'cut', 'a']]);

  it('is overdue once a node that it can reach has had time', () => {
    expect(overdue({ node: 'a', way: 'pool', audit }, cutOff, 70)).toBeUndefined();
    expect(overdue({ node: 'a', way: 'pool', audit }, cutOff, 71)).toBe(audit.owed);
  });

  it("is not, if only the node's own uplink could bring it", () => {
    expect(overdue({ node: 'a', way: 'uplink', audit }, cutOff, 500)).toBeUndefined();
  });
});
