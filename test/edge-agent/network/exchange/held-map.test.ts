// Which maps a node takes, and which it keeps across a restart.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { HeldMap } from '../../../../edge-agent/network/exchange/held-map.ts';
import { mapPath } from '../../../../edge-agent/network/exchange/map-path.ts';
import { joinNetwork } from '../../../../edge-agent/network/exchange/participant.ts';
import { packMap, sealMap } from '../../../../lib/protocol/network/sealed-map.ts';
import { deriveClusterKey } from '../../../../lib/protocol/signatures.ts';
import { writeAtomically } from '../../../../lib/runtime/files.ts';
import { createLogger } from '../../../../lib/runtime/log.ts';
import { Notifier, Scope } from '../../../../lib/runtime/tasks.ts';

const clusterKey = deriveClusterKey('secret', 'uid');
const enrolment = { cluster: 'shops', pool: 'leeds' };
const owner = { identity: { clusterKey, enrolment }, log: createLogger('silent') };

const sealed = (version: number, fields: object = {}, key = clusterKey): Buffer =>
  sealMap({ ...enrolment, version, nodes: [], gateways: [], remotes: [], ...fields }, key);

let dir: string;
let held: HeldMap;
beforeEach(async () => {
  dir = await mkdtemp(join(tmpdir(), 'rockpool-map-'));
  held = await HeldMap.load(dir, owner);
  held.offer(packMap(sealed(5)));
});
afterEach(() => rm(dir, { recursive: true }));

test('a late, older map never wins, even after a restart', async () => {
  using scope = new Scope();
  const saving = held.run(scope.signal);
  expect(held.offer(packMap(sealed(7)))).toBe('adopted');
  scope.abort();
  await saving;
  const restarted = await HeldMap.load(dir, owner);
  expect([restarted.offer(packMap(sealed(6))), restarted.version]).toEqual(['old', 7]);
});

test('a step counts only from the version that is held', () => {
  expect(held.offer(packMap(sealed(8), sealed(7)), 7)).toBe('out of step');
  expect(held.offer(packMap(sealed(7), sealed(5)), 5)).toBe('adopted');
  expect([held.offer(packMap(sealed(7), sealed(5)), 5), held.version]).toEqual(['old', 7]);
});

test.each([
  ['with another signature', packMap(sealed(9, {}, deriveClusterKey('secret', 'other'))), /signature/],
  ["that is another pool's", packMap(sealed(9, { pool: 'york' })), /for pool "shops\/york"/],
  ['that is cut short', packMap(sealed(9)).subarray(0, 50), /damaged/],
])('a map %s is refused', (_, packed, message) => {
  expect(() => held.offer(packed)).toThrow(message);
  expect(held.version).toBe(5);
});

test('one bad record is skipped and reported, and the rest is taken', () => {
  const york = { cluster: 'shops', pool: 'york', ranges: ['10.244.9.0/24'], gateways: [] };
  held.offer(packMap(sealed(6, { remotes: [{ ...york, pool: 'hull', ranges: ['10.244.1.0/33'] }, york] })));
  expect(held.map?.remotes).toEqual([york]);
  expect(held.skipped).toEqual([expect.stringMatching(/pool "shops\/hull" is skipped: ranges/)]);
});

test("a skipped record is among the problems in the node's status", async () => {
  const hull = { cluster: 'shops', pool: 'hull', ranges: ['10.244.1.0/33'], gateways: [] };
  await writeAtomically(mapPath(dir), sealed(6, { remotes: [hull] }));
  const config = { node: 'a', stateDir: dir, lan: { host: '127.0.0.1' } };
  const participant = await joinNetwork(config, { ...owner, peers: { live: [], changed: new Notifier() } });
  expect(participant.status.problems).toEqual([expect.stringMatching(/pool "shops\/hull" is skipped/)]);
});

test('a damaged file counts as no map', async () => {
  await writeAtomically(mapPath(dir), sealed(5).fill(0, 80, 81));
  expect((await HeldMap.load(dir, owner)).map).toBeUndefined();
});
