// AWS at its worst, met by the bundle's own SDK: throttles, lost answers, short pages, and deaths between any two calls.

import { createPrivateKey } from 'node:crypto';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { askCloud, enrol } from '../../lib/link/enrol.ts';
import type { OperatorClient } from '../../lib/operator/client.ts';
import { getNode } from '../../lib/operator/nodes.ts';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import { createSigningRequest, generateKey } from '../../lib/pki/certificates.ts';
import type { Enrolment } from '../../lib/protocol/enrolment.ts';
import { encodeMessage } from '../../lib/protocol/envelope.ts';
import { departureSchema, signPetition } from '../../lib/protocol/petition.ts';
import { uplinkTopic } from '../../lib/protocol/topics.ts';
import type { Account } from './account.ts';
import { without } from './iam.ts';
import type { Rig } from './rig.ts';

const cluster = 'faults';

/** A name of 253 characters, with dots. */
const longNameIn = (pool: string): string => [pool.padEnd(61, 'n'), ...Array(3).fill('n'.repeat(63))].join('.');

export function describeFaults(rig: Rig): void {
  describe('nothing is lost', () => {
    let account: Account;
    let operator: OperatorClient;
    let pools = 0;

    beforeAll(async () => {
      account = rig.account;
      operator = account.clientOf('operator');
      await addCluster(operator, rig.plane.admin, { name: cluster, enable: ['addons'] });
      return () => operator[Symbol.dispose]();
    });
    beforeEach(() => {
      account.gateway.faultOf = () => undefined;
      account.gateway.pageSize = 1000;
      account.gateway.policies.clear();
      account.bus.fails = () => false;
    });

    /** A new pool, and the request by which its one node enrols with a token of one use. */
    async function newPool(): Promise<{ pool: string; key: string; join(): Promise<Enrolment> }> {
      const pool = `pool-${++pools}`;
      await operator.putPool({ cluster, name: pool });
      const { token } = await operator.createToken({ cluster, pool, maxUses: 1 });
      rig.secrets.push(token);
      const key = generateKey();
      const request = { token, signingRequest: await createSigningRequest(key, 'node') };
      const { url, ca } = account.apiEndpoint;
      return {
        pool,
        key,
        join: () => enrol(new URL(url), { ...request, node: longNameIn(pool) }, { tls: { ca } }, rig.site.signal),
      };
    }

    function report(device: Enrolment, type: 'claim' | 'renew'): Promise<void> {
      const payload = encodeMessage({ type, id: Date.now(), epoch: type === 'claim' ? 0 : 1, roster: 0 });
      return account.broker.applyRules({ topic: uplinkTopic(device, 'pool'), clientId: device.device, payload });
    }

    const poolsIn = (type: string): unknown[] => account.eventsOf(type).map(({ pool }) => pool);
    const thingsIn = (pool: string): string[] =>
      [...account.registry.things].filter(([, attributes]) => attributes.pool === pool).map(([name]) => name);
    /** Those with which a device can connect. */
    const liveCertificates = (): string[] =>
      [...account.registry.certificates.values()]
        .filter(({ status, policies }) => status === 'ACTIVE' && policies.size > 0)
        .map(({ pem }) => pem);

    async function expectEnrolled({ pool, node, device, certificate }: Enrolment): Promise<void> {
      expect(await getNode(operator, { cluster, name: node })).toMatchObject({ pool, device });
      expect(thingsIn(pool)).toEqual([device]);
      expect(liveCertificates()).toContain(certificate);
      expect(poolsIn('NodeEnrolled')).toContain(pool);
    }

    async function expectRemoved(devices: readonly Enrolment[]): Promise<void> {
      // A pool's events outlive it on purpose. The pool's suite shows that they go after a month.
      const items = (await account.table.contents()).filter((item) => !item.includes('"pk":{"S":"timeline'));
      for (const { pool, certificate } of devices) {
        expect(thingsIn(pool), pool).toEqual([]);
        expect(liveCertificates(), pool).not.toContain(certificate);
        expect(items.filter((item) => new RegExp(`["/]${pool}["/]`).test(item))).toEqual([]);
        expect(poolsIn('PoolRemoved')).toContain(pool);
      }
    }

    /**
     * Tells the story once for each call that the function makes. In each telling, `dying` runs an act during which
     * the function gets no further than that call, and whose outcome nobody hears.
     */
    async function atEveryCall(
      row: string,
      story: (dying: (act: () => Promise<unknown>) => Promise<void>) => Promise<void>,
    ): Promise<number> {
      for (let life = 0; ; life++) {
        let calls = 0;
        await story(async (act) => {
          account.gateway.faultOf = (by) => (by === row && ++calls > life ? 'failed' : undefined);
          await act().catch(() => {});
          account.gateway.faultOf = () => undefined;
        }).catch((error: unknown) => Promise.reject(new Error(`after ${row} made ${life} calls`, { cause: error })));
        if (calls <= life) return calls;
      }
    }

    it('when every kind of call is throttled, events fail one by one, and each page has one item', async () => {
      const throttled = new Set<string>();
      const refused = new Set<string>();
      const isFirst = (seen: Set<string>, what: string): boolean => !seen.has(what) && seen.add(what).size > 0;
      account.gateway.faultOf = (_, action) => (isFirst(throttled, action) ? 'throttled' : undefined);
      account.bus.fails = (entry) => isFirst(refused, JSON.stringify(entry));
      account.gateway.pageSize = 1;

      const devices = await Promise.all([1, 2, 3].map(async () => (await newPool()).join()));
      await Promise.all(devices.map((device) => report(device, 'claim')));
      for (const device of devices) await expectEnrolled(device);
      expect(poolsIn('LeaderChanged')).toEqual(expect.arrayContaining(devices.map(({ pool }) => pool)));
      await Promise.all(devices.map(({ pool }) => operator.removePool({ cluster, name: pool, force: true })));
      await expectRemoved(devices);
      expect([...throttled]).toEqual(
        expect.arrayContaining(['dynamodb:PutItem', 'events:PutEvents', 'iot:CreateThing']),
      );
      expect(refused.size).toBeGreaterThanOrEqual(12);
    });

    it('when the answer to each write is lost, so that the SDK repeats it', async () => {
      let writes = 0;
      account.gateway.faultOf = (_, action) =>
        action === 'dynamodb:PutItem' && writes++ % 2 === 0 ? 'unanswered' : undefined;
      await expect(operator.createPool({ cluster, name: 'made-once' })).resolves.toMatchObject({ outcome: 'created' });
      await expectEnrolled(await (await newPool()).join());
    });

    it('when the bus refuses an event outright: the next sweep sends it', async () => {
      const device = await (await newPool()).join();
      account.bus.fails = ({ DetailType }) => DetailType === 'LeaderChanged';
      await report(device, 'claim');
      expect(poolsIn('LeaderChanged')).not.toContain(device.pool);
      account.bus.fails = () => false;
      await account.bus.fireSchedules();
      await expect.poll(() => poolsIn('LeaderChanged')).toContain(device.pool);
    });

    it("when a device leaves at once, as a join that failed does: its token's use is given back", async () => {
      const { pool, key, join } = await newPool();
      const { node, certificate } = await join();
      const { url, ca } = account.apiEndpoint;
      const request = signPetition({ type: 'leave', cluster, node }, [createPrivateKey(key)]);
      await askCloud(
        new URL(url),
        { purpose: 'leave', request, answer: departureSchema },
        { tls: { ca } },
        rig.site.signal,
      );
      expect(liveCertificates()).not.toContain(certificate);
      expect(await operator.listTokens({ cluster })).toContainEqual(expect.objectContaining({ pool, uses: 0 }));
    });

    it('when enrol dies at any point, and the device asks again', async () => {
      const calls = await atEveryCall('enrol', async (dying) => {
        const { join } = await newPool();
        const before = liveCertificates().length;
        await dying(join);
        await expectEnrolled(await join());
        expect(liveCertificates()).toHaveLength(before + 1);
      });
      expect(calls).toBeGreaterThan(10);
    });

    it('when poolReport dies at any point, and the leader reports again', async () => {
      const calls = await atEveryCall('poolReport', async (dying) => {
        const device = await (await newPool()).join();
        await dying(() => report(device, 'claim'));
        await report(device, 'claim');
        await report(device, 'renew');
        expect(account.eventsOf('LeaderChanged').at(-1)).toMatchObject({ pool: device.pool, leader: device.node });
      });
      expect(calls).toBeGreaterThan(5);
    });

    it("when a pool's creation dies at any point, and the operator repeats it", async () => {
      await atEveryCall('operatorApi', async (dying) => {
        const pool = { cluster, name: `pool-${++pools}` };
        await dying(() => operator.putPool(pool));
        await operator.putPool(pool);
        expect(poolsIn('PoolCreated')).toContain(pool.name);
      });
    });

    it("when a pool's removal dies at any point, and the operator repeats it", async () => {
      const removed: Enrolment[] = [];
      const calls = await atEveryCall('operatorApi', async (dying) => {
        const device = await (await newPool()).join();
        const remove = (): Promise<unknown> => operator.removePool({ cluster, name: device.pool, force: true });
        await dying(remove);
        await remove();
        removed.push(device);
      });
      await expectRemoved(removed);
      expect(calls).toBeGreaterThan(10);
    });

    it('when a role lacks a permission: the function fails, a metric says so, and all is well once it is back', async () => {
      const { join } = await newPool();
      account.gateway.policies.set('enrol', without(account.stack.function('enrol').policy, 'iot:AttachPolicy'));
      const logged = account.lambda.logs.length;
      await expect(join()).rejects.toThrow('answered 500');
      const since = (): string =>
        account.lambda.logs
          .slice(logged)
          .map(({ line }) => line)
          .join('\n');
      await expect.poll(since).toMatch(/not authorized: iot:AttachPolicy.*"FailedAwsCalls":1/s);

      account.gateway.policies.clear();
      await expectEnrolled(await join());
    });
  });
}
