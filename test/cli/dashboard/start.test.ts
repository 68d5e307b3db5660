import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { type DashboardOptions, startDashboard } from '../../../cli/dashboard/start.ts';
import { OperatorClient } from '../../../lib/operator/client.ts';
import { InputError } from '../../../lib/runtime/errors.ts';
import { runCli } from '../run-cli.ts';
import type { Shops } from './shops.ts';
import { startShowcase } from './showcase.ts';

let shops: Shops;
beforeAll(async () => {
  shops = await startShowcase(4);
});
afterAll(() => shops[Symbol.asyncDispose]());

async function start(options: Partial<DashboardOptions> = {}) {
  const dashboard = await startDashboard({ name: 'test', connect: shops.connect, intervalMs: 3600_000, ...options });
  onTestFinished(() => dashboard[Symbol.asyncDispose]());
  const { origin, port, hash } = new URL(dashboard.link);
  const secret = hash.split('key=')[1] ?? '';
  const ask = async (path: string, headers: Record<string, string> = {}, method = 'GET') => {
    const sent = request(origin, { path, method, headers: { authorization: `Bearer ${secret}`, ...headers } }).end();
    const response: IncomingMessage = (await once(sent, 'response'))[0];
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  };
  const read = async (view: string) => JSON.parse((await ask(`/api/${view}`)).body);
  const value = (view: string) =>
    vi.waitFor(
      async () => {
        const reading = await read(view);
        expect(reading, reading.trouble).toHaveProperty('value');
        return reading.value;
      },
      { timeout: 30_000 },
    );
  return { origin, port, secret, ask, read, value };
}

describe('who may read', () => {
  test.each([
    ['has no secret', { authorization: '' }, 401],
    ['has a wrong secret', { authorization: 'Bearer guess' }, 401],
    ['names another host', { host: 'rebound.example' }, 403],
    ['names a host that only starts as loopback does', { host: '127.0.0.1.rebound.example' }, 403],
    ['comes from another port', { origin: 'http://127.0.0.1:1' }, 403],
    ['comes from a sandbox', { origin: 'null' }, 403],
  ])('a request that %s is refused, and causes no read', async (_, headers, status) => {
    const { ask } = await start();
    const before = shops.fleet.registry.requests.length;
    expect(await ask('/api/overview', headers)).toMatchObject({ status, body: expect.not.stringContaining('leeds') });
    expect(shops.fleet.registry.requests).toHaveLength(before);
  });

  test("one run's secret does not open another", async () => {
    const [one, other] = [await start(), await start()];
    expect((await other.ask('/api/overview', { authorization: `Bearer ${one.secret}` })).status).toBe(401);
  });

  test('a tunnel may use another port and name of loopback', async () => {
    const { ask } = await start();
    expect((await ask('/api/addons', { host: 'localhost:9', origin: 'http://localhost:9' })).status).toBe(200);
  });

  test('nothing can be written, and only its own paths are served', async () => {
    const { ask } = await start();
    for (const method of ['POST', 'PUT', 'DELETE', 'OPTIONS']) {
      expect((await ask('/api/overview', {}, method)).status).toBe(405);
    }
    for (const path of ['/v1/status', '/api/constructor', '/../cli/main.js', '//']) {
      expect((await ask(path)).status).toBe(404);
    }
  });

  test('no answer holds a credential, or may be framed, cached or shared', async () => {
    const { ask, secret } = await start();
    for (const path of ['/', '/main.js', '/api/overview', '/nowhere']) {
      const { headers, body } = await ask(path);
      expect(JSON.stringify(headers) + body).not.toMatch(new RegExp(`operator-token|${secret}`));
      expect(headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
      expect(headers).toMatchObject({ 'cache-control': 'no-store', 'cross-origin-resource-policy': 'same-origin' });
      expect(headers).not.toHaveProperty('access-control-allow-origin');
    }
  });
});

describe('views', () => {
  test('the overview, a pool and a search of nodes all come from one read', async () => {
    const { value } = await start();
    const overview = await value('overview');
    const after = shops.fleet.registry.requests.length;
    const pool = await value('pool?cluster=shops&pool=derby-03');
    expect(await value('node-search?q=DERBY-03-4')).toMatchObject({ pools: ['shops/derby-03'] });
    expect(await value('pool?cluster=shops&pool=nowhere')).toBeNull();
    expect(shops.fleet.registry.requests).toHaveLength(after);

    expect(overview.pools).toHaveLength(40);
    expect(overview.pools).toContainEqual(pool.row);
    expect(pool.row).toMatchObject({
      leader: 'derby-03-1',
      nodes: { all: 5, direct: 3, relayed: 2 },
      tunnels: { direct: 1, transit: 1, none: 0 },
      doctor: 'yes',
    });
  });

  test("a pool's health is that of its worst problem", async () => {
    const { pools } = await (await start()).value('overview');
    const unwell = pools.filter(({ health }: { health: string }) => health !== 'healthy');
    expect(unwell).toMatchObject([
      { name: 'derby-03', health: 'warning' },
      { name: 'leeds-02', health: 'dark', leader: null },
      { name: 'perth-02', usage: { budget: { state: expect.not.stringContaining('within') } } },
      { name: 'truro-01', nodes: { dead: 1 } },
      { name: 'york-04', doctor: 'no' },
    ]);
  });

  test('a cluster that is taking a release shows which add-on is on its way', async () => {
    expect(await (await start()).value('addons')).toContainEqual(
      expect.objectContaining({
        cluster: 'depot-west',
        addons: [
          { name: 'coredns', versions: ['1.12.4'], state: 'updating' },
          { name: 'metrics-server', versions: ['0.8.0'], state: 'healthy' },
        ],
      }),
    );
  });

  test('a name that is no name is refused by the API, in its words', async () => {
    const { read } = await start();
    await expect
      .poll(() => read('usage?cluster=..%2Ftokens'))
      .toMatchObject({ trouble: expect.stringMatching(/cluster/) });
  });
});

describe('starting', () => {
  test('it connects anew after the API could not be reached, and recovers', async () => {
    const gone = OperatorClient.withToken({ url: shops.fleet.registry.url, token: 'old' });
    vi.spyOn(gone, 'call').mockRejectedValue(new Error('The credentials have expired.'));
    const connect = vi.fn(shops.connect).mockResolvedValueOnce(gone);
    const { read, value } = await start({ connect, intervalMs: 50 });
    expect(await read('overview')).toMatchObject({ trouble: 'The credentials have expired.' });
    expect((await value('overview')).pools).toHaveLength(40);
    expect(connect).toHaveBeenCalledTimes(2);
  });

  test('a port that is in use is named', async () => {
    const { port } = await start();
    const second = start({ port: Number(port) });
    await expect(second).rejects.toThrow(InputError);
    await expect(second).rejects.toThrow(`127.0.0.1:${port} for the dashboard: the port is in use`);
  });

  test.each([
    [['--dir', 'no-such-fleet'], 1, 'No dev fleet is running in no-such-fleet'],
    [['--port', '70000'], 2, 'Write a port from 1 to 65535'],
    [['--interval', '0s'], 2, 'Write a time from 1s to 1h'],
  ])('rockpool dashboard %j says what is wrong', async (flags, code, message) => {
    const result = await runCli(['dashboard', ...flags]);
    expect(result).toEqual({ code, stdout: '', stderr: expect.stringContaining(message) });
  });
});
