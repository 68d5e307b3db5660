import { expect, test } from 'vitest';
import type { Place } from '../../cli/place.ts';
import { statusText, viewOf } from '../../cli/status/show.ts';
import type { FleetStatus, NodeStatus, PoolStatus } from '../../lib/operator/status.ts';

const START = '2026-01-01T00:00:00.000Z';
const now = Date.parse(START) + 90_000;
const feed = { seq: 7, confirmedAt: START, stale: false };

function poolOf(name: string, ...states: NodeStatus['state'][]): PoolStatus {
  const nodes = states.map((state, at) => ({ name: `till-${at}`, state, since: START }));
  return { cluster: 'shops', name, leader: states[0] === 'dark' ? null : 'till-0', epoch: 2, nodes };
}

const fleetOf = (...pools: PoolStatus[]): FleetStatus => ({ clusters: [{ name: 'shops', feed }], pools });

function textOf(status: FleetStatus, place: Place = {}, all = false): string {
  return statusText(viewOf(status, place), place, all, now);
}

const measured: PoolStatus = {
  ...poolOf('leeds'),
  usage: { month: '2026-01', used: 2e6, saved: 9e7, forecast: 4e7, budget: null, measuredAt: START },
  network: { gateways: ['till-0'], tunnels: { direct: 2, transit: 1, none: 0 } },
  nodes: [
    {
      name: 'till-0',
      state: 'direct',
      since: START,
      feedLagMs: 3000,
      network: { role: 'active', problems: [] },
      note: {
        versions: { agent: '0.2.0', kubelet: 'v1.34.1' },
        doctor: { verdict: 'no', failing: [{ check: 'images', summary: 'till:4 is missing' }] },
      },
    },
    { name: 'office', state: 'relayed', since: START },
    { name: 'new', state: 'dead', since: null },
  ],
};

test('a small fleet shows its problems, then each pool and node with all that is known of it', () => {
  const text = textOf(fleetOf(measured));
  expect(text).toMatch(/^1 cluster, 1 pool, 3 nodes: 1 direct, 1 relayed, 1 joining\n/);
  expect(text).toMatch(/warning +shops\/leeds +90s +office cannot reach the API server.*LEADER/s);
  expect(text).toMatch(/shops +leeds +till-0 +1 direct, 1 relayed, 1 joining +3s +2\S* MB +90\S* MB +till-0 +0\.2\.0/);
  expect(text).toMatch(/till-0 +direct +90s +leader, gateway +3s +0\.2\.0 +v1\.34\.1 +no\n/);
});

test("a node's view has its own problems, and not its neighbours'", () => {
  const text = textOf(fleetOf(measured), { cluster: 'shops', pool: 'leeds', node: 'till-0' });
  expect(text).toMatch(/State +direct for 90s, since 2026-01-01T00:00:00Z/);
  expect(text).toContain('images: till:4 is missing');
  expect(text).not.toContain('office');
  expect(() => viewOf(fleetOf(measured), { node: 'typo' })).toThrow('There is no node "typo"');
});

test('a dark pool is one problem, and its view says since when', () => {
  const status = fleetOf(poolOf('york', 'dark', 'dark', 'dark'));
  expect(viewOf(status, {}).problems).toMatchObject([{ kind: 'pool-dark', severity: 'critical', since: START }]);
  expect(textOf(status, { cluster: 'shops', pool: 'york' })).toMatch(/Dark +for 90s/);
});

test("a server's control characters are escaped", () => {
  const clusters = [{ name: 'shops', feed: { ...feed, stale: true, error: 'no\n\x1b[2J\x9b' } }];
  expect(textOf({ clusters, pools: [] })).toContain('shops     stale   7     90s ago     no\\u000a\\u001b[2J\\u009b');
});

test('a large fleet lists only what is wrong, and many dark pools do not hide a lesser problem', () => {
  const many = (name: string, state: NodeStatus['state']): PoolStatus[] =>
    Array.from({ length: 300 }, (_, at) => poolOf(`${name}-${at}`, state));
  const status = fleetOf(...many('well', 'direct'), ...many('shut', 'dark'), poolOf('leeds', 'direct', 'relayed'));
  const text = textOf(status);
  expect(text.split('\n').length).toBeLessThan(60);
  expect(text).toContain('till-1 cannot reach the API server');
  expect(text).toContain('Not shown: 290 pool-dark');
  expect(text).not.toContain('well-');
  expect(textOf(status, {}, true)).toContain('well-299');
});

test('shows updaters in place of feeds where there are no pools, and of many only those that need attention', () => {
  const failed = { state: 'failed', checkedAt: START, message: 'no answer' } as const;
  const clusters = [
    { name: 'north', features: ['addons'], deployer: failed },
    { name: 'ship', features: ['addons'] },
  ];
  expect(textOf({ clusters, pools: [] }).split('\n').slice(-3)).toEqual([
    'CLUSTER   UPDATER    CHECKED   MESSAGE',
    'north     failed     90s ago   no answer',
    'ship      dial-out   -         -',
  ]);
  const well = Array(60).fill({ name: 'well', features: ['addons'], deployer: { state: 'installed' } });
  expect(textOf({ clusters: [...clusters, ...well], pools: [] })).toMatch(/MESSAGE\nnorth.*\n\n.*not shown: 61/);
});

test("the summary counts the doctor's verdicts, which a large fleet's tables leave out", () => {
  expect(textOf(fleetOf(measured))).toContain('\nOffline-ready: 1 no\n');
});
