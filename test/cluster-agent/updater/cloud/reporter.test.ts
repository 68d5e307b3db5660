import { expect, onTestFinished, test } from 'vitest';
import { Reporter } from '../../../../cluster-agent/updater/cloud/reporter.ts';
import type { ClusterReport } from '../../../../lib/protocol/versions/report.ts';
import { Scope, sleep } from '../../../../lib/runtime/tasks.ts';
import { ScriptedCloud } from '../scripted-cloud.ts';

const HOUR_MS = 3600_000;

function reportAt(generation: number): ClusterReport {
  const versions = { kubernetes: 'v1.34.3', updater: '0.1.0' };
  return { generation, sequence: 1, channel: 'stable', paused: false, pools: [], addons: [], ...versions };
}

/** A reporter whose first report the cloud has. */
async function started() {
  const cloud = new ScriptedCloud();
  const reporter = new Reporter(cloud);
  const scope = new Scope();
  onTestFinished(() => scope.abort());
  const heard = (...generations: number[]) =>
    expect.poll(() => cloud.reports.map(({ generation }) => generation)).toEqual(generations);
  reporter.update(reportAt(1));
  void reporter.run(scope.signal);
  await heard(1);
  return { reporter, heard, signal: scope.signal };
}

test('a held report gives way to the next', async () => {
  const { reporter, heard, signal } = await started();
  reporter.update(reportAt(2), HOUR_MS);
  // Longer than a report that is not held would wait.
  await sleep(500, signal);
  reporter.update(reportAt(3));
  await heard(1, 3);
});

test('a held report is sent when its time is up, when the cloud asks, and in a flush', async () => {
  const { reporter, heard, signal } = await started();
  reporter.update(reportAt(2), 10);
  await heard(1, 2);
  reporter.update(reportAt(3), HOUR_MS);
  reporter.nudge();
  await heard(1, 2, 3);
  reporter.update(reportAt(4), HOUR_MS);
  await reporter.flush(signal);
  await heard(1, 2, 3, 4);
});
