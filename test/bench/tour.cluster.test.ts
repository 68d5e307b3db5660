// `npm start`, as it runs with no terminal.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { programPath } from '../../lib/runtime/programs.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

it('the tour links to the dashboard, tells its three stories and stops', { timeout: 480_000 }, async ({ signal }) => {
  const options = { cwd: await scratchFolder(), signal };
  const { stdout } = await promisify(execFile)(process.execPath, [programPath('tour')], options);
  expect(stdout).toMatch(/http:\/\/127\.0\.0\.1:\d+\//);
  expect(stdout).toMatch(/One small feed.*stays Ready.*another takes over.*The pool has stopped/s);
});
