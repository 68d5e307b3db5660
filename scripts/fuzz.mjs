// Runs the parsers' property tests on new cases, each for ROCKPOOL_FUZZ_SECONDS, and adds up their counts.
// Its arguments go to vitest in place of the list of tests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const root = join(import.meta.dirname, '..');
const isFuzzed = (path) => path.endsWith('.test.ts') && /\bfuzzed\(/.test(readFileSync(path, 'utf8'));
const tests = readdirSync(join(root, 'test'), { recursive: true }).map((name) => join(root, 'test', name));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : tests.filter(isFuzzed);
const flags = ['--project=unit', '--testTimeout=0', '--reporter=default', '--silent=false'];
const vitest = spawn(process.execPath, ['node_modules/vitest/vitest.mjs', 'run', ...flags, ...chosen], {
  cwd: root,
  env: { ROCKPOOL_FUZZ_SECONDS: '10', ...process.env },
  stdio: ['ignore', 'pipe', 'inherit'],
});
const ended = once(vitest, 'close');

let [properties, cases] = [0, 0];
for await (const line of createInterface({ input: vitest.stdout })) {
  console.log(line);
  const [, count] = /^fuzzed (\d+) cases/.exec(line) ?? [];
  if (count) [properties, cases] = [properties + 1, cases + Number(count)];
}
const [code] = await ended;
console.log(`${properties} properties held for ${cases} cases${code === 0 ? '' : ', and the run failed'}.`);
process.exitCode = code ?? 1;
