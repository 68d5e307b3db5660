import { IncomingMessage, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import { Readable } from 'node:stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { KUBELET } from '../../../../edge-agent/proxy/caller.ts';
import { HeldWrite } from '../../../../edge-agent/proxy/writes/held-write.ts';
import { KubeletLease } from '../../../../edge-agent/proxy/writes/kubelet-lease.ts';
import type { Transport } from '../../../../lib/net/http.ts';
import { timingFor } from '../../../../lib/protocol/timing.ts';
import { monotonicNow } from '../../../../lib/runtime/tasks.ts';
import { scratchFolder } from '../../../support/scratch-folder.ts';
import { openStore } from '../../cache/test-store.ts';

const timing = timingFor(50);

function renewal(): Promise<HeldWrite> {
  const request = new IncomingMessage(new Socket());
  for (const chunk of ['{}', null]) request.push(chunk);
  const { signal } = new AbortController();
  const asked = { method: 'PUT', path: '/', query: new URLSearchParams(), caller: KUBELET, signal };
  return HeldWrite.read({ ...asked, request, response: new ServerResponse(request) });
}

/** A Lease that kubelet has renewed once, and the cloud has since. */
async function carriedLease() {
  const server = { status: 200, renewals: 0 };
  const send: Transport = async () => {
    server.renewals++;
    return { status: server.status, headers: {}, body: Readable.from([Buffer.from('{}')]) };
  };
  const upstream = { reachable: true, refusesNode: false, transport: () => send };
  const store = await openStore(await scratchFolder());
  onTestFinished(() => store[Symbol.asyncDispose]());
  const lease = await KubeletLease.load(upstream, store, () => timing);
  const renew = async (): Promise<string> => {
    const before = server.renewals;
    const { status } = await lease.answer(await renewal());
    return `${status} from ${server.renewals > before ? 'the server' : 'the agent'}`;
  };
  await renew();
  lease.noteCarried(monotonicNow());
  return { lease, server, upstream, renew };
}

describe("kubelet's renewal in a metered pool", () => {
  it('is answered by the agent only while the cloud confirms its own', async () => {
    const { lease, renew } = await carriedLease();
    expect(await renew()).toBe('200 from the agent');
    lease.noteCarried(monotonicNow() - timing.carried);
    expect(await renew()).toBe('200 from the server');
  });

  it('rides no more once the API server turns the node away, until it takes a renewal again', async () => {
    const { lease, server, upstream, renew } = await carriedLease();
    [upstream.refusesNode, server.status] = [true, 401];
    expect([lease.mayRide, await renew()]).toEqual([false, '401 from the server']);
    [upstream.refusesNode, server.status] = [false, 200];
    expect([lease.mayRide, await renew()]).toEqual([false, '200 from the server']);
    expect(await renew()).toBe('200 from the agent');
  });
});
