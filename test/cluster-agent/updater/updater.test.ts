// The whole updater, with real keys and files, between a simulated cluster and a cloud that may lie.
import { beforeAll, describe, expect, type TestContext, test, vi } from 'vitest';
import type { UpdaterEvent } from '../../../cluster-agent/updater/context.ts';
import { SimulatedCluster } from '../../../cluster-agent/updater/simulated-cluster.ts';
import { runUpdater } from '../../../cluster-agent/updater/updater.ts';
import { createKey, rotateKey, type SigningKey } from '../../../lib/protocol/releases/keys.ts';
import { digestOf } from '../../../lib/protocol/releases/signed-file.ts';
import type { VersionList } from '../../../lib/protocol/releases/version-list.ts';
import { deriveClusterKey } from '../../../lib/protocol/signatures.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { type TestBundle, type TestList, testBundle, testList } from '../../support/releases.ts';
import { ScriptedCloud } from './scripted-cloud.ts';

// These tests mostly wait, so they all run at once.
vi.setConfig({ maxConcurrency: 30 });

const key = createKey();
/** Long enough for a sound release on a busy machine. It settles in one second. */
const PATIENT = { healthTimeout: '20s' };
const HASTY = { healthTimeout: '1s' };

let first: TestBundle;
let second: TestBundle;
let third: TestBundle;

beforeAll(async () => {
  first = await testBundle(key, '1.34.0');
  second = await testBundle(key, '1.34.1');
  third = await testBundle(key, '1.34.2');
});

function listOf(
  sequence: number,
  { ref }: TestBundle,
  signer: SigningKey = key,
  fields?: Partial<VersionList>,
): TestList {
  return testList(signer, { sequence, channels: { stable: { '1.34': { current: ref } } }, ...fields });
}

function flipped(bytes: Buffer): Buffer {
  const copy = Buffer.from(bytes);
  copy.writeUInt8(copy.readUInt8(copy.length - 70) ^ 1, copy.length - 70);
  return copy;
}

/** An updater that has settled on the first release, from list 5. */
async function settled({ expect, onTestFinished }: TestContext) {
  const cloud = new ScriptedCloud();
  const cluster = new SimulatedCluster({ keys: [key.publicKey], config: PATIENT });
  const events: UpdaterEvent[] = [];
  let stop = async (): Promise<void> => {};
  const restart = async (whileDown?: () => unknown): Promise<void> => {
    await stop();
    await whileDown?.();
    const scope = new Scope();
    const options = { cluster, link: cloud, log: createLogger('silent'), version: '0.1.0', image: 'rockpool:1' };
    const running = runUpdater({ ...options, onEvent: (event) => events.push(event) }, scope.signal);
    stop = () => {
      scope.abort();
      return running;
    };
  };
  onTestFinished(() => stop());
  const reported = (report: object) => expect.poll(() => cloud.lastReport).toMatchObject(report);
  const healthyOn = ({ ref }: TestBundle) => reported({ outcome: { release: ref.version, state: 'healthy' } });
  cloud.hold(first, second, third);
  const firstAssignment = cloud.assign(listOf(5, first));
  await restart();
  await healthyOn(first);
  return { cloud, cluster, events, firstAssignment, restart, reported, healthyOn };
}

describe.concurrent('what changes nothing', () => {
  type Forgery = (cloud: ScriptedCloud) => Buffer | Promise<Buffer>;
  const forgeries: [what: string, complaint: string, forge: Forgery][] = [
    ['an altered assignment', "signature is not this cluster's", (cloud) => flipped(cloud.seal(listOf(6, second)))],
    [
      "another cluster's assignment",
      "signature is not this cluster's",
      () => Object.assign(new ScriptedCloud(), { generation: 9 }).seal(listOf(6, second)),
    ],
    [
      'an altered list',
      'it was damaged or altered',
      (cloud) => {
        const { list, bytes } = listOf(6, second);
        return cloud.seal({ list, bytes: flipped(bytes), digest: digestOf(flipped(bytes)) });
      },
    ],
    [
      'a list that is not the one named',
      'does not have the digest',
      (cloud) => cloud.seal({ ...listOf(6, second), bytes: listOf(6, third).bytes }),
    ],
    ["a stranger's list", 'never trusted', (cloud) => cloud.seal(listOf(6, second, createKey()))],
    ['an older list', 'list 4 is not newer than list 5', (cloud) => cloud.seal(listOf(4, second))],
    ['another list of the same sequence', 'list 5 is not newer than list 5', (cloud) => cloud.seal(listOf(5, second))],
    [
      'an older list under a newer number',
      'list 4 was passed off as list 6',
      (cloud) => cloud.seal({ ...listOf(4, second), list: listOf(6, second).list }),
    ],
  ];

  test.for(forgeries)('%s', async ([, complaint, forge], context) => {
    const { cloud, cluster, reported, healthyOn } = await settled(context);
    const { target } = cluster;
    cloud.push(await forge(cloud));
    await reported({ problem: expect.stringContaining(complaint), sequence: 5, generation: 1 });
    context.expect(cluster.target).toBe(target);
    cloud.assign(listOf(7, third));
    await healthyOn(third);
    context.expect(cloud.lastReport?.problem).toBeUndefined();
  });

  test('a replayed assignment, even after a restart', async (context) => {
    const { cloud, cluster, events, firstAssignment, restart, reported } = await settled(context);
    await restart(() => cloud.assign(listOf(5, first), { addons: { logs: false } }));
    await reported({ generation: 2, outcome: { state: 'healthy' } });
    await restart();
    cloud.push(firstAssignment);
    await context.expect.poll(() => events).toContain('replay_ignored');
    context.expect(cluster.target?.switches).toEqual({ logs: false });
  });

  test('a write of the orders whose answer is lost', async (context) => {
    const { cloud, cluster, healthyOn } = await settled(context);
    const { write } = cluster.trust;
    vi.spyOn(cluster.trust, 'write').mockImplementationOnce(async (trust, signal) => {
      await write(trust, signal);
      throw new Error('the connection was reset');
    });
    cloud.assign(listOf(6, second));
    await healthyOn(second);
  });

  test('a bundle that is altered on its way, until a sound copy comes', async (context) => {
    const { cloud, cluster, reported, healthyOn } = await settled(context);
    cloud.files.set(second.ref.digest, flipped(second.bytes));
    cloud.assign(listOf(6, second));
    await reported({ problem: expect.stringContaining('does not match its digest'), running: '1.34.0' });
    context.expect(cluster.files.has(second.ref.digest)).toBe(false);
    cloud.hold(second);
    await healthyOn(second);
  });

  test.for([
    ['by a stranger', 'signed with the unknown key', () => testBundle(createKey(), '1.34.1')],
    [
      'for another version',
      'holds release 1.34.2',
      async () => ({ ...third, ref: { ...third.ref, version: '1.34.1' } }),
    ],
  ] as const)('a listed bundle that was signed %s', async ([, complaint, make], context) => {
    const { cloud, cluster, reported } = await settled(context);
    const bundle = await make();
    cloud.hold(bundle);
    cloud.assign(listOf(6, bundle));
    await reported({ problem: expect.stringContaining(complaint), running: '1.34.0' });
    context.expect(cluster.files.has(bundle.ref.digest)).toBe(false);
  });

  test('a refused list is not downloaded again each time that it is offered', async (context) => {
    const { cloud, events } = await settled(context);
    const forged = listOf(6, second, createKey());
    cloud.assign(forged);
    await context.expect.poll(() => events.filter((event) => event === 'refused').length).toBeGreaterThan(1);
    context.expect(cloud.downloads.filter((digest) => digest === forged.digest)).toHaveLength(1);
  });
});

describe.concurrent('keys', () => {
  test('after rotations, old bundles still serve and the retired key signs nothing', async (context) => {
    const { cloud, restart, reported, healthyOn } = await settled(context);
    cloud.assign(listOf(6, second, rotateKey(rotateKey(key))));
    await healthyOn(second);
    await restart();
    cloud.assign(listOf(7, third, key));
    await reported({ problem: expect.stringContaining('retired'), sequence: 6, running: '1.34.1' });
  });

  test('a key that is put into the settings later is not trusted', async (context) => {
    const { cloud, cluster, reported } = await settled(context);
    const stranger = createKey();
    cluster.set({ keys: [stranger.publicKey] });
    cloud.assign(listOf(6, second, stranger));
    await reported({ problem: expect.stringContaining('never trusted'), sequence: 5 });
  });

  test('an administrator can replace a lost key, by changing the settings and deleting what was pinned', async (context) => {
    const { cloud, cluster, healthyOn } = await settled(context);
    const replacement = createKey();
    const rebuilt = await testBundle(replacement, '1.34.3');
    cluster.set({ keys: [replacement.publicKey] });
    cluster.trust.value = undefined;
    cloud.hold(rebuilt);
    cloud.assign(listOf(6, rebuilt, replacement));
    await healthyOn(rebuilt);
  });

  test('a cluster that is added again takes its new generations, and still no older list', async (context) => {
    const { cloud, reported } = await settled(context);
    Object.assign(cloud, { clusterKey: deriveClusterKey('secret', 'again'), generation: 0 });
    cloud.push(cloud.seal(listOf(4, second), { generation: 1 }));
    await reported({ problem: expect.stringContaining('not newer') });
    cloud.push(cloud.seal(listOf(6, second), { generation: 1 }));
    await reported({ sequence: 6, running: '1.34.1' });
  });
});

describe.concurrent('faults', () => {
  test('with the cloud away, and across restarts, a bad release is rolled back for good', async (context) => {
    const { cloud, cluster, events, restart, reported } = await settled(context);
    cluster.set({ fares: (version) => (version === '1.34.1' ? 'failed' : 'healthy') });
    cloud.assign(listOf(6, second));
    await context.expect.poll(() => cluster.target?.release.version).toBe('1.34.1');
    context.expect(cloud.reports.map(({ outcome }) => outcome?.release)).toContain('1.34.1');
    cloud.connected = false;
    await restart(() => cluster.set({ config: HASTY }));
    await context.expect.poll(() => cluster.target?.release.version).toBe('1.34.0');

    await restart(() => cluster.set({ fares: () => 'healthy' }));
    cloud.connected = true;
    await reported({ running: '1.34.0', outcome: { release: '1.34.1', state: 'failed' } });
    context.expect(events.filter((event) => event === 'rolled_back')).toHaveLength(1);
  });

  test('with the cloud away, a restarted updater deletes nothing and still repairs', async (context) => {
    const { cloud, cluster, restart } = await settled(context);
    const before = { files: new Map(cluster.files), target: cluster.target, managerImage: cluster.managerImage };
    cloud.connected = false;
    await restart(() => Object.assign(cluster, { managerImage: undefined, target: undefined }));
    await context.expect.poll(() => cluster).toMatchObject(before);
  });

  test('files that were deleted from the cluster are fetched again', async (context) => {
    const { cluster, restart } = await settled(context);
    const files = new Map(cluster.files);
    await restart(() => cluster.files.clear());
    await context.expect.poll(() => cluster.files).toEqual(files);
  });

  test('a list that cannot be downloaded at first is asked for again', async (context) => {
    const { cloud, reported, healthyOn } = await settled(context);
    const list = listOf(6, second);
    cloud.assign(list);
    cloud.files.delete(list.digest);
    await reported({ problem: 'cannot take an assignment: the download failed' });
    cloud.files.set(list.digest, list.bytes);
    await healthyOn(second);
  });

  test('while the API server is away, nothing is called healthy', async (context) => {
    const { cluster, reported, healthyOn } = await settled(context);
    cluster.set({ reachable: false });
    await reported({ problem: expect.stringContaining('does not answer'), outcome: { state: 'progressing' } });
    cluster.set({ reachable: true });
    await healthyOn(first);
  });
});

describe.concurrent('housekeeping', () => {
  test('old bundles, lists and assignments are collected', async (context) => {
    const { cloud, cluster, healthyOn } = await settled(context);
    const list = listOf(6, second);
    const sealed = cloud.assign(list);
    await healthyOn(second);
    const needed = new Set([second.ref.digest, list.digest, digestOf(sealed)]);
    await context.expect.poll(() => new Set(cluster.files.keys())).toEqual(needed);
  });

  test('common manifests follow the list, but not while the cluster is paused', async (context) => {
    const { cloud, cluster, reported } = await settled(context);
    const common = [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'audit' } }];
    cloud.assign(listOf(6, first, key, { common }));
    await context.expect.poll(() => [...cluster.common.keys()]).toEqual(['Namespace audit']);
    cluster.set({ config: { paused: 'true' } });
    await reported({ paused: true });
    cloud.assign(listOf(7, first));
    await reported({ sequence: 7 });
    context.expect(cluster.common.size).toBe(1);
    cluster.set({ config: {} });
    await context.expect.poll(() => cluster.common.size).toBe(0);
  });

  test('a nudge brings a report although nothing has changed', async (context) => {
    const { cloud } = await settled(context);
    const [count, last] = [cloud.reports.length, cloud.lastReport];
    cloud.nudge();
    await context.expect.poll(() => cloud.reports.slice(count)).toEqual([last]);
  });
});
