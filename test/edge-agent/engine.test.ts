import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, it } from 'vitest';

const PROGRAM = `
import { reclaim } from './edge-agent/cache/reclaim.ts';
import { prepareEngine } from './edge-agent/engine.ts';

prepareEngine();
let most = 0;
for (let turn = 0; turn < 200; turn++) {
  Buffer.alloc(256 * 1024);
  reclaim.all();
  most = Math.max(most, process.memoryUsage().arrayBuffers);
}
console.log(JSON.stringify({ most, slab: Buffer.from('small').buffer.byteLength }));
`;

it('has flags that this Node.js knows, frees dead Buffers, and gives small ones no slab', async () => {
  const stdin = { contents: PROGRAM, resolveDir: process.cwd() };
  const { outputFiles } = await build({ stdin, bundle: true, format: 'esm', platform: 'node', write: false });
  const args = ['--input-type=module', '--eval', outputFiles[0].text];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args);
  expect(stderr).toBe('');
  expect(JSON.parse(stdout).slab).toBe('small'.length);
  // Of 50 MB.
  expect(JSON.parse(stdout).most).toBeLessThan(8 * 1024 * 1024);
});
