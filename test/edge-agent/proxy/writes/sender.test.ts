import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { Outbox } from '../../../../edge-agent/cache/outbox.ts';
import { KUBELET } from '../../../../edge-agent/proxy/caller.ts';
import { runSender } from '../../../../edge-agent/proxy/writes/sender.ts';
import type { Transport } from '../../../../lib/net/http.ts';
import { timingFor } from '../../../../lib/protocol/timing.ts';
import { createLogger } from '../../../../lib/runtime/log.ts';
import { Notifier, Scope } from '../../../../lib/runtime/tasks.ts';
import { scratchFolder } from '../../../support/scratch-folder.ts';
import { openStore } from '../../cache/test-store.ts';

it("has one write of a hundred under way at a time, so that a neighbour's heartbeat queues behind no more", async () => {
  await using store = await openStore(await scratchFolder());
  const outbox = await Outbox.load(store);
  for (let pod = 0; pod < 100; pod++) {
    await outbox.put({ kind: 'pod', owner: KUBELET.id, path: `/pods/${pod}/status`, content: { status: {} } }, 'lazy');
  }
  let underWay = 0;
  const seen: number[] = [];
  const send: Transport = async () => {
    seen.push(++underWay);
    await setImmediate();
    underWay--;
    return { status: 200, headers: {}, body: Readable.from([Buffer.from('{}')]) };
  };
  const upstream = { changed: new Notifier(), isConnected: true, isInDoubt: () => false, transport: () => send };
  const lease = { changed: new Notifier(), isHeardSince: () => true };
  const callers = { standingFor: () => [KUBELET] };
  using scope = new Scope();
  const parts = { outbox, upstream, lease, callers, timing: () => timingFor(50), log: createLogger('silent') };
  const running = runSender(parts, scope.signal);

  await expect.poll(() => outbox.size).toBe(0);
  scope.abort();
  await running;
  expect(seen).toEqual(Array(100).fill(1));
});
