import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { agentOptions, launchWith } from '../../../local/fleet/launch.ts';

it('takes flags and variables as the launcher does, and skips comments', () => {
  const { args, env } = launchWith('# --no, and A=b\n--max-old-space-size=64 why\n\nPOOL=a=b\n', ['main.js']);
  expect(args).toEqual(['--max-old-space-size=64', 'main.js']);
  expect(env).toEqual({ ...process.env, POOL: 'a=b' });
});

it("starts this Node.js with the agent's options, and without a warning", async () => {
  const { args, env } = launchWith(agentOptions(), ['--print', 'process.env.MALLOC_ARENA_MAX']);
  expect(await promisify(execFile)(process.execPath, args, { env })).toEqual({ stdout: '1\n', stderr: '' });
});
