// How an agent's cost grows with its cluster, and with watchers that do not keep up.
import { KubeClient } from '../../../lib/kube/client.ts';
import type { Benchmark, Run } from '../../benchmark.ts';
import { agentStatus, USER_AGENT } from '../../fleet/pool.ts';
import { alongside, type Task } from '../../tasks.ts';
import { kubeProxyToken } from '../../watch/audience.ts';
import { currentVersions, Watcher } from '../../watch/watcher.ts';
import { REFERENCE } from '../../workload/phases.ts';
import { restartAsServices } from '../service.ts';
import { agentUsage } from '../usage.ts';
import { measureLaggards } from './laggards.ts';
import { checkGrowth, describeGrowth, type GrowthFigures } from './report.ts';
import { growTo } from './sizes.ts';
import { Source } from './source.ts';

async function measureGrowth(run: Run): Promise<GrowthFigures> {
  const { fleet } = run;
  using admin = KubeClient.connect(fleet.admin, USER_AGENT);
  const token = await kubeProxyToken(admin, run.signal);
  using source = await Source.insertInto(fleet);
  const node = await restartAsServices(run);
  const asKubeProxy = { ...node.connection, token };
  const watcher = Watcher.ofAgent('the watcher', asKubeProxy, await currentVersions(admin, run.signal));
  const measure: Task<GrowthFigures> = async (signal) => {
    const rig = { ...run, node, source, asKubeProxy, watcher, signal };
    const before = (await agentStatus(node, signal)).reads.upstream;
    const emptyMb = (await agentUsage(node)).residentMb;
    const reference = await growTo(rig, REFERENCE.services);
    const tenfold = await growTo(rig, 10 * REFERENCE.services);
    const spells = await measureLaggards(rig);
    const passedThrough = (await agentStatus(node, signal)).reads.upstream - before;
    return { emptyMb, reference, tenfold, ...spells, passedThrough };
  };
  return await alongside([(until) => watcher.run(until)], measure, run.signal);
}

export const growthBenchmark: Benchmark = {
  summary: "the agent's memory and time at ten times the reference workload, and beside slow and stalled watchers",
  nodes: { usual: 1, least: 1 },
  async run(run) {
    const figures = await measureGrowth(run);
    return { figures, text: describeGrowth(figures), checks: checkGrowth(figures) };
  },
};
