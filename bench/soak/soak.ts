// One soak of a fleet that is up: clients and judges throughout, churn and faults for the time given, and then a calm.
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { KubeClient } from '../../lib/kube/client.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { sleep } from '../../lib/runtime/tasks.ts';
import { waitFor } from '../../local/cluster/wait.ts';
import type { DevFleet } from '../../local/fleet/dev-fleet.ts';
import { layoutOf } from '../../local/fleet/layout.ts';
import { CLUSTER_NAME } from '../../local/fleet/shape.ts';
import type { Run } from '../benchmark.ts';
import { sum } from '../figures.ts';
import { nodesOf, USER_AGENT } from '../fleet/pool.ts';
import { latestContents, replicaEquals } from '../fleet/replicas.ts';
import { alongside, type Task } from '../tasks.ts';
import { kubeProxyToken } from '../watch/audience.ts';
import { Audience, RESOURCES, readersToken } from './audience.ts';
import { churn, NAMESPACE } from './churn.ts';
import type { Finding, Report } from './findings.ts';
import { sampleOf } from './growth.ts';
import { lookOut } from './lookout.ts';
import { Random } from './random.ts';
import { Reach } from './reach.ts';
import type { Outcome, Survivor } from './report.ts';
import { Standing } from './standing.ts';
import { type Pool, Storm } from './storm.ts';
import { Truth } from './truth.ts';

const SAMPLE_MS = 5000;
/** A site's own endpoints stand for two grace periods after an outage. */
const CALM_GRACES = 5;
const METERED_POOL = 'pool-2';

export interface Orders {
  readonly minutes: number;
  readonly seed: number;
}

function poolsOf(fleet: DevFleet): Pool[] {
  const nodes = nodesOf(fleet);
  return nodes
    .filter((node) => nodes.find(({ pool }) => pool === node.pool) === node)
    .map((first) => ({
      spared: first.name,
      members: nodes.filter(({ pool }) => pool === first.pool).map(({ name }) => name),
    }));
}

/** The samples also go beside the fleet's logs, which are kept if the soak fails. */
function samplerOf(fleet: DevFleet, pools: readonly Pool[]): { survivors: Survivor[]; run: Task } {
  const agents = pools.map(({ spared }) => fleet.node(spared));
  const survivors: (Survivor & { readonly pid: number | undefined; readonly dir: string })[] = [
    ...agents.map(({ name, agentPid: pid, stateDir: dir }) => ({
      name,
      kind: 'agent' as const,
      pid,
      dir,
      samples: [],
    })),
    { name: 'the cloud', kind: 'cloud', pid: fleet.cloudPid, dir: fleet.cloudDir, samples: [] },
  ];
  const run: Task = async (signal) => {
    for (; !signal.aborted; await sleep(SAMPLE_MS, signal)) {
      for (const { name, pid, dir, samples } of survivors) {
        const sample = await sampleOf(pid, dir);
        samples.push(sample);
        const line = JSON.stringify({ time: new Date(), name, ...sample });
        await appendFile(join(layoutOf(fleet.dir).logs, 'samples.log'), `${line}\n`);
      }
    }
  };
  return { survivors, run };
}

function untilCurrent(truths: readonly Truth[], signal: AbortSignal): Promise<unknown> {
  return Promise.all(truths.map((truth) => truth.requireCurrent(signal)));
}

/** `token` may list every namespace. */
async function requireEqual(fleet: DevFleet, token: string, audience: Audience, signal: AbortSignal): Promise<void> {
  const { differences } = audience;
  const contents = await latestContents(fleet.admin, signal);
  for (const { name, connection } of nodesOf(fleet)) {
    if (!(await replicaEquals({ ...connection, token }, contents, signal)))
      differences.push(`${name}'s replica is stale or differs`);
  }
  if (differences.length > 0) throw new Error(differences.join('; '));
}

export async function soak({ fleet, progress, signal }: Run, { minutes, seed }: Orders): Promise<Outcome> {
  const findings: Finding[] = [];
  const report: Report = (finding) => {
    findings.push(finding);
    progress(`WRONG: ${finding.detail}`);
  };
  const graceMs = fleet.graceSeconds * 1000;
  const pools = poolsOf(fleet);
  const reach = new Reach(
    pools.map(({ members }) => members),
    graceMs,
  );
  const [standing, storm] = [new Standing(reach, report), new Storm(fleet, reach, progress)];
  const sampler = samplerOf(fleet, pools);

  using admin = KubeClient.connect(fleet.admin, USER_AGENT);
  await fleet.operator.patchPool({ cluster: CLUSTER_NAME, name: METERED_POOL, settings: { metered: true } });
  const truths = await Promise.all(
    RESOURCES.map((resource) => Truth.begin(admin, { resource, namespace: NAMESPACE }, signal)),
  );
  await admin.create('/api/v1/namespaces', { metadata: { name: NAMESPACE } }, { signal });
  using audience = new Audience(nodesOf(fleet), truths, await readersToken(admin, signal), report);

  const delays = monitorEventLoopDelay({ resolution: 100 });
  delays.enable();
  const weather: Task = (until) => {
    const churning: Task = (during) => churn(admin, fleet.nodeNames, new Random(seed), during);
    const storming: Task = async (during) => {
      await audience.untilServed(during);
      await storm.run(pools, new Random(-seed), during);
    };
    return alongside([churning, storming, sampler.run], (during) => sleep(minutes * 60_000, during), until);
  };
  const weatherAndCalm: Task = async (until) => {
    await weather(until);
    await storm.end();
    progress('Faults have stopped');
    // After this, any mark on a node is a wrong one.
    await sleep(1.25 * graceMs, until);
    const token = await kubeProxyToken(admin, until);
    const equal: Task = async (attempt) => {
      await untilCurrent(truths, attempt);
      await requireEqual(fleet, token, audience, attempt);
    };
    await waitFor('equal copies', equal, { signal: until, timeoutMs: CALM_GRACES * graceMs }).catch(
      (error: unknown) => {
        until.throwIfAborted();
        report({ wrong: 'unequal', detail: messageOf(error) });
      },
    );
  };
  const judged: Task = async (until) => {
    const judges: Task[] = [
      (during) => audience.run(reach, during),
      (during) => lookOut(fleet, admin, standing, during),
    ];
    await alongside(judges, weatherAndCalm, until);
    await waitFor('the history to be whole', (attempt) => untilCurrent(truths, attempt), { signal: until });
    audience.close();
  };
  await alongside(
    truths.map((truth) => (until) => truth.run(until)),
    judged,
    signal,
  );

  delays.disable();

  const changes = sum(truths.map(({ history }) => history.length));
  const { survivors } = sampler;
  return {
    minutes,
    findings,
    changes,
    stallMs: delays.max / 1e6,
    survivors,
    dealt: storm.dealt,
    heard: audience.heard,
    deserved: standing.deserved,
  };
}
