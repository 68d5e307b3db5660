// Every byte that a quiet pool of real kubelets puts on its uplink: without Rockpool, with it, and in metered mode.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../lib/runtime/errors.ts';
import type { LabBenchmark } from '../benchmark.ts';
import { filesIn, type Orders, recordingSchema, type Setup } from './exchange.ts';
import { readPackets } from './packets.ts';
import { checkIdle, describeIdle } from './report.ts';
import { tally } from './tally.ts';

// This code runs from dist/bench/.
const REPOSITORY = join(import.meta.dirname, '../..');
const files = filesIn(REPOSITORY);

async function record(orders: Orders, signal: AbortSignal): Promise<void> {
  await rm(files.folder, { recursive: true, force: true });
  await mkdir(files.folder, { recursive: true });
  await writeFile(files.orders, JSON.stringify(orders));
  const args = [join(REPOSITORY, 'scripts/lab.mjs'), '--mode', 'measure', 'idle'];
  // The standard output is kept for the figures.
  const [code] = await once(spawn(process.execPath, args, { signal, stdio: ['ignore', 2, 2] }), 'exit');
  if (code !== 0) throw new InputError('The lab made no recording, for the reason above.');
}

export const idleBenchmark: LabBenchmark = {
  summary: "a quiet pool's bytes with real kubelets: native, by default and metered (as root, in the lab)",
  nodes: { usual: 10, least: 1 },
  // A watch lasts for up to ten minutes, and a Node's status is sent every five.
  seconds: { usual: 900, least: 30 },
  async run({ nodes, seconds, progress, signal }) {
    progress(`Starting ${3 * nodes} nodes in the lab, to record them for ${seconds} s`);
    await record({ nodes, seconds }, signal);
    const recording = recordingSchema.parse(JSON.parse(await readFile(files.recording, 'utf8')));
    const capture = await readFile(files.capture);
    const of = (setup: Setup) => tally(readPackets(capture), recording.routers[setup], recording);
    const figures = { native: of('native'), default: of('default'), metered: of('metered') };
    return { figures, text: describeIdle(figures, { nodes, seconds }), checks: checkIdle(figures) };
  },
};
