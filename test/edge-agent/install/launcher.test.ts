// Runs the launcher's real script, with a Node.js that only says how it was called.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { launcherScript } from '../../../edge-agent/install/launcher.ts';
import { type Layout, layoutUnder } from '../../../edge-agent/install/layout.ts';
import { digestOfFolder } from '../../../edge-agent/upgrade/copy.ts';

describe.runIf(process.platform === 'linux')('the launcher', () => {
  let layout: Layout;
  /** The names that the releases "old" and "new" have on the disk. */
  const names = new Map<string, string>();
  const spelt = (text: string): string => text.replace(/\b(old|new)\b/g, (word) => names.get(word) ?? word);
  const shortened = (text: string): string => [...names].reduce((rest, [word, name]) => rest.replace(name, word), text);

  function write(path: string, text: string): string {
    const whole = join(layout.programs, path);
    mkdirSync(dirname(whole), { recursive: true });
    writeFileSync(whole, text, { mode: 0o755 });
    return whole;
  }

  async function install(word: string, files: Record<string, string> = {}): Promise<void> {
    // Their order depends on the locale, unless that is set.
    const usual = { 'main.js': word, 'main.js.map': '', NOTICE: 'n', 'lib/b.js': 'b', 'lib-a.js': 'a' };
    for (const [name, text] of Object.entries({ ...usual, ...files })) write(`staging/${name}`, text);
    const staging = join(layout.programs, 'staging');
    names.set(word, `agent-${await digestOfFolder(staging)}`);
    renameSync(staging, join(layout.releases, spelt(word)));
  }

  function launch(env: object = {}, ...args: string[]): string {
    const node = write('node', '#!/bin/sh\n[ "$1" != --dropped ] || exit 9\necho $POOL_SIZE "$@"\n');
    const script = write('launch.sh', launcherScript({ node, folder: join(layout.programs, 'first') }, layout));
    const options = { env: { PATH: process.env.PATH, ...env }, encoding: 'utf8', stdio: 'pipe' } as const;
    return shortened(execFileSync('/bin/sh', [script, ...args], options).replaceAll(layout.root, ''));
  }

  const start = (): string | undefined =>
    /(\w+)\/main.js agent --config \/etc\/rockpool\/agent.yaml/.exec(launch())?.[1];
  const stop = (SERVICE_RESULT: string, EXIT_STATUS = ''): string => launch({ SERVICE_RESULT, EXIT_STATUS }, 'stopped');
  const choice = (): string => shortened(readFileSync(join(layout.releases, 'choice'), 'utf8').trim());
  const choose = (line: string): string => write('releases/choice', spelt(line));

  beforeEach(async () => {
    layout = layoutUnder(mkdtempSync(join(tmpdir(), "rockpool-it's-")));
    write('first/main.js', 'a program');
    mkdirSync(layout.releases);
    for (const word of ['old', 'new']) await install(word);
  });

  afterEach(() => rmSync(layout.root, { recursive: true }));

  it.each([
    ['', 'first', ''],
    ['\0\0\0', 'first', '\0\0\0'],
    ['settled new old', 'new', 'settled new old'],
    ['settled gone old', 'old', 'settled gone old'],
    ['settled gone joined', 'first', 'settled gone joined'],
    ['due new old', 'new', 'trial new old'],
    ['trial new old', 'old', 'interrupted new old'],
    ['trial new joined', 'first', 'interrupted new joined'],
    ['doubted new old cloud', 'old', 'doubted new old cloud'],
  ])('on %j starts %s', (before, started, after) => {
    choose(before);
    expect([start(), choice()]).toEqual([started, after]);
  });

  it.each([
    ['altered', (folder: string) => write(`${folder}/main.js`, 'NEW')],
    ['emptied', (folder: string) => write(`${folder}/lib/b.js`, '')],
    ['lost', (folder: string) => rmSync(join(layout.programs, folder, 'lib-a.js'))],
  ])('passes over each release of which a file is %s', (_, damage) => {
    choose('settled new old');
    damage(spelt('releases/new'));
    expect(start()).toBe('old');
    damage(spelt('releases/old'));
    expect(start()).toBe('first');
  });

  it('starts no trial that it cannot record', () => {
    choose('due new old');
    write('releases/choice.new/in-the-way', '');
    expect(start()).toBe('old');
  });

  it.each([
    ['watchdog', 'KILL', 'it hung'],
    ['signal', 'SEGV', 'it died of SIGSEGV'],
  ])('records a trial that ends by %s as failed', (result, status, reason) => {
    choose('trial new old');
    stop(result, status);
    expect([choice(), start()]).toEqual([`failed new old ${reason}`, 'old']);
  });

  it('goes back at the third crash of a version on probation, and counts no restart', () => {
    choose('probation new old');
    const ends = ['exit-code', 'success', 'success', 'watchdog', 'exit-code'];
    expect(ends.map((result) => stop(result, '1') + start())).toEqual(['new', 'new', 'new', 'new', 'old']);
  });

  it("starts Node.js with the release's own options", async () => {
    await install('new', { 'node-options': '# --no, and A=b\n--max-old-space-size=64\n\nPOOL_SIZE=2\n--expose=*\n' });
    choose('settled new old');
    expect(launch()).toMatch(/^2 --max-old-space-size=64 --expose=\* \/opt/);
  });

  it('starts the agent without its flags if Node.js no longer knows one', () => {
    write('first/node-options', '--dropped\nPOOL_SIZE=2\n');
    expect(launch()).toMatch(/^2 \/opt\/rockpool\/first\/main.js agent/);
  });
});
