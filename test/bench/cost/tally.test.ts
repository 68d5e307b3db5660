import { expect, it } from 'vitest';
import { z } from 'zod';
import { naiveUsdPerNode } from '../../../bench/cost/report.ts';
import { Tally } from '../../../bench/cost/tally.ts';
import { wiring } from '../../../functions/wiring.ts';
import { TestRegistry } from '../../functions/operator/test-registry.ts';
import { testInvocation } from '../../support/platform.ts';

it("bills a device's message by size, and for its longest chain of calls", async () => {
  await using registry = await TestRegistry.start();
  const tally = new Tally();
  const things = { name: 'things', schema: z.string() };
  const handler = tally.watch('poolReport', ({ table, publisher }) => async () => {
    await table.put(things, 'a', 'x'.repeat(5000), undefined);
    await Promise.all([table.get(things, 'a'), table.get(things, 'absent')]);
    await publisher.publish('topic', Buffer.alloc(6000));
  })(registry.platform);
  await handler({ topic: 'topic', payload: Buffer.alloc(10).toString('base64') }, testInvocation());

  const { memoryMb } = wiring.poolReport;
  expect(Object.fromEntries(tally.take())).toEqual({
    'IoT messages': 1 + 2,
    'IoT rules and actions': 2,
    'Lambda requests': 1,
    'Lambda GB-seconds': expect.closeTo(((memoryMb / 1024) * (5 + 5 + 25 + 17_690 / memoryMb)) / 1000, 6),
    'DynamoDB write units': 5,
    'DynamoDB read units': 2 + 1,
  });
  expect(tally.take().size).toBe(0);
});

it('prices a heartbeat from each node at 0.57 a month', () => expect(naiveUsdPerNode()).toBeCloseTo(0.57, 2));
