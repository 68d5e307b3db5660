// A plausible fleet with a few problems, for the tests in a browser and for the README's picture.
import type { Table } from '../../../functions/platform/table.ts';
import { joinGeneration } from '../../../functions/rollouts/generation.ts';
import { forEachLimited } from '../../../lib/runtime/tasks.ts';
import { on } from '../../functions/rollouts/reports.ts';
import { type Shop, Shops } from './shops.ts';

const TOWNS = ['bath', 'derby', 'dundee', 'exeter', 'hull', 'leeds', 'oxford', 'perth', 'truro', 'york'];
const REGIONS = ['north', 'south', 'west'];
const GB = 1e9;
const HOURS_A_MONTH = 730;

const missingImage = {
  check: 'images',
  summary: 'till/checkout needs the image checkout:3.9, which is not on this node',
};

const UNUSUAL: Readonly<Record<string, Shop>> = {
  'bath-01': { network: { publicAddresses: { 'bath-01-1': '203.0.113.7' }, gateways: ['bath-01-1'] } },
  'leeds-02': { isDark: true, minutes: 12 },
  'truro-01': { nodes: 4, states: { 3: 'dead' }, minutes: 47, network: {} },
  'derby-03': { nodes: 5, states: { 2: 'relayed', 4: 'relayed' }, minutes: 6, network: {} },
  'york-04': { notes: { 2: { doctor: { verdict: 'no', failing: [missingImage] } } } },
  'perth-02': { bytesPerHour: (9 * GB) / HOURS_A_MONTH, dataBudget: 5 * GB },
};

const CLUSTERS = {
  'depot-north': { tier: 'canary' },
  'depot-south': { region: 'south' },
  'depot-west': { region: 'south' },
  'head-office': {},
};

/** The canary has the new release, the next wave is taking it, and the last has not opened. */
async function rollOut({ fleet }: Shops): Promise<void> {
  const report = (cluster: string, sequence: number, release: string, state: 'healthy' | 'progressing') => {
    const coredns = release === '1.34.0' ? '1.12.1' : '1.12.4';
    const addons = [
      { name: 'coredns', desired: coredns, applied: coredns, healthy: state === 'healthy' ? coredns : '1.12.1' },
      { name: 'metrics-server', desired: '0.8.0', applied: '0.8.0', healthy: '0.8.0' },
    ];
    const generation = joinGeneration({ epoch: sequence, revision: 0, waves: 1 });
    return fleet.report(cluster, { generation, sequence, running: release, outcome: on(release, state), addons });
  };
  for (const [name, labels] of Object.entries(CLUSTERS)) {
    await fleet.operator.putCluster(name, { dialOut: true, labels });
    await fleet.addAgent(name);
  }
  await fleet.publish('1.34.0');
  await fleet.tick();
  for (const name of Object.keys(CLUSTERS)) await report(name, 1, '1.34.0', 'healthy');
  await fleet.tick();
  await fleet.publish('1.34.1', {
    canary: { clusters: 'tier=canary' },
    waves: [{ clusters: 'region=south' }],
    soak: 0,
  });
  await fleet.tick();
  await report('depot-north', 2, '1.34.1', 'healthy');
  await fleet.tick();
  await report('depot-south', 2, '1.34.1', 'healthy');
  await report('depot-west', 2, '1.34.1', 'progressing');
  await fleet.tick();
}

/** Ten towns have `perTown` shops each, and at least four. `table` takes the place of dynalite. */
export async function startShowcase(perTown: number, table?: Table): Promise<Shops> {
  const shops = await Shops.start(table);
  const names = TOWNS.flatMap((town) =>
    Array.from({ length: perTown }, (_, index) => `${town}-${String(index + 1).padStart(2, '0')}`),
  );
  await forEachLimited([...names.entries()], 8, ([index, name]) => {
    const nodes = 3 + ((index * 7) % 5);
    const labels = { region: REGIONS[index % REGIONS.length] ?? '' };
    const bytesPerHour = ((0.3 * nodes + (index % 7) / 20) * GB) / HOURS_A_MONTH;
    return shops.put(name, { nodes, labels, bytesPerHour, dataBudget: 5 * GB, ...UNUSUAL[name] });
  });
  await shops.record('NodeDead', { cluster: 'shops', pool: 'truro-01', node: 'truro-01-3' }, 47);
  await shops.record('PoolDark', { cluster: 'shops', pool: 'leeds-02' }, 12);
  await shops.record('NodeRelayed', { cluster: 'shops', pool: 'derby-03', node: 'derby-03-4' }, 6);
  await shops.drawNetwork();
  await rollOut(shops);
  return shops;
}
