// All that the checks look at. Each piece is fetched once, when it is first asked for, and one that cannot be had
// leaves the others be.
import { access, constants, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { KubeClient } from '../../lib/kube/client.ts';
import { readBody } from '../../lib/net/http.ts';
import { codeOf, messageOf } from '../../lib/runtime/errors.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import { type AgentConfig, readConfig } from '../host/config.ts';
import { findIdentity } from '../host/identity.ts';
import { CriRuntime, type Runtime } from '../host/images.ts';
import { kubeletConnection, kubeletKubeconfigPath, readLocalTrust } from '../host/local-trust.ts';
import type { Host } from '../install/host.ts';
import { type DevNode, findDevNode, pretendRuntime } from './dev-node.ts';
import { Unexaminable } from './finding.ts';
import { findKubeletSetup, type KubeletSetup } from './kubelet.ts';
import { type Records, readRecords } from './records.ts';
import { NoStore, readStore } from './store-copy.ts';

const AGENT_TIMEOUT_MS = 10_000;
const MAX_ANSWER_BYTES = 16 * 1024 * 1024;

const statusSchema = z.looseObject({
  apiServer: z.string(),
  kubelet: z.string(),
  problem: z.string().optional(),
  store: z.looseObject({ writable: z.boolean() }),
  pool: z.looseObject({ cloud: z.boolean(), leader: z.string().optional(), peers: z.array(z.string()) }).optional(),
});
export type Status = z.infer<typeof statusSchema>;

export interface AgentAnswer {
  readonly status: number;
  readonly date: string | undefined;
  readonly text: string;
}

export interface Evidence {
  readonly host: Host;
  readonly configFile: string;
  config(): Promise<AgentConfig>;
  devNode(): Promise<DevNode | undefined>;
  /** As kubelet, so a path must be one that the agent does not record. */
  askAgent(path: string): Promise<AgentAnswer>;
  status(): Promise<Status>;
  records(): Promise<Records>;
  kubelet(): Promise<KubeletSetup>;
  runtime(): Promise<Runtime>;
}

/** The agent would not start. It is a failure where it is first met, and keeps other checks from being made. */
export class Broken extends Unexaminable {}

function once<T>(fetch: () => Promise<T>): () => Promise<T> {
  let fetched: Promise<T> | undefined;
  return () => (fetched ??= fetch());
}

async function requireRight(path: string): Promise<void> {
  const denied = await access(path, constants.R_OK).then(
    () => false,
    (error: unknown) => codeOf(error) === 'EACCES',
  );
  if (denied) throw new Unexaminable("This user may not read the agent's files", 'Run "sudo rockpool doctor".');
}

async function configOf(configFile: string): Promise<AgentConfig> {
  await requireRight(configFile);
  const config = await readConfig(configFile).catch((error: unknown) => {
    const fix = `${messageOf(error)} If this node has not joined, run "rockpool join".`;
    throw new Broken("The agent's configuration cannot be used", fix);
  });
  await requireRight(config.stateDir);
  return config;
}

async function askAgent(config: AgentConfig, path: string): Promise<AgentAnswer> {
  const trust = await readLocalTrust(config);
  if (!trust) throw new Error('it has never run');
  using client = KubeClient.connect(kubeletConnection(config, trust), 'rockpool-doctor');
  using scope = new Scope(undefined, AGENT_TIMEOUT_MS);
  const { status, headers, body } = await client.transport({ method: 'GET', path, signal: scope.signal });
  return { status, date: headers.date, text: (await readBody(body, MAX_ANSWER_BYTES)).toString() };
}

async function statusOf(config: AgentConfig): Promise<Status> {
  try {
    return statusSchema.parse(JSON.parse((await askAgent(config, '/rockpool/status')).text));
  } catch (error) {
    const fix = `Start it, and see why it stopped with "journalctl -u rockpool-agent" (${messageOf(error)}).`;
    throw new Broken('The agent does not answer', fix);
  }
}

async function recordsOf({ node, stateDir, store: { keyFile } }: AgentConfig): Promise<Records> {
  const identity = await findIdentity(stateDir).catch(() => undefined);
  try {
    return await readStore(join(stateDir, 'store'), keyFile, (store) => readRecords(store, node, identity));
  } catch (error) {
    if (!(error instanceof NoStore)) {
      throw new Unexaminable('The store could not be read', `Mend this, and ask again: ${messageOf(error)}.`);
    }
    const fix = `Put back ${keyFile} if it was moved. Otherwise restart the agent and then kubelet, while online.`;
    throw new Broken('The store or its key is missing or ruined', fix);
  }
}

/** Whether kubelet's kubeconfig is the one that the agent writes, or a copy of it. */
export async function usesAgent({ kubeconfig }: KubeletSetup, config: AgentConfig): Promise<boolean> {
  const own = kubeletKubeconfigPath(config);
  if (kubeconfig === undefined || kubeconfig === own) return kubeconfig === own;
  const [used, written] = await Promise.all([kubeconfig, own].map((path) => readFile(path).catch(() => undefined)));
  return !!used && !!written && used.equals(written);
}

export function gather(host: Host, configFile: string): Evidence {
  const config = once(() => configOf(configFile));
  const ifReadable = (): Promise<AgentConfig | undefined> => config().catch(() => undefined);
  const devNode = once(async () => findDevNode(configFile, (await ifReadable())?.node ?? ''));
  const kubelet = once(async () => {
    const settings = await ifReadable();
    return findKubeletSetup(host, settings && kubeletKubeconfigPath(settings));
  });
  const runtime = once(async () => {
    const dev = await devNode();
    if (dev) return pretendRuntime(dev);
    const setup = await kubelet();
    if (await usesAgent(setup, await config())) return new CriRuntime(setup.runtimeSocket, setup.imageSocket);
    throw new Unexaminable("The agent's own kubelet was not found", 'Point kubelet at the agent, and ask again.');
  });
  return {
    ...{ host, configFile, config, devNode, kubelet, runtime },
    askAgent: async (path) => askAgent(await config(), path),
    status: once(async () => statusOf(await config())),
    records: once(async () => recordsOf(await config())),
  };
}
