// The dashboard in Chromium, over the real handlers.
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { launchChromium } from '../../bench/dashboard/browser.ts';
import { startDashboard } from '../../cli/dashboard/start.ts';
import { listen } from '../../lib/net/listen.ts';
import { OperatorClient } from '../../lib/operator/client.ts';
import type { Shops } from '../cli/dashboard/shops.ts';
import { startShowcase } from '../cli/dashboard/showcase.ts';
import { TestRegistry } from '../functions/operator/test-registry.ts';
import { MockNodes } from '../functions/pools/mock-nodes.ts';
import { registerCluster, TestPool } from '../functions/pools/test-pool.ts';
import { memoryTable } from '../functions/rollouts/memory-table.ts';

const SCREENS = {
  '': 'canvas',
  problems: '.problem',
  pools: 'tbody',
  'pools/shops/york-04': 'canvas',
  traffic: 'canvas',
  rollouts: '.waves',
  addons: 'tbody',
  events: '.timeline',
};

let browser: Browser;
let shops: Shops;
beforeAll(async () => {
  [browser, shops] = await Promise.all([launchChromium(), startShowcase(4)]);
});
afterAll(() => Promise.all([browser?.close(), shops?.[Symbol.asyncDispose]()]));

/** The test fails if the page throws, breaks its own policy or asks another origin for anything. */
async function open(registry = shops.fleet.registry, options: BrowserContextOptions = {}) {
  const connect = async () => OperatorClient.withToken({ url: registry.url, token: 'operator-token' });
  const dashboard = await startDashboard({ name: 'test', connect, intervalMs: 200 });
  const { origin } = new URL(dashboard.link);
  const context = await browser.newContext(options);
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(origin) || faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    await dashboard[Symbol.asyncDispose]();
    expect(faults).toEqual([]);
  });
  await page.goto(dashboard.link);
  await page.locator('.figures').waitFor();
  const go = async (path: string, ready = 'h1'): Promise<void> => {
    await page.goto(`${origin}/#/${path}`);
    await page.evaluate('new Promise(requestAnimationFrame)');
    await page.locator(ready).first().waitFor();
  };
  return { page, go, origin, dashboard };
}

const textOf = (page: Page, selector: string) => expect.poll(() => page.locator(selector).first().innerText());
const poolsOn = (page: Page) => page.locator('tbody th').allInnerTexts();
const focusOn = (page: Page) => page.evaluate('document.activeElement.innerText.trim()');

async function tabTo(page: Page, text: string): Promise<void> {
  for (let presses = 0; (await focusOn(page)) !== text; presses++) {
    expect(presses, `presses to reach ${text}`).toBeLessThan(25);
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('Enter');
}

test('a pool that goes dark appears, and leaves when it returns, with no reload', async () => {
  await using registry = await TestRegistry.start();
  const { platform } = registry;
  const { page } = await open(registry);
  await textOf(page, 'main').toContain('The fleet has no clusters');

  const api = new MockNodes(['a', 'b'], platform.now);
  const pool = await TestPool.register(platform, await registerCluster(platform, await api.serve()), 'leeds', [
    'a',
    'b',
  ]);
  await pool.report('a', { type: 'claim' });
  await pool.sweep();
  await textOf(page, 'main').toContain('1 healthy');

  for (const node of 'ab') api.silentSince.set(node, platform.now());
  platform.clock.offsetMs += 60_000;
  await pool.sweep();
  await textOf(page, '.problem:has(a:text("shops/leeds"))').toMatch(/dark/i);
  await expect.poll(() => page.title()).toMatch(/^\(\d+\) Overview/);

  api.silentSince.clear();
  await pool.report('b', { type: 'claim' });
  await pool.sweep();
  await textOf(page, 'main').toContain('1 healthy');
  expect(await page.getByRole('link', { name: 'shops/leeds' }).count()).toBe(0);
});

test('among 1,200 pools, one that goes dark shows from a read of it alone, and the keyboard reaches it', async () => {
  await using chain = await startShowcase(120, memoryTable());
  const { page } = await open(chain.fleet.registry);
  await textOf(page, '.figures').toMatch(/Pools\s+1,200/);

  await chain.put('york-120', { isDark: true });
  await chain.record('PoolDark', { cluster: 'shops', pool: 'york-120' });
  await textOf(page, '.problem:has(a:text("shops/york-120"))').toContain('dark');
  expect(chain.fleet.registry.requests.map(({ url }) => url).join('\n')).toMatch(/status.*pool=york-120/);

  await tabTo(page, '2 dark');
  await expect.poll(() => poolsOn(page)).toEqual(['leeds-02', 'york-120']);
  await tabTo(page, 'All 1,200');
  await textOf(page, '.pager').toContain('1 to 50 of 1,200');
});

test('the keyboard alone finds a pool by a node, opens it and comes back', async () => {
  const { page } = await open();
  await tabTo(page, 'Pools');
  await textOf(page, 'tbody th').toBe('leeds-02');
  await tabTo(page, 'Data this month');
  await textOf(page, 'tbody th').toBe('perth-02');
  await page.keyboard.type('/derby-03-4');
  await expect.poll(() => poolsOn(page)).toEqual(['derby-03']);
  await tabTo(page, 'derby-03');
  await textOf(page, 'h1').toBe('derby-03');
  await textOf(page, 'tr:has-text("derby-03-4")').toContain('relayed');
  await textOf(page, '.timeline').toMatch(/^[^\n]*ago\s+derby-03-4 cannot reach the API server[^\n]*$/);
  await textOf(page, 'tr:has-text("derby-03-1")').toMatch(/leader.*gateway/s);

  await page.goBack();
  await expect.poll(() => poolsOn(page)).toEqual(['derby-03']);
});

test('an update that moves the focused row, even off the page, keeps the focus and the scroll', async () => {
  const { page, go } = await open();
  onTestFinished(() => shops.put('hull-03'));
  await shops.put('hull-03', { bytesPerHour: 1e9 });
  await go('traffic', 'canvas');
  const place = () => expect.poll(async () => (await poolsOn(page)).indexOf('hull-03'));
  await place().toBe(0);
  await page.getByRole('link', { name: 'hull-03' }).focus();
  await page.evaluate('scrollTo(0, 100)');
  await shops.put('hull-03', { bytesPerHour: 1 });
  await place().toBe(25);
  expect([await focusOn(page), await page.evaluate('scrollY')]).toEqual(['hull-03', 100]);
});

test('the secret leaves the address, and a deep link opens only in a browser that has had it', async () => {
  const { page, origin, dashboard } = await open();
  expect(page.url()).toBe(`${origin}/#/`);
  const deep = `${origin}/#/pools?q=region%3Dnorth+york&sort=-pool`;
  const tab = await page.context().newPage();
  await tab.goto(deep);
  await expect.poll(() => poolsOn(tab)).toEqual(['york-04', 'york-01']);

  await using stranger = await browser.newPage();
  await stranger.goto(deep);
  await textOf(stranger, 'h1').toBe('This page needs its link');
  await stranger.goto(dashboard.link);
  await textOf(stranger, 'h1').toMatch(/need attention/);
});

test('a page of another origin can neither read nor frame it, even with the secret', async () => {
  const { page, origin, dashboard } = await open();
  const site = createServer((_, response) => response.end(`<!doctype html><iframe src="${dashboard.link}"></iframe>`));
  onTestFinished(() => site.close().closeAllConnections());
  const other = await page.context().newPage();
  await other.goto(`http://127.0.0.1:${await listen(site, { host: '127.0.0.1', port: 0 }, 'another site')}`);
  const headers = JSON.stringify({ authorization: `Bearer ${dashboard.link.split('key=')[1]}` });
  const reading = `fetch('${origin}/api/overview', { headers: ${headers} }).then(({ status }) => status, () => 'refused')`;
  expect([await page.evaluate(reading), await other.evaluate(reading)]).toEqual([200, 'refused']);
  expect(other.frames().map((frame) => frame.url())).toEqual([other.url(), 'chrome-error://chromewebdata/']);
});

test('what a node says stays text', async () => {
  const markup = '<img src=x onerror=alert(1)><b>bold</b>';
  const doctor = { verdict: 'no' as const, failing: [{ check: 'images', summary: markup }] };
  await shops.put('hull-04', { agent: markup, notes: { 1: { doctor } } });
  onTestFinished(() => shops.put('hull-04'));
  const { page, go } = await open();
  for (const path of [
    'problems',
    'pools',
    'pools/shops/hull-04',
    'rollouts',
    `pools/shops/${encodeURIComponent(markup)}`,
  ]) {
    await go(path);
    await textOf(page, 'main').toContain(markup);
    expect(await page.locator('main img, main b').count()).toBe(0);
  }
});

test('it says when the API fails, keeps what it had, recovers, and says when its own server has stopped', async () => {
  const { page, dashboard } = await open();
  const { registry } = shops.fleet;
  const mend = () => Object.assign(registry, { beforeCall: () => {} });
  onTestFinished(() => void mend());
  registry.beforeCall = () => Promise.reject(new Error('the table is down'));
  await textOf(page, '[role=alert]').toMatch(/This is out of date\. It was read \d+\ss ago/);
  await textOf(page, '.freshness').toMatch(/^Not live/);
  await textOf(page, '.problem').toContain('leeds-02');

  mend();
  await textOf(page, '.freshness').toMatch(/^Live/);
  await textOf(page, '[role=alert]').toBe('');
  await dashboard[Symbol.asyncDispose]();
  await textOf(page, '[role=alert]').toContain('Is rockpool dashboard still running?');
});

test('traffic, waves and add-on versions show what the API has', async () => {
  const { page, go } = await open();
  await go('pools/shops/perth-02?step=day', 'canvas');
  await page.getByText('As a table').click();
  await textOf(page, 'details tbody tr:nth-child(5)').toMatch(/296\sMB\s+1\.01\sGB/);
  await go('rollouts', '.waves');
  await textOf(page, '.waves').toMatch(/canary.*1 healthy.*wave 1.*1 healthy.*1 updating.*the rest.*Not opened/s);
  await go('addons', 'tbody');
  await textOf(page, '.spread').toMatch(/coredns\s+1\.12\.4\s+3\s+1\.12\.1\s+1/);
});

test.each([
  { colorScheme: 'light', viewport: { width: 1280, height: 800 } },
  { colorScheme: 'dark', viewport: { width: 320, height: 640 } },
] as const)('every screen passes axe and fits, in $colorScheme at $viewport.width pixels', async (options) => {
  const { page, go } = await open(undefined, options);
  await page.evaluate(await readFile(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8'));
  const violations = `axe.run({ preload: false, resultTypes: ['violations'] }).then(({ violations }) =>
    violations.map(({ id, nodes }) => id + ': ' + nodes[0].html))`;
  for (const [path, ready] of Object.entries(SCREENS)) {
    await go(path, ready);
    expect.soft(await page.evaluate(violations), path).toEqual([]);
    expect.soft(await page.evaluate('document.documentElement.scrollWidth'), path).toBe(options.viewport.width);
  }
});
