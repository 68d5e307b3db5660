// A real control plane, the embedded cloud with the rights that `cluster add` installs, and machines that reach both
// only through a proxy with a login, which has closed the broker's usual port.
import { randomUUID } from 'node:crypto';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, beforeAll, vi } from 'vitest';
import { handlers } from '../../functions/handlers.ts';
import { OperatorClient } from '../../lib/operator/client.ts';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import { runCloud } from '../../local/cloud/cloud.ts';
import { type CloudEndpoint, isCloudServing, readCloudEndpoint } from '../../local/cloud/control.ts';
import { PortClaim } from '../../local/cluster/ports.ts';
import { cloudDirOf } from '../../local/fleet/layout.ts';
import { Teardown } from '../../local/fleet/teardown.ts';
import { type CliResult, runCli } from '../cli/run-cli.ts';
import { ConnectProxy } from '../lib/net/connect-proxy.ts';
import { startTestControlPlane, type TestControlPlane } from '../support/control-plane.ts';
import { Admin } from '../support/fleet-cluster.ts';

export const GRACE_SECONDS = 10;
export const CLUSTER = 'shops';

/** 253 characters, with dots. */
export const longName = (id: number): string => `${id}.${Array(3).fill('x'.repeat(63)).join('.')}.${'y'.repeat(59)}`;

/** As on EKS, this node has no certificate. The API server knows it by a bearer token. */
export const HYBRID = { node: longName(2), token: randomUUID() };

export interface Rig {
  readonly dir: string;
  readonly teardown: Teardown;
  readonly ports: PortClaim;
  readonly plane: TestControlPlane;
  readonly admin: Admin;
  readonly cloud: CloudEndpoint;
  readonly alpnPort: number;
  readonly operator: OperatorClient;
  readonly proxy: ConnectProxy;
  /** At the most verbose level. */
  readonly cloudLog: string[];
  /** Every token and key that a story has come across. None may be in a log. */
  readonly secrets: Set<string>;
}

async function start(teardown: Teardown): Promise<Rig> {
  const dir = await mkdtemp(join(tmpdir(), 'rockpool-devices-'));
  teardown.defer(() => rm(dir, { recursive: true, force: true }));
  await mkdir(join(dir, 'logs'));
  const ports = teardown.use(new PortClaim('a test'));
  await writeFile(join(dir, 'tokens.csv'), `${HYBRID.token},system:node:${HYBRID.node},1,system:nodes\n`);
  const apiServerFlags = [`--token-auth-file=${join(dir, 'tokens.csv')}`];
  const plane = teardown.use(
    await startTestControlPlane({ apiServerFlags, controllers: true, graceSeconds: GRACE_SECONDS }),
  );

  const cloudLog: string[] = [];
  const [mqttPort, alpnPort] = [await ports.take(), await ports.take()];
  const config = {
    dir: cloudDirOf(dir),
    fleet: 'test',
    httpsPort: 0,
    mqttPort,
    mqttAlpnPort: alpnPort,
    minuteMs: 3000,
  };
  const lifetime = new Scope();
  const running = runCloud(
    config,
    handlers,
    pino({ level: 'debug' }, { write: (line) => cloudLog.push(line) }),
    lifetime.signal,
  );
  teardown.defer(() => {
    lifetime.abort();
    return running;
  });
  await Promise.race([running, vi.waitUntil(() => isCloudServing(config.dir), { timeout: 60_000 })]);
  const cloud = await readCloudEndpoint(config.dir);
  const [operator, admin, proxy] = [
    OperatorClient.withToken(cloud),
    new Admin(plane.admin),
    await ConnectProxy.start(),
  ];
  teardown.defer(async () => {
    for (const part of [operator, admin, proxy]) part[Symbol.dispose]();
  });
  proxy.closedPorts.add(mqttPort);
  await addCluster(operator, plane.admin, { name: CLUSTER, graceSeconds: GRACE_SECONDS, enable: ['kubeadm'] });
  return {
    dir,
    teardown,
    ports,
    plane,
    admin,
    cloud,
    alpnPort,
    operator,
    proxy,
    cloudLog,
    secrets: new Set([cloud.token, HYBRID.token]),
  };
}

/** Starts it before a file's tests, and stops it after them. */
export function useRig(): () => Rig {
  const teardown = new Teardown();
  let rig: Rig;
  beforeAll(async () => {
    rig = await start(teardown);
  });
  afterAll(() => teardown[Symbol.asyncDispose]());
  return () => rig;
}

export async function tokenFor(
  { operator, secrets }: Rig,
  pool: string,
  terms: { maxUses?: number; node?: string } = {},
): Promise<string> {
  await operator.putPool({ cluster: CLUSTER, name: pool });
  const { token } = await operator.createToken({ cluster: CLUSTER, pool, ...terms });
  secrets.add(token.slice(-32));
  return token;
}

export function rockpool({ dir }: Rig, ...args: string[]): Promise<CliResult> {
  return runCli([...args, '--dir', dir]);
}
