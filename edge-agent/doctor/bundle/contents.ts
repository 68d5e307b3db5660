// All that goes in a bundle. Nothing is copied from a folder: what is not named here stays on the node.
import { readFile } from 'node:fs/promises';
import { arch, release, type } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { imagesOf } from '../../../lib/kube/pod-needs.ts';
import type { AgentConfig } from '../../host/config.ts';
import type { Command } from '../../install/host.ts';
import { AGENT_UNIT, GUARD_UNIT, KUBELET_UNIT } from '../../install/layout.ts';
import { nameOf, podsOf } from '../checks/pods.ts';
import type { Evidence } from '../evidence.ts';
import type { Diagnosis } from '../finding.ts';
import { reportOf } from '../report.ts';

/** Gives text, or what is to be written as JSON. */
export type Content = () => Promise<string | object>;

/** Whether a file passes on what programs have said, which could be anything. */
export const mayQuoteSecrets = (name: string): boolean => name.endsWith('.log') || name === 'status.json';

const LOG_LINES = 1500;
const COMMAND_TIMEOUT_MS = 15_000;

/** A setting that is added later stays out until it is named here. */
function settingsOf({ node, stateDir, apiServer, cloud, proxy, listen, store, lan, ...rest }: AgentConfig): object {
  const { url, serverName, caFile, certFile, keyFile, exec } = apiServer;
  const plugin = exec && { command: exec.command, env: exec.env.map(({ name }) => name) };
  return {
    ...{ node, stateDir, listen, store, lan, supervision: rest.supervision, logLevel: rest.logLevel },
    apiServer: { url, serverName, caFile, certFile, keyFile, exec: plugin },
    cloud: { url: cloud.url, caFile: cloud.caFile, mqttPort: cloud.mqttPort },
    proxy: proxy && new URL(proxy).origin,
    network: { cni: rest.network.cni },
    metrics: rest.metrics,
    staticPods: rest.staticPods,
  };
}

async function versionsOf(evidence: Evidence): Promise<object> {
  const { bundle, node } = evidence.host;
  const manifest = JSON.parse(await readFile(join(bundle, 'package.json'), 'utf8'));
  const own = await evidence.records().then(
    async ({ answer }) => answer('nodes', (await evidence.config()).node),
    () => undefined,
  );
  const info = z.object({ kubeletVersion: z.string(), containerRuntimeVersion: z.string(), osImage: z.string() });
  const nodeSchema = z.object({ status: z.object({ nodeInfo: info.partial() }) });
  return {
    rockpool: z.object({ version: z.string() }).parse(manifest).version,
    nodeJs: node.version,
    kernel: `${type()} ${release()} ${arch()}`,
    ...(own?.state === 'held' && nodeSchema.safeParse(own.object).data?.status.nodeInfo),
  };
}

function ofMachine({ host }: Evidence): Record<string, Content> {
  const printed = (...command: Command): Content => {
    return () => host.run(command, { timeoutMs: COMMAND_TIMEOUT_MS });
  };
  const log = (unit: string): Content =>
    printed('journalctl', '--quiet', '--output=short-iso', `--lines=${LOG_LINES}`, `--unit=${unit}`);
  const states = '--property=Id,LoadState,ActiveState,UnitFileState,NRestarts,ActiveEnterTimestamp';
  return {
    'agent.log': log(AGENT_UNIT),
    'guard.log': log(GUARD_UNIT),
    'kubelet.log': log(KUBELET_UNIT),
    'units.txt': printed('systemctl', 'show', states, AGENT_UNIT, GUARD_UNIT, KUBELET_UNIT),
    'addresses.txt': printed('ip', '-statistics', 'address', 'show'),
    'routes.txt': printed('ip', 'route', 'show', 'table', 'all'),
    'rules.txt': printed('ip', 'rule', 'show'),
    // Unlike "dump", this form hides the keys.
    'wireguard.txt': () => host.run(['wg', 'show'], { env: { WG_HIDE_KEYS: 'always' }, timeoutMs: COMMAND_TIMEOUT_MS }),
  };
}

function endOf(path: string): Content {
  return async () => (await readFile(path, 'utf8')).split('\n').slice(-LOG_LINES).join('\n');
}

export async function contentsOf(evidence: Evidence, diagnosis: Diagnosis): Promise<Record<string, Content>> {
  const dev = await evidence.devNode();
  return {
    'verdict.txt': async () => `${reportOf(diagnosis)}\n`,
    'verdict.json': async () => diagnosis,
    'config.json': async () => settingsOf(await evidence.config()),
    'versions.json': () => versionsOf(evidence),
    'status.json': evidence.status,
    'metrics.txt': async () => {
      const { status, text } = await evidence.askAgent('/rockpool/metrics');
      return status === 200 ? text : Promise.reject(new Error(`the agent answered ${status}`));
    },
    'pods.json': async () =>
      (await podsOf(evidence)).map((pod) => ({ pod: nameOf(pod), phase: pod.status.phase, images: imagesOf(pod) })),
    // The machine under a dev fleet is somebody's own, and no part of the node.
    ...(dev ? { 'agent.log': endOf(dev.logs.agent), 'kubelet.log': endOf(dev.logs.kubelet) } : ofMachine(evidence)),
  };
}
