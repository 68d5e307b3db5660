// A leader in good health, with a value for every metric.
import type { Snapshot } from '../../../edge-agent/metrics/metrics.ts';

export const WELL: Snapshot = {
  status: {
    node: 'till-1',
    apiServer: 'reachable',
    kubelet: 'heard',
    problem: undefined,
    replica: { seq: 7, fresh: true, ageMs: 1500 },
    store: { writable: true, damaged: false, cacheBytes: 4096 },
    outbox: 0,
    pool: {
      name: 'leeds',
      role: 'leader',
      leader: 'till-1',
      epoch: 3,
      cloud: true,
      peers: ['till-2'],
      snapshots: { fromPeers: 0, fromCloud: 1 },
    },
  },
  note: { versions: { agent: '1.0.0', kubelet: 'v1.34.1' }, doctor: { verdict: 'yes', failing: [] } },
  cacheAgeMs: 0,
  tallies: [{ client: 'kubelet', resource: 'services', requests: 2, bytes: { replica: 900, upstream: 100 } }],
  spared: 900,
  traffic: { uplink: () => ({ received: 20, sent: 10 }) },
  reports: {
    leaderChanges: 1,
    electionsWon: 1,
    sent: { claim: 1, poll: 0, renew: 5 },
    beats: { signed: 0, carried: 4 },
  },
};
