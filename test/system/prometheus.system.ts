// A real central Prometheus, with the shipped configuration, scrapes a fleet and federates a cluster's own Prometheus.
import { spawnSync } from 'node:child_process';
import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { z } from 'zod';
import { ManagerMetrics } from '../../cluster-agent/manager/metrics.ts';
import { UpdaterMetrics } from '../../cluster-agent/updater/metrics.ts';
import { renderMetrics } from '../../edge-agent/metrics/metrics.ts';
import { listen } from '../../lib/net/listen.ts';
import {
  createMonitoringToken,
  MONITORING_PATHS,
  type NewMonitoringToken,
  revokeMonitoringToken,
} from '../../lib/operator/monitoring.ts';
import { changeSettings } from '../../lib/operator/values.ts';
import { Child } from '../../local/cluster/child.ts';
import { WELL } from '../edge-agent/metrics/snapshot.ts';
import { LiveFleet, PATIENTLY } from '../functions/rollouts/live-fleet.ts';
import { fetchFrom } from '../local/cloud/test-cloud.ts';

const SHIPPED = join(import.meta.dirname, '../../deploy/prometheus');
const FAST = { scrape_interval: '2s', scrape_timeout: '2s', evaluation_interval: '1s' };

const resultSchema = z.object({
  data: z.object({ result: z.array(z.object({ metric: z.record(z.string(), z.string()) })) }),
});

let fleet: LiveFleet;
let token: NewMonitoringToken;
let central: string;
const children: Child[] = [];
const agents = new Registry();
const exporter = createServer(async (_, response) =>
  response.setHeader('content-type', agents.contentType).end(await agents.metrics()),
);

function promtool(args: string[], input?: string): { status: number | null; output: string } {
  const { status, stdout, stderr, error } = spawnSync('promtool', args, { input, encoding: 'utf8' });
  if (error) throw new Error(`promtool cannot be run (${error.message}). Install Debian's package "prometheus"`);
  return { status, output: stdout + stderr };
}

async function startPrometheus(name: string, config: object): Promise<string> {
  const path = join(fleet.dir, name);
  await writeFile(`${path}.yml`, stringify({ ...config, global: FAST }));
  expect(promtool(['check', 'config', `${path}.yml`])).toMatchObject({ status: 0 });
  const args = [`--config.file=${path}.yml`, `--storage.tsdb.path=${path}`, '--web.listen-address=127.0.0.1:0'];
  children.push(new Child({ name, command: 'prometheus', args, logPath: `${path}.log` }));
  const address = async () =>
    /"Listening on" address=(\S+)[\s\S]*Server is ready|Server is ready[\s\S]*"Listening on" address=(\S+)/.exec(
      await readFile(`${path}.log`, 'utf8'),
    );
  const [, early, late] = await vi.waitUntil(address, PATIENTLY);
  return `http://${early ?? late}`;
}

async function query(expression: string): Promise<Record<string, string>[]> {
  const response = await fetch(`${central}/api/v1/query?${new URLSearchParams({ query: expression })}`);
  return resultSchema.parse(await response.json()).data.result.map(({ metric }) => metric);
}

beforeAll(async () => {
  fleet = await LiveFleet.start();
  await fleet.publish('1.34.0');
  const east = await fleet.add(
    'east',
    { tier: 'canary' },
    { fares: (version) => (version === '1.34.1' ? 'failed' : 'healthy') },
  );
  await fleet.settled();
  await fleet.operator.putCluster('never-seen', { dialOut: true });

  new UpdaterMetrics(agents, east.link).report = east.report;
  const manager = new ManagerMetrics(agents, '0.1.0');
  manager.leading(true);
  manager.finished({ status: (await east.cluster.observe()).status, changes: [], objects: 1 }, 0.2);
  const targets = [`127.0.0.1:${await listen(exporter, { host: '127.0.0.1', port: 0 }, "the agents' metrics")}`];
  const prometheus = await startPrometheus('east', {
    scrape_configs: [{ job_name: 'agents', static_configs: [{ targets }] }],
  });
  await changeSettings(fleet.operator, [{ cluster: 'east', prometheus }]);

  token = await createMonitoringToken(fleet.operator, 'central');
  await writeFile(join(fleet.dir, 'rockpool.token'), `${token.token}\n`);
  await copyFile(join(SHIPPED, 'rules.yml'), join(fleet.dir, 'rules.yml'));
  // Only the host changes, and the embedded cloud's own authority is added beside each token.
  const shipped = (await readFile(join(SHIPPED, 'prometheus.yml'), 'utf8'))
    .replaceAll('fleet.example.com', new URL(token.url).host)
    .replace(/^( +)authorization:/gm, '$1tls_config: { ca_file: cloud/ca.crt }\n$&');
  central = await startPrometheus('central', parse(shipped));
});

afterAll(async () => {
  await Promise.all(children.map((child) => child[Symbol.asyncDispose]()));
  exporter.close();
  await fleet[Symbol.asyncDispose]();
});

it('has rules that promtool accepts, and that pass their own tests', () => {
  expect(promtool(['check', 'rules', '--lint-fatal', join(SHIPPED, 'rules.yml')])).toMatchObject({ status: 0 });
  expect(promtool(['test', 'rules', join(SHIPPED, 'rules.test.yml')])).toMatchObject({ status: 0 });
});

it("has a configuration and rules for the nodes' agents, whose metrics promtool accepts", async () => {
  const [text, rules] = [renderMetrics(WELL), join(SHIPPED, 'agent-rules.yml')];
  expect(promtool(['check', 'metrics'], text)).toEqual({ status: 0, output: '' });
  expect(promtool(['check', 'config', '--syntax-only', join(SHIPPED, 'agents.yml')])).toMatchObject({ status: 0 });
  expect(promtool(['check', 'rules', '--lint-fatal', rules])).toMatchObject({ status: 0 });
  expect(promtool(['test', 'rules', join(SHIPPED, 'agent-rules.test.yml')])).toMatchObject({ status: 0 });
  for (const name of (await readFile(rules, 'utf8')).match(/rockpool_\w+/g) ?? ['none']) {
    expect(text).toContain(`# TYPE ${name} `);
  }
});

it('sees which add-ons and versions run where, and which cluster is unknown', async () => {
  await expect
    .poll(() => query('rockpool_addon_info'))
    .toMatchObject([{ cluster: 'east', addon: 'core', healthy: '1.34.0' }]);
  expect(await query('rockpool_cluster_state{state="unknown"} == 1')).toMatchObject([{ cluster: 'never-seen' }]);
});

it("discovers the cluster's own Prometheus, and federates its agents' metrics", async () => {
  await expect.poll(() => query('rockpool_updater_release')).toMatchObject([{ cluster: 'east', running: '1.34.0' }]);
  await expect.poll(() => query('rockpool_manager_leader == 1')).toMatchObject([{ cluster: 'east' }]);
});

it("serves metrics that promtool accepts, the agents' too, and among them all that the rules use", async () => {
  await fleet.publish('1.34.1', { canary: { clusters: 'tier=nobody' } });
  const texts = [(await fetchFrom(fleet.cloud, MONITORING_PATHS.metrics, token)).text, await agents.metrics()];
  for (const text of texts) expect(promtool(['check', 'metrics'], text)).toEqual({ status: 0, output: '' });
  const served = [...texts.join('\n').matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);
  const used = (await readFile(join(SHIPPED, 'rules.yml'), 'utf8')).match(/rockpool_\w+/g) ?? ['none'];
  expect(served).toEqual(expect.arrayContaining(used));
});

it('raises an alert when a rollout halts', async () => {
  await fleet.operator.putCluster('east', { dialOut: true, labels: { tier: 'nobody' } });
  await expect.poll(() => query('ALERTS{alertstate="firing"}')).toMatchObject([{ alertname: 'RockpoolRolloutHalted' }]);
});

it('is shut out once its token is revoked', async () => {
  await revokeMonitoringToken(fleet.operator, token.id);
  await expect.poll(() => query('up{job="rockpool"} == 0')).toHaveLength(1);
  expect((await fetchFrom(fleet.cloud, MONITORING_PATHS.metrics, token)).status).toBe(401);
});
