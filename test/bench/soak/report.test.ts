import { describe, expect, it } from 'vitest';
import { WRONGS } from '../../../bench/soak/findings.ts';
import { MEASURES, type Sample } from '../../../bench/soak/growth.ts';
import { checkSoak, describeSoak, type Outcome } from '../../../bench/soak/report.ts';

const STEADY: Sample = { memory: 30, descriptors: 40, disk: 1 };

/** Thirty minutes of one agent. */
function outcomeOf(at: (minute: number) => Partial<Sample> = () => ({})): Outcome {
  const samples = Array.from({ length: 360 }, (_, index) => ({ ...STEADY, ...at(index / 12) }));
  return {
    minutes: 30,
    findings: [],
    dealt: new Map([['cut', 1]]),
    changes: 10,
    stallMs: 100,
    heard: { lists: 1, events: 10, corrections: 0, expiries: 0 },
    deserved: new Set(['dead', 'NotReady']),
    survivors: [{ name: 'node-1', kind: 'agent', samples }],
  };
}

function missed(outcome: Outcome): string[] {
  return checkSoak(outcome).flatMap(({ name, met }) => (met ? [] : name));
}

describe('a soak', () => {
  it('passes with a level that only warms up, saws or spikes', () => {
    expect(missed(outcomeOf((minute) => ({ memory: 30 + 3 * Math.min(minute, 10) })))).toEqual([]);
    expect(missed(outcomeOf((minute) => ({ disk: minute % 4 })))).toEqual([]);
    expect(missed(outcomeOf((minute) => ({ descriptors: minute > 27 ? 400 : 40 })))).toEqual([]);
  });

  it.each(MEASURES)('fails with a leak of %s', (measure) => {
    const leaking = outcomeOf((minute) => ({ [measure]: STEADY[measure] + minute / 2 }));
    expect(missed(leaking)).toEqual([`growth in ${measure} of node-1`]);
  });

  it('fails with one wrong answer', () => {
    expect(missed({ ...outcomeOf(), findings: [{ wrong: 'lost', detail: '' }] })).toEqual([WRONGS.lost]);
  });

  it('fails if its judges saw nothing', () => {
    const blind: Outcome = {
      ...outcomeOf(),
      heard: { lists: 0, events: 0, corrections: 0, expiries: 0 },
      deserved: new Set(),
      survivors: [{ name: 'node-1', kind: 'agent', samples: [] }],
    };
    expect(missed(blind)).toHaveLength(2 + MEASURES.length);
  });

  it('says so when it is too short to judge growth', () => {
    const short = { ...outcomeOf((minute) => ({ memory: minute })), minutes: 3 };
    expect(missed(short)).toEqual([]);
    expect(describeSoak(short)).toMatch('Growth is not judged');
  });
});
