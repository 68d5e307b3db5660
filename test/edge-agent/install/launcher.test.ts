// Runs the launcher's real script, with a Node.js that only says how it was called.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { launcherScript } from '../../../edge-agent/install/launcher.ts';
import { type Layout, layoutUnder } from '../../../edge-agent/install/layout.ts';

describe.runIf(process.platform === 'linux')('the launcher', () => {
  let layout: Layout;

  function write(path: string, text: string): string {
    const whole = join(layout.programs, path);
    mkdirSync(dirname(whole), { recursive: true });
    writeFileSync(whole, text, { mode: 0o755 });
    return whole;
  }

  function launch(env: object = {}, ...args: string[]): string {
    const node = write('node', '#!/bin/sh\n[ "$1" != --dropped ] || exit 9\necho $POOL_SIZE "$@"\n');
    const script = write('launch.sh', launcherScript({ node, folder: join(layout.programs, 'first') }, layout));
    const options = { env: { PATH: process.env.PATH, ...env }, encoding: 'utf8', stdio: 'pipe' } as const;
    return execFileSync('/bin/sh', [script, ...args], options).replaceAll(layout.root, '');
  }

  const start = (): string | undefined =>
    /(\w+)\/main.js agent --config \/etc\/rockpool\/agent.yaml/.exec(launch())?.[1];
  const stop = (SERVICE_RESULT: string, EXIT_STATUS = ''): string => launch({ SERVICE_RESULT, EXIT_STATUS }, 'stopped');
  const choice = (): string => readFileSync(join(layout.releases, 'choice'), 'utf8').trim();

  beforeEach(() => {
    layout = layoutUnder(mkdtempSync(join(tmpdir(), "rockpool-it's-")));
    for (const folder of ['first', 'releases/old', 'releases/new']) write(`${folder}/main.js`, 'a program');
  });

  afterEach(() => rmSync(layout.root, { recursive: true }));

  it.each([
    ['', 'first', ''],
    ['\0\0\0', 'first', '\0\0\0'],
    ['settled new old', 'new', 'settled new old'],
    ['settled gone old', 'first', 'settled gone old'],
    ['due new old', 'new', 'trial new old'],
    ['trial new old', 'old', 'interrupted new old'],
    ['trial new joined', 'first', 'interrupted new joined'],
    ['doubted new old cloud', 'old', 'doubted new old cloud'],
  ])('on %j starts %s', (before, started, after) => {
    write('releases/choice', before);
    expect([start(), choice()]).toEqual([started, after]);
  });

  it('starts no trial that it cannot record', () => {
    write('releases/choice', 'due new old');
    write('releases/choice.new/in-the-way', '');
    expect(start()).toBe('old');
  });

  it.each([
    ['watchdog', 'KILL', 'it hung'],
    ['signal', 'SEGV', 'it died of SIGSEGV'],
  ])('records a trial that ends by %s as failed', (result, status, reason) => {
    write('releases/choice', 'trial new old');
    stop(result, status);
    expect([choice(), start()]).toEqual([`failed new old ${reason}`, 'old']);
  });

  it('goes back at the third crash of a version on probation, and counts no restart', () => {
    write('releases/choice', 'probation new old');
    const ends = ['exit-code', 'success', 'success', 'watchdog', 'exit-code'];
    expect(ends.map((result) => stop(result, '1') + start())).toEqual(['new', 'new', 'new', 'new', 'old']);
  });

  it("starts Node.js with the release's own options", () => {
    write('releases/choice', 'settled new old');
    write('releases/new/node-options', '# --no, and A=b\n--max-old-space-size=64\n\nPOOL_SIZE=2\n--expose=*\n');
    expect(launch()).toMatch(/^2 --max-old-space-size=64 --expose=\* \/opt/);
  });

  it('starts the agent without its flags if Node.js no longer knows one', () => {
    write('first/node-options', '--dropped\nPOOL_SIZE=2\n');
    expect(launch()).toMatch(/^2 \/opt\/rockpool\/first\/main.js agent/);
  });
});
