// Runs a container's probe as kubelet does. kubelet tells its own results only to the API server.
import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { networkInterfaces } from 'node:os';
import { dialDirectly } from '../../lib/net/dial.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import type { Container } from './manifests.ts';
import type { PodRuntime } from './runtime.ts';

type Probe = NonNullable<Container['readinessProbe']>;

export interface Probed {
  readonly container: Container;
  readonly id: string;
  readonly address: string | undefined;
}

/** A pod on the host's network may listen on any one of these. */
function hostAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((all = []) =>
    all.filter(({ family }) => family === 'IPv4').map(({ address }) => address),
  );
}

async function get(
  probe: NonNullable<Probe['httpGet']>,
  host: string,
  port: number,
  signal: AbortSignal,
): Promise<void> {
  const headers = Object.fromEntries(probe.httpHeaders.map(({ name, value }) => [name, value]));
  const path = probe.path.startsWith('/') ? probe.path : `/${probe.path}`;
  // kubelet checks no certificate either.
  const options = { host, port, path, headers, signal, agent: false, rejectUnauthorized: false };
  const request = (probe.scheme === 'HTTPS' ? https : http).get(options).on('error', () => {});
  const [response] = await once(request, 'response');
  const statusCode = Number(response.statusCode);
  request.destroy();
  if (statusCode < 200 || statusCode >= 400) throw new Error(`${path} answered ${statusCode}`);
}

async function run(
  probe: Probe,
  { container, id, address }: Probed,
  runtime: PodRuntime,
  signal: AbortSignal,
): Promise<void> {
  const { exec, httpGet, tcpSocket, grpc, timeoutSeconds } = probe;
  if (exec) {
    const expanded = (whole: string, name: string): string =>
      container.env.find((each) => each.name === name)?.value ?? whole;
    const command = exec.command.map((word) => word.replace(/\$\((\w+)\)/g, expanded));
    if (!(await runtime.exec(id, command, timeoutSeconds))) throw new Error('its command failed');
    return;
  }
  const given = (httpGet ?? tcpSocket ?? grpc)?.port;
  const port = typeof given === 'number' ? given : container.ports.find(({ name }) => name === given)?.containerPort;
  if (port === undefined) throw new Error(`it has no port "${given}"`);
  const only = (httpGet ?? tcpSocket)?.host ?? address;
  using scope = new Scope(signal, timeoutSeconds * 1000);
  const reach = async (host: string): Promise<void> =>
    httpGet
      ? get(httpGet, host, port, scope.signal)
      : void (await dialDirectly({ host, port }, scope.signal)).destroy();
  await Promise.any((only ? [only] : hostAddresses()).map(reach)).catch((error: AggregateError) => {
    throw scope.signal.aborted ? scope.signal.reason : error.errors[0];
  });
}

/** Why the container is not healthy, if it is not. Of a gRPC probe, only the connection is tried. */
export async function probeFault(
  probed: Probed,
  runtime: PodRuntime,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { name, readinessProbe, livenessProbe, startupProbe } = probed.container;
  // A startup probe need not go on passing, so it counts only where there is no other.
  const probes =
    readinessProbe || livenessProbe
      ? { readiness: readinessProbe, liveness: livenessProbe }
      : { startup: startupProbe };
  for (const [kind, probe] of Object.entries(probes)) {
    const fault = probe && (await run(probe, probed, runtime, signal).then(() => undefined, messageOf));
    if (fault) return `the ${kind} probe of ${name} fails (${fault})`;
  }
  return undefined;
}
