import { describe, expect, it } from 'vitest';
import { objectIn } from '../../../../edge-agent/proxy/writes/held-write.ts';
import { StatusBeats } from '../../../../edge-agent/proxy/writes/status-beats.ts';
import { readObject } from '../../../../lib/kube/object.ts';

const ready = { type: 'Ready', status: 'True', lastHeartbeatTime: 'then' };
const node = { metadata: { name: 'a', resourceVersion: '7' }, status: { conditions: [ready] } };
const beat = {
  '$setElementOrder/conditions': [{ type: 'Ready' }],
  conditions: [{ type: 'Ready', lastHeartbeatTime: 'now' }],
};

function stage() {
  const world = { isCarried: true, hasCopy: true, minutes: 0 };
  const copy = async () => (world.hasCopy ? readObject(Buffer.from(JSON.stringify(node))) : undefined);
  const beats = new StatusBeats(world, copy, () => world.minutes * 60_000);
  const contentType = 'application/strategic-merge-patch+json';
  const patch = async (status: object): Promise<unknown> => {
    const reply = await beats.spare({ contentType, body: Buffer.from(JSON.stringify({ status })) });
    return reply ? objectIn(reply) : 'sent';
  };
  return { world, patch };
}

describe("a patch of the Node's status", () => {
  it('that only gives the time is answered here, but for one an hour', async () => {
    const { world, patch } = stage();
    const answer = { ...node, status: { conditions: [{ ...ready, lastHeartbeatTime: 'now' }] } };
    const outcomes = [];
    for (world.minutes of [5, 55, 60, 65]) outcomes.push(await patch(beat));
    expect(outcomes).toEqual([answer, answer, 'sent', answer]);
  });

  it('is sent if it says anything else', async () => {
    const { patch } = stage();
    expect(await patch({ ...beat, conditions: [{ ...ready, status: 'False' }] })).toBe('sent');
    expect(await patch({ ...beat, images: [] })).toBe('sent');
  });

  it.each([{ isCarried: false }, { hasCopy: false }])('is sent when %j', async (change) => {
    const { world, patch } = stage();
    Object.assign(world, change);
    expect(await patch(beat)).toBe('sent');
  });
});
