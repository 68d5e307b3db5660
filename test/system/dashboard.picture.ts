// Takes the README's picture, of a simulated fleet. scripts/dashboard-picture.mjs runs it.
import { expect, test } from 'vitest';
import { launchChromium } from '../../bench/dashboard/browser.ts';
import { startDashboard } from '../../cli/dashboard/start.ts';
import { startShowcase } from '../cli/dashboard/showcase.ts';
import { memoryTable } from '../functions/rollouts/memory-table.ts';

test('the picture is of a live overview', async () => {
  await using shops = await startShowcase(30, memoryTable());
  await using dashboard = await startDashboard({ name: 'simulated fleet', connect: shops.connect });
  await using browser = await launchChromium();
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, locale: 'en-GB', timezoneId: 'UTC' });
  await page.goto(dashboard.link);
  for (const part of ['canvas', '.waves']) await page.locator(part).waitFor();
  expect(await page.locator('.freshness').innerText()).toMatch(/^Live/);
  await page.screenshot({ path: 'docs/dashboard.png', fullPage: true });
});
