import { expect, it } from 'vitest';
import { checkResume, type ResumeFigures } from '../../../bench/resume/report.ts';

const spent = { cloud: 9000, busiestNode: 8000, apiServer: 500_000, snapshotsFromCloud: 0, passedThrough: 0 };
const good: ResumeFigures = {
  nodes: 10,
  nativeRelist: 2_000_000,
  outage: { ...spent, seconds: 600, slicesChanged: 10 },
  unequal: [],
  leaderChange: spent,
  emptyNode: { ...spent, snapshotsFromPeers: 1 },
};

const missed = (change: Partial<ResumeFigures>) =>
  checkResume({ ...good, ...change }).flatMap(({ name, met }) => (met ? [] : name));

it('misses nothing with good figures', () => expect(missed({})).toEqual([]));

it.each<[string, Partial<ResumeFigures>]>([
  ["outage: the pool, of its nodes' relists", { outage: { ...good.outage, passedThrough: 1 } }],
  ["outage: the busiest node, of one node's relist", { outage: { ...good.outage, busiestNode: 40_001 } }],
  ['bytes for a change of leader', { leaderChange: { ...spent, cloud: 10_001 } }],
  ["an empty node's snapshots from the cloud", { emptyNode: { ...good.emptyNode, snapshotsFromCloud: 1 } }],
])('misses "%s" by itself', (name, change) => expect(missed(change)).toEqual([name]));
