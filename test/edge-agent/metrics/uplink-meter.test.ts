import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { Cipher } from '../../../edge-agent/cache/cipher.ts';
import { Store } from '../../../edge-agent/cache/store.ts';
import { UplinkMeter } from '../../../edge-agent/metrics/uplink-meter.ts';
import type { Counts } from '../../../lib/protocol/notes/statements.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { createLogger } from '../../../lib/runtime/log.ts';

it("carries a device's totals over restarts, and does not charge them to the next enrolment", async () => {
  const [dir, cipher] = [await mkdtemp(join(tmpdir(), 'rockpool-meter-')), new Cipher(randomBytes(32))];
  onTestFinished(() => rm(dir, { recursive: true }));
  async function run(device: string, used: number): Promise<Counts> {
    await using store = await Store.open(dir, cipher, createLogger('silent'));
    const meter = await UplinkMeter.load(store, { used, saved: -1 }, () => timingFor(50));
    await meter.read(device);
    return await meter.read(device);
  }
  const { meter } = await run('a', 100);
  expect(await run('a', 20)).toEqual({ meter, used: 120, saved: -2 });
  expect(await run('b', 3)).toEqual({ meter: expect.not.stringContaining(meter), used: 3, saved: -1 });
});
