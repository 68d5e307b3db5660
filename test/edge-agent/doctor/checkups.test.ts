import { expect, it, onTestFinished, vi } from 'vitest';
import { Checkups } from '../../../edge-agent/doctor/checkups.ts';
import type { DoctorSection } from '../../../lib/protocol/notes/doctor.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Notifier, Scope } from '../../../lib/runtime/tasks.ts';

const MINUTE = 60_000;

function start() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  const scope = new Scope();
  onTestFinished(() => {
    scope.abort();
    vi.useRealTimers();
  });
  const pods = { changed: new Notifier(), announced: [{ uid: 'a' }], runningContainers: ['1'] };
  const published: DoctorSection[] = [];
  const ask = vi.fn(async (): Promise<DoctorSection> => ({ verdict: 'yes', failing: [] }));
  const parts = { configFile: '', pods, timing: () => ({ grace: 50_000 }), log: createLogger('silent') };
  void new Checkups({ ...parts, publish: (section) => published.push(section) }, ask).run(scope.signal);
  const pass = async (minutes: number, eachMinute = (): unknown => undefined): Promise<void> => {
    for (let minute = 0; minute < minutes; minute++) {
      eachMinute();
      pods.changed.notify();
      await vi.advanceTimersByTimeAsync(MINUTE);
    }
  };
  return { pods, published, ask, pass };
}

it('asks about hourly while the pods stay the same, and publishes only a new verdict', async () => {
  const { ask, published, pass } = start();
  await pass(90);
  expect(ask).toHaveBeenCalledTimes(2);
  expect(published).toEqual([{ verdict: 'yes', failing: [] }]);
});

it('asks soon after a pod comes, and rests between checkups however often containers restart', async () => {
  const { pods, ask, pass } = start();
  await pass(20);
  pods.announced.push({ uid: 'b' });
  await pass(2);
  expect(ask).toHaveBeenCalledTimes(2);
  ask.mockClear();
  await pass(60, () => pods.runningContainers.push('more'));
  expect(ask.mock.calls.length).toBeGreaterThan(9);
  expect(ask.mock.calls.length).toBeLessThan(17);
});

it('says that it cannot tell when the doctor fails, and soon tries again', async () => {
  const { ask, published, pass } = start();
  ask.mockRejectedValueOnce(new Error('it took too long'));
  await pass(15);
  expect(published.map(({ verdict }) => verdict)).toEqual(['unknown', 'yes']);
});
