import { Readable } from 'node:stream';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Access } from '../../../edge-agent/proxy/access.ts';
import type { Caller } from '../../../edge-agent/proxy/caller.ts';
import { SERVICES } from '../../../lib/kube/resources.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { openStore } from '../cache/test-store.ts';

const timing = timingFor(50);
const WATCH = { verb: 'watch', resource: SERVICES };
const LAP = { after: '1', ms: 420_000 };
const pod = (credential: string): Caller => ({ kind: 'bearer', id: 'account', credential });

/** A pod has watched for one lap, during which its right was withdrawn. */
async function afterOneLap() {
  const store = await openStore(await scratchFolder());
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(async () => {
    vi.useRealTimers();
    await store[Symbol.asyncDispose]();
  });
  const status = { allowed: true };
  const send = async () => ({
    status: 201,
    headers: {},
    body: Readable.from([Buffer.from(JSON.stringify({ status }))]),
  });
  const access = await Access.load({ transport: () => send }, store, () => timing);
  const lap = async (): Promise<string> => {
    const verdict = await access.check(pod('own'), WATCH, LAP);
    vi.advanceTimersByTime(LAP.ms);
    access.noteLap(pod('own'), WATCH);
    return verdict;
  };
  await lap();
  status.allowed = false;
  return { access, lap };
}

describe('a right that is withdrawn under a watch of the replica', () => {
  it('lasts for the laps that end within an hour of its review', async () => {
    const { lap } = await afterOneLap();
    let laps = 1;
    while ((await lap()) === 'allowed' && laps < 20) laps++;
    expect(laps).toBe(8);
  });

  it.each([
    ['a list', pod('own'), { ...WATCH, verb: 'list' }, undefined, 0],
    ['a watch that is no lap', pod('own'), WATCH, undefined, 0],
    ['another token', pod('other'), WATCH, LAP, 0],
    ['a lap after a pause', pod('own'), WATCH, LAP, timing.reply],
  ])('is gone for %s', async (_, caller, action, lap, pauseMs) => {
    const { access } = await afterOneLap();
    vi.advanceTimersByTime(pauseMs);
    expect(await access.check(caller, action, lap)).toBe('denied');
  });
});
