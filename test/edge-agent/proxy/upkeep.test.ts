import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { holdingId } from '../../../edge-agent/cache/holding.ts';
import { Holdings } from '../../../edge-agent/cache/holdings.ts';
import { Hours } from '../../../edge-agent/cache/hours.ts';
import { Access } from '../../../edge-agent/proxy/access.ts';
import { Callers } from '../../../edge-agent/proxy/callers.ts';
import { PodTokens, principalOf } from '../../../edge-agent/proxy/pod-tokens.ts';
import { Upkeep } from '../../../edge-agent/proxy/upkeep.ts';
import { Upstream } from '../../../edge-agent/proxy/upstream.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { createAuthority } from '../../../lib/pki/certificates.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { listOf, objectOf, rowsOf } from '../cache/story.ts';
import { openStore } from '../cache/test-store.ts';
import { CERTIFICATE_FILES, loadCredential, writeCertificate } from '../host/test-credential.ts';

const HOUR_MS = 3_600_000;

it('lets go of what nobody has come back for, by hours online and not by the date', async () => {
  const dir = await scratchFolder();
  await writeCertificate(dir, await createAuthority('system:node:till'));
  const timing = () => timingFor(50);
  const unanswered = (): Promise<never> => Promise.reject(new Error('no answer'));
  const apiServer = { ...CERTIFICATE_FILES, url: 'https://127.0.0.1:1', caFile: 'ca.crt' };
  const upstream = new Upstream(apiServer, await loadCredential(dir), unanswered, timing, createLogger('silent'));
  // Every review goes unanswered, so that only age takes anything away.
  vi.spyOn(upstream, 'transport').mockReturnValue(unanswered);
  const isConnected = vi.spyOn(upstream, 'isConnected', 'get').mockReturnValue(false);

  await using store = await openStore(dir);
  const hours = await Hours.load(store);
  const holdings = await Holdings.load(store, 2 ** 20, hours.now);
  const tokens = await PodTokens.load(store, new KubeClient(unanswered), hours.now);
  const callers = await Callers.load(store, tokens, 'local', hours.now);
  const access = await Access.load(upstream, store, timing);
  const keep = (owner: string, plural: string): Promise<void> => {
    const facts = { owner, question: listOf(plural), form: 'object' } as const;
    return holdings.keep(holdingId(owner, facts.question, 'object'), facts, rowsOf([objectOf('a', 1)]));
  };
  const pod = { namespace: 'shop', account: 'till', spec: {} };
  tokens.add(pod, 'token');
  const named = { ...listOf('configmaps'), namespace: 'shop', fieldSelector: 'metadata.name=a' };
  const facts = { owner: 'kubelet', question: named, form: 'object' } as const;
  await holdings.keep(holdingId('kubelet', named, 'object'), facts, rowsOf([objectOf('a', 1)]));
  await keep(principalOf(pod), 'leases');
  for (const plural of ['secrets', 'nodes', 'pods']) await keep('kubelet', plural);
  const held = (): string[] => holdings.find().map(({ meta }) => meta.question.resource.plural);

  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  onTestFinished(() => void vi.useRealTimers());
  using scope = new Scope();
  const running = new Upkeep({ upstream, holdings, access, callers, tokens, hours, timing }).run(scope.signal);
  const untilHour = async (hour: number): Promise<void> => {
    while (hours.now() < hour) await Promise.all([vi.advanceTimersByTimeAsync(HOUR_MS / 4), nextTurn()]);
  };
  await vi.advanceTimersByTimeAsync(30 * 24 * HOUR_MS);
  expect(hours.now()).toBe(0);

  isConnected.mockReturnValue(true);
  upstream.changed.notify();
  await untilHour(71);
  expect(held()).toEqual(['pods', 'nodes', 'secrets', 'leases', 'configmaps']);
  const ownPods = {
    owner: 'kubelet',
    question: { ...listOf('pods'), fieldSelector: 'spec.nodeName=till' },
    form: 'object',
  } as const;
  const spec = { containers: [{ name: 'app', envFrom: [{ configMapRef: { name: 'a' } }] }] };
  const row = Buffer.from(JSON.stringify({ metadata: { namespace: 'shop', name: 'a', uid: '1' }, spec }));
  await holdings.keep(holdingId('kubelet', ownPods.question, 'object'), ownPods, new Map([['shop/a', row]]));
  await untilHour(74);
  // The ConfigMap has not been read since the start, but the pod could not start again without it.
  expect(held()).toEqual(['pods', 'nodes', 'configmaps']);
  expect(await store.entries('token/')).toEqual(new Map());
  expect((await store.entries('row/')).size).toBe(3);
  scope.abort();
  await running;
});
