import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { readChoice, writeChoice } from '../../../edge-agent/upgrade/choice.ts';
import { trialTimes } from '../../../edge-agent/upgrade/health.ts';
import { Ledger } from '../../../edge-agent/upgrade/ledger.ts';
import { Progress } from '../../../edge-agent/upgrade/progress.ts';
import { Trials } from '../../../edge-agent/upgrade/trial.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';

const disk = vi.hoisted(() => ({ isReadOnly: false }));

vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>();
  const rename: typeof real.rename = async (from, to) => {
    if (disk.isReadOnly) throw Object.assign(new Error(`cannot rename ${from}`), { code: 'EROFS' });
    await real.rename(from, to);
  };
  return { ...real, rename };
});

const PATIENCE = { timeout: 10_000 };

it.each([
  ['due', 'refused', 'waiting'],
  ['failed', 'failed', 'failed'],
] as const)('a disk that is stuck at "%s" does not keep the pool waiting for a trial', async (stage, stuck, mended) => {
  const root = await mkdtemp(join(tmpdir(), 'rockpool-trial-'));
  onTestFinished(() => rm(root, { recursive: true, force: true }));
  const [releases, joined, log] = [join(root, 'releases'), join(root, 'joined'), createLogger('silent')];
  await mkdir(releases);
  const ledger = await Ledger.open(root, log);
  await ledger.recordTrial({ version: '1.1.0', attempt: 0, count: 1, had: [], earlier: 'joined' });
  await writeChoice(releases, { stage, program: 'agent-0123456789ab', fallback: 'joined' });
  const progress = new Progress('1.0.0', log);
  const trials = new Trials({
    ...{ ledger, progress, log, times: trialTimes({ trialSeconds: 60 }), timing: () => timingFor(50) },
    launch: { releases, joined, own: joined, configFile: '', restart: () => expect.unreachable() },
    vitals: () => expect.unreachable(),
  });

  disk.isReadOnly = true;
  using scope = new Scope();
  const running = trials.run(scope.signal);
  const note = { phase: stuck, wanted: '1.1.0', reason: expect.stringContaining('EROFS') };
  await expect.poll(() => progress.note, PATIENCE).toMatchObject(note);
  expect(trials.rest).toBeUndefined();

  disk.isReadOnly = false;
  await running;
  expect(progress.note.phase).toBe(mended);
  expect(await readChoice(releases)).toMatchObject({ stage: 'settled', program: 'joined' });
});
