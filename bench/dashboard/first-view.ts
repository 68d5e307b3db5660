// Times the dashboard's first view, from following the link until the fleet's figures and problems are painted.
import { startDashboard } from '../../cli/dashboard/start.ts';
import { OperatorClient } from '../../lib/operator/client.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import type { CloudEndpoint } from '../../local/cloud/control.ts';
import { launchChromium } from './browser.ts';

const TIMEOUT_MS = 120_000;
/** Runs in the page, and ends one frame after the figures are there. A locator would look only every half second. */
const UNTIL_PAINTED = `new Promise((resolve, reject) => {
  const look = () => document.querySelector('.figures') ? setTimeout(resolve) : requestAnimationFrame(look);
  requestAnimationFrame(look);
  setTimeout(() => reject(new Error('The page says: ' + document.body.innerText)), ${TIMEOUT_MS});
})`;

export interface FirstView {
  readonly ms: number;
  /** As the page shows them, to check against what the fleet has. */
  readonly pools: number;
  readonly nodes: number;
}

/** The browser is running already. Each round has a new server, which has read nothing, and a new browser profile. */
export async function timeFirstViews(endpoint: CloudEndpoint, rounds: number): Promise<FirstView[]> {
  await using browser = await launchChromium();
  const once = async (): Promise<FirstView> => {
    const connect = async (): Promise<OperatorClient> => OperatorClient.withToken(endpoint);
    await using dashboard = await startDashboard({ name: 'bench', connect });
    await using page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    const figure = async (title: string): Promise<number> => {
      const value = page.locator(`.figure:has(dt:text-is("${title}")) .value`);
      return Number((await value.innerText()).replaceAll(',', ''));
    };
    const startedAt = monotonicNow();
    await page.goto(dashboard.link, { waitUntil: 'commit' });
    await page.evaluate(UNTIL_PAINTED);
    return { ms: monotonicNow() - startedAt, pools: await figure('Pools'), nodes: await figure('Nodes') };
  };
  const views: FirstView[] = [];
  while (views.length < rounds) views.push(await once());
  return views;
}
