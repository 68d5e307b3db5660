// What the agent has before its store is opened: its log, its credentials and its ways out of the node.
import { mkdir } from 'node:fs/promises';
import { rootCertificates } from 'node:tls';
import { dialDirectly, dialThrough } from '../lib/net/dial.ts';
import { InputError, messageOf } from '../lib/runtime/errors.ts';
import { createLogger, type Logger } from '../lib/runtime/log.ts';
import { type AgentConfig, readPem } from './host/config.ts';
import { type Identity, readIdentity } from './host/identity.ts';
import { NodeCredential } from './host/node-credential.ts';
import type { Supervisor } from './host/watchdog.ts';
import { Traffic } from './metrics/traffic.ts';
import { Affiliation } from './pool/affiliation.ts';
import type { PoolParts } from './pool/pool.ts';
import { Upstream } from './proxy/upstream.ts';

export interface Footing {
  readonly config: AgentConfig;
  readonly log: Logger;
  readonly cloud: PoolParts['cloud'];
  readonly identity: Identity | undefined;
  readonly affiliation: Affiliation;
  readonly upstream: Upstream;
  readonly credential: NodeCredential;
  readonly supervisor: Supervisor | undefined;
  readonly traffic: Traffic;
  readonly configFile: string | undefined;
}

export async function gainFooting(config: AgentConfig, supervisor?: Supervisor, configFile?: string): Promise<Footing> {
  const log = createLogger(config.logLevel);
  const dial = config.proxy ? dialThrough(new URL(config.proxy)) : dialDirectly;
  const { caFile } = config.cloud;
  // Blobs may come from another host than the cloud's own, so the usual roots stay trusted.
  const ca = caFile && [await readPem(caFile, 'cloud.caFile'), ...rootCertificates];
  const traffic = new Traffic();
  const cloud = { dial: traffic.counting('cloud', dial), tls: { ca } };
  await readPem(config.apiServer.caFile, 'apiServer.caFile');
  await mkdir(config.stateDir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new InputError(`Cannot make stateDir: ${messageOf(error)}. Choose a folder that this user may write to.`);
  });
  const credential = await NodeCredential.load(config, log);
  const affiliation = new Affiliation();
  const upstream = new Upstream(
    config.apiServer,
    credential,
    traffic.counting('api-server', dial),
    affiliation.timing,
    log,
    affiliation.isMetered,
  );
  const identity = await readIdentity(config);
  return { config, log, cloud, identity, affiliation, upstream, credential, supervisor, traffic, configFile };
}
