import { expect, test } from 'vitest';
import { readStatusPages } from '../../../../lib/operator/status/pages.ts';

test('when ranges fail, the caller gets one of their errors, and the other ranges are not asked for', async () => {
  const clusters = [...'abcdefgh'].map((name) => ({ name }));
  const refusal = new Error('the API is down');
  let refused = 0;
  const reading = readStatusPages({}, async ({ after }) => {
    if (!after) return { clusters, pools: [], next: 'a/shop' };
    refused++;
    throw refusal;
  });
  await expect(reading).rejects.toBe(refusal);
  expect(refused).toBeLessThan(clusters.length / 2);
});
