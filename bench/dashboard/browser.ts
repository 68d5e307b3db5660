// A headless Chromium, for the dashboard's tests, its benchmark and its picture. It talks only to what it is sent to.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { InputError } from '../../lib/runtime/errors.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];
const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

function findChromium({ CHROMIUM, PATH = '' }: NodeJS.ProcessEnv): string {
  const onPath = PATH.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const found = (CHROMIUM ? [CHROMIUM] : onPath).find((path) => existsSync(path));
  if (found) return found;
  throw new InputError('Chromium was not found. Install it ("apt-get install chromium"), or set CHROMIUM to its path.');
}

export function launchChromium(env: NodeJS.ProcessEnv = process.env): Promise<Browser> {
  return chromium.launch({ executablePath: findChromium(env), args: QUIET });
}
