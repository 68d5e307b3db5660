import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { type EndpointParts, MetricsEndpoint } from '../../../edge-agent/metrics/endpoint.ts';
import { metricsSettingsSchema } from '../../../edge-agent/metrics/settings.ts';
import { listen } from '../../../lib/net/listen.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { WELL } from './snapshot.ts';

const settingsSchema = metricsSettingsSchema(z.string());
const CUT_OFF = { ...WELL.status, apiServer: 'unreachable' } as const;

/** Its port is taken at first, which it must outlast. */
async function start(parts: Partial<EndpointParts> = {}, tokenFile?: string) {
  const [squatter, scope, log] = [createServer(), new Scope(), createLogger('silent')];
  const port = await listen(squatter, { host: '127.0.0.1', port: 0 }, 'a test');
  vi.spyOn(log, 'warn').mockImplementationOnce(() => void squatter.close());
  const usual = { status: () => WELL.status, metrics: async () => 'a 1\n', probe: async () => {}, log };
  const settings = settingsSchema.parse({ port, tokenFile });
  const running = new MetricsEndpoint({ ...usual, settings, ...parts }).run(scope.signal);
  onTestFinished(() => {
    scope.abort();
    return running;
  });
  const ask = async (path: string, token?: string, method = 'GET'): Promise<string> => {
    const headers = token ? { authorization: `Bearer ${token}` } : undefined;
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method, headers });
    return `${response.status} ${await response.text()}`;
  };
  await vi.waitUntil(() => !squatter.listening, 20_000);
  await vi.waitFor(() => ask('/'), 20_000);
  return ask;
}

describe('the metrics port', () => {
  it('serves metrics and health, and refuses the rest', async () => {
    const ask = await start();
    expect([await ask('/metrics?a=b'), await ask('/livez')]).toEqual(['200 a 1\n', '200 [+]proxy ok\nok\n']);
    expect(await ask('/readyz')).toMatch(/^200 (\[\+\][a-z-]+ ok\n){6}ok\n$/);
    expect([await ask('/debug'), await ask('/metrics', '', 'POST')].join()).toMatch(/^404 .*,405 /s);
  });

  it("is ready offline only with something to answer from, and live only if kubelet's port answers", async () => {
    const status = vi.fn<EndpointParts['status']>(() => CUT_OFF);
    const ask = await start({ status, probe: () => Promise.reject(new Error('refused')) });
    expect(await ask('/readyz')).toMatch(/^200 .*\[!\]api-server degraded/s);
    status.mockReturnValue({ ...CUT_OFF, store: { ...CUT_OFF.store, cacheBytes: 0 } });
    expect(await ask('/readyz')).toMatch(/^503 \[-\]answers failed/);
    expect(await ask('/livez')).toMatch(/^503 .*does not answer: refused/);
  });

  it('gives metrics and reasons only for the token in its file, which may be missing or replaced', async () => {
    const dir = await mkdtemp(join(tmpdir(), 'rockpool-metrics-'));
    onTestFinished(() => rm(dir, { recursive: true }));
    const file = join(dir, 'token');
    const ask = await start({ status: () => CUT_OFF }, file);
    expect(await ask('/metrics', 'one')).toMatch(/^401/);
    await writeFile(file, 'one\n');
    expect([await ask('/metrics', 'one'), await ask('/metrics')].join()).toMatch(/^200 .*,401 /s);
    expect(await ask('/readyz')).toContain('api-server degraded: reason withheld');
    expect(await ask('/readyz', 'one')).toContain('api-server degraded: it is out of reach');
    await writeFile(file, '');
    expect(await ask('/metrics', 'one')).toMatch(/^401/);
  });

  it.each([
    [{ host: '0.0.0.0' }, 'Give a tokenFile too'],
    [{ certFile: 'a' }, 'both certFile and keyFile'],
  ])('refuses the settings %j', (settings, message) => {
    expect(() => settingsSchema.parse(settings)).toThrow(message);
  });
});
