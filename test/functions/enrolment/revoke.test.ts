import { expect, test, vi } from 'vitest';
import { nodeClaimsOf } from '../../../functions/enrolment/items.ts';
import { LEASES, STATES } from '../../../functions/pools/items.ts';
import { reportHandler } from '../../../functions/pools/report-handler.ts';
import { CLUSTERS } from '../../../functions/registry/items.ts';
import { getNode, listNodes, removeNode, replaceNode, revokeNode, rotateNode } from '../../../lib/operator/nodes.ts';
import { createSigningRequest, generateKey } from '../../../lib/pki/certificates.ts';
import type { Enrolment } from '../../../lib/protocol/enrolment.ts';
import { decodeMessage, encodeMessage } from '../../../lib/protocol/envelope.ts';
import { cloudMessageSchema, type Report } from '../../../lib/protocol/messages.ts';
import { deviceTopic, uplinkTopic } from '../../../lib/protocol/topics.ts';
import { testInvocation } from '../../support/platform.ts';
import { MANY_ROUNDS_MS, refusal, TestRegistry } from '../operator/test-registry.ts';
import { isAdmittedByBroker, petition, TestDevice } from './test-device.ts';

vi.setConfig({ testTimeout: MANY_ROUNDS_MS });

const till = { cluster: 'shops', name: 'till' };
const HOUR_MS = 3600_000;

/** As if the broker had let the message through. Gives the cloud's answer. */
async function report({ platform }: TestRegistry, sender: Enrolment, type: Report['type'], epoch: number) {
  const message: Report = { type, id: 1, epoch, roster: Number.MAX_SAFE_INTEGER };
  const payload = encodeMessage(message).toString('base64');
  const event = { payload, topic: uplinkTopic(sender, 'pool'), clientId: sender.device, receivedAt: platform.now() };
  await reportHandler(platform)(event, testInvocation());
  const answer = platform.published.findLast(({ topic }) => topic === deviceTopic(sender));
  return answer && decodeMessage(answer.payload, cloudMessageSchema);
}

async function enrolled(registry: TestRegistry, node: string, token?: string) {
  const device = await TestDevice.of(registry, node);
  const { enrolment, key } = await device.enrol(token ?? (await registry.token()));
  return { device, enrolment, key };
}

test('a revoked leader is refused while the broker still admits it, and another leads at once', async () => {
  await using registry = await TestRegistry.withPool();
  const [leader, other] = [await enrolled(registry, 'till'), await enrolled(registry, 'other')];
  await report(registry, leader.enrolment, 'claim', 0);
  registry.beforeCall = (call) => call === 'devices.remove' && Promise.reject(new Error('IoT Core is slow'));
  await expect(revokeNode(registry.operator, till)).rejects.toThrow();

  expect(isAdmittedByBroker(registry, leader.enrolment)).toBe(true);
  expect(await report(registry, leader.enrolment, 'renew', 1)).toMatchObject({ type: 'refusal' });
  await report(registry, other.enrolment, 'claim', 1);
  expect((await registry.operator.status()).pools).toMatchObject([{ leader: 'other', epoch: 2 }]);
});

test('a revoked device has no way back, and its name stays taken', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator } = registry;
  const shared = await operator.createToken({ cluster: 'shops', pool: 'shop', maxUses: 5 });
  const { device, enrolment, key } = await enrolled(registry, 'till', shared.token);
  const signingRequest = await createSigningRequest(generateKey(), 'device');
  expect(await revokeNode(operator, till)).toMatchObject({ node: { state: 'revoked' }, revokedTokens: [shared.id] });

  const from = { cluster: 'shops', node: 'till' };
  expect((await petition(registry, { ...from, type: 'rotate', signingRequest }, key)).status).toBe(403);
  expect((await petition(registry, { ...from, type: 'recover', signingRequest }, key)).status).toBe(403);
  await expect(device.enrol(shared.token)).rejects.toThrow(/has been revoked/);
  await expect(device.enrol(await registry.token())).rejects.toThrow(/key has been revoked/);
  expect(await registry.enrol(shared.token, 'alias')).toMatchObject(refusal(403, /has been revoked/));
  expect(await registry.enrol(await registry.token(), 'till')).toMatchObject(refusal(409, /--replace till/));
  expect(await device.leave()).toEqual({ outcome: 'absent', warnings: [expect.stringContaining('node remove till')] });
  await expect(rotateNode(operator, till)).rejects.toMatchObject(refusal(409, /is revoked/));
  expect(await listNodes(operator, till)).toMatchObject([{ name: 'till', state: 'revoked' }]);
  expect([isAdmittedByBroker(registry, enrolment), registry.devices.size]).toEqual([false, 0]);
});

test('a revocation at any step of a rotation leaves no certificate', async () => {
  await using registry = await TestRegistry.withPool();
  for (let step = 0, interrupted = true; interrupted; step++) {
    const node = `till-${step}`;
    const { key } = await enrolled(registry, node);
    const signingRequest = await createSigningRequest(generateKey(), 'device');
    let left = step;
    registry.beforeCall = () => left-- === 0 && revokeNode(registry.operator, { ...till, name: node });
    const { status } = await petition(registry, { type: 'rotate', cluster: 'shops', node, signingRequest }, key);
    registry.beforeCall = () => {};
    interrupted = status !== 200;
    expect(registry.devices.size).toBe(0);
  }
});

test('a replacement takes the name and nothing else does, whichever step its enrolment crashed at', async () => {
  await using registry = await TestRegistry.withPool();
  let present = (await enrolled(registry, 'till')).enrolment;
  for (let step = 0, crashed = true; crashed; step += 3) {
    const { token } = (await replaceNode(registry.operator, till)).token;
    expect(isAdmittedByBroker(registry, present)).toBe(false);
    expect(await registry.enrol(token, 'other')).toMatchObject(refusal(403, /is for the node "till"/));
    // The dead box's Node is still there, and vouches for nobody.
    registry.apiServer.nodes.set('till', {});
    const device = await TestDevice.of(registry, 'till');
    crashed = await registry.crashAfter(step, () => device.enrol(token));
    present = (await device.enrol(token)).enrolment;
    expect(await listNodes(registry.operator, till)).toMatchObject([{ device: present.device, state: 'joining' }]);
    expect(Object.keys(await registry.stored()).filter((key) => /^(node|device)\//.test(key))).toHaveLength(2);
  }
});

test('a removed node leaves nothing and cannot use its spent token, whichever step the removal crashed at', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, platform } = registry;
  for (let step = 0, crashed = true; crashed; step++) {
    const token = await registry.token();
    const { device, enrolment } = await enrolled(registry, 'till', token);
    await report(registry, enrolment, 'claim', (await operator.status()).pools[0]?.epoch ?? 0);
    crashed = await registry.crashAfter(step, () => removeNode(operator, till));
    await removeNode(operator, till);

    await expect(device.enrol(token)).rejects.toThrow(/no uses left/);
    const left = [await registry.stored(), await platform.table.query(LEASES), await platform.table.query(STATES)];
    expect(JSON.stringify(left)).not.toMatch(new RegExp(`"till"|${enrolment.device}`));
    expect(registry.devices.size).toBe(0);
  }
  await expect(getNode(operator, till)).rejects.toMatchObject(refusal(404, /node list/));
});

test('a token that was to replace a node goes when the node is removed instead', async () => {
  await using registry = await TestRegistry.withPool();
  await enrolled(registry, 'till');
  const { token } = (await replaceNode(registry.operator, till)).token;
  await removeNode(registry.operator, till);
  expect(await registry.enrol(token, 'till')).toMatchObject(refusal(403, /not known/));
});

test("a device withdraws however far its enrolment got, and gets its token's use back", async () => {
  await using registry = await TestRegistry.withPool();
  const token = await registry.token();
  const before = { ...(await registry.stored()), 'pool shops/shop': expect.objectContaining({ members: [] }) };
  for (let step = 0, crashed = true; crashed; step++) {
    const device = await TestDevice.of(registry, 'till');
    crashed = await registry.crashAfter(step, () => device.enrol(token));
    // The function that died may be running for all the cloud knows, until its time is up.
    registry.platform.clock.offsetMs += 60_000;
    await registry.crashAfter(step, () => device.leave());
    await device.leave();
    expect([await registry.stored(), registry.devices.size]).toEqual([before, 0]);
    expect(await device.files.keys()).toEqual([]);
  }
});

test('a slow withdrawal that the same key overtakes leaves no member unpaid for, or beyond revocation', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, platform } = registry;
  for (let step = 0, overtaken = true; overtaken; step++) {
    const [node, key] = [`till-${step}`, generateKey()];
    const { id, token } = await operator.createToken({ cluster: 'shops', pool: 'shop' });
    const withdraw = () => petition(registry, { type: 'leave', cluster: 'shops', node }, key);
    await registry.enrol(token, node, key);
    let left = step;
    registry.beforeCall = async () => {
      if (left-- !== 0) return;
      await withdraw();
      platform.clock.offsetMs += 1000;
      expect((await registry.enrol(token, node, key)).status).toBe(200);
    };
    await withdraw();
    registry.beforeCall = () => {};
    overtaken = left < 0;

    const members = (await operator.status()).pools[0]?.nodes.map(({ name }) => name) ?? [];
    expect((await listNodes(operator, till)).map(({ name }) => name)).toEqual(members);
    expect((await operator.listTokens({})).find((each) => each.id === id)?.uses).toBeGreaterThanOrEqual(members.length);
    // Claims that the slow request spared may be those of an enrolment that is still running.
    platform.clock.offsetMs += 60_000;
    await removeNode(operator, { ...till, name: node });
    expect([(await operator.status()).pools[0]?.nodes, registry.devices.size]).toEqual([[], 0]);
  }
});

test('a member that has lost its claim can still be listed, revoked and removed', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, platform } = registry;
  const { enrolment } = await enrolled(registry, 'till');
  const uid = (await platform.table.get(CLUSTERS, 'shops'))?.value.uid ?? '';
  await platform.table.delete(nodeClaimsOf(uid), 'till');

  expect(await listNodes(operator, till)).toMatchObject([{ name: 'till', device: enrolment.device }]);
  await revokeNode(operator, till);
  expect(isAdmittedByBroker(registry, enrolment)).toBe(false);
  await removeNode(operator, till);
  expect(JSON.stringify(await registry.stored())).not.toContain(enrolment.device);
});

test('only its own key makes a node leave, and after an hour its token stays spent', async () => {
  await using registry = await TestRegistry.withPool();
  const token = await registry.token();
  const [{ device }, neighbour] = [await enrolled(registry, 'till', token), await enrolled(registry, 'other')];
  const forged = await petition(registry, { type: 'leave', cluster: 'shops', node: 'till' }, neighbour.key);
  expect([forged.body, registry.devices.size]).toEqual([{ outcome: 'absent', warnings: [] }, 2]);

  registry.platform.clock.offsetMs = 2 * HOUR_MS;
  expect(await device.leave()).toEqual({ outcome: 'removed', warnings: [] });
  await expect(device.enrol(token)).rejects.toThrow(/no uses left/);
  expect((await device.enrol(await registry.token())).enrolment.node).toBe('till');
});

test('a removed pool takes its revoked nodes with it', async () => {
  await using registry = await TestRegistry.withPool();
  await registry.enrol(await registry.token(), 'till');
  await revokeNode(registry.operator, till);
  await registry.operator.removePool({ cluster: 'shops', name: 'shop', force: true });
  expect(Object.keys(await registry.stored())).toEqual(['cluster shops']);
  expect(registry.apiServer.patchedNodes).toEqual(new Set(['till']));
});

test('no name is given out while the API server cannot say whether it is taken', async () => {
  await using registry = await TestRegistry.withPool();
  const token = await registry.token();
  const before = await registry.stored();
  registry.apiServer[Symbol.dispose]();
  expect(await registry.enrol(token, 'till')).toMatchObject(refusal(503, /cannot ask the cluster's API server/));
  expect(await registry.stored()).toEqual(before);
});
