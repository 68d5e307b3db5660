import { describe, expect, it } from 'vitest';
import { checkNetwork, type NetworkFigures } from '../../../bench/network/report.ts';

const GOOD: NetworkFigures = {
  wireguard: 'wireguard-go',
  failover: [{ gateway: 'public', ms: [1200, 3000] }],
  throughput: [{ rockpool: 190, byHand: 200, steered: 210 }],
  map: { pools: 300, peers: 600, routes: 6000, ms: [400, 1000] },
};

function missed(change: Partial<NetworkFigures>): string[] {
  return checkNetwork({ ...GOOD, ...change }).flatMap(({ name, met }) => (met ? [] : name));
}

describe("the network's checks", () => {
  it('are met on the very targets', () => expect(missed({})).toEqual([]));

  it('are missed by one slow round', () => {
    expect(missed({ failover: [{ gateway: 'public', ms: [1200, 3001, 1200] }] })).toEqual(['failover (public)']);
    expect(missed({ map: { ...GOOD.map, ms: [400, 1001, 400] } })).toEqual(['a map of 300 pools']);
  });

  it('hold each round of throughput against its neighbour, so that one lucky round proves nothing', () => {
    const slower = [100, 200].map((byHand) => ({ byHand, rockpool: byHand * 0.94 }));
    expect(missed({ throughput: [...slower, { rockpool: 400, byHand: 50 }] })).toEqual(['throughput, of that by hand']);
  });

  it('are missed when nothing was measured, or the baseline carried nothing', () => {
    expect(missed({ throughput: [], map: { ...GOOD.map, ms: [] } })).toHaveLength(2);
    expect(missed({ throughput: [{ rockpool: 100, byHand: 0 }] })).toHaveLength(1);
  });
});
