// The embedded cloud: the functions of the wiring table, with local adapters behind their ports.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { writeAtomically } from '../../lib/runtime/files.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import type { AwsStores } from './aws-stores.ts';
import { LocalBlobs } from './blobs.ts';
import { EmbeddedBroker } from './broker.ts';
import type { CloudConfig } from './config.ts';
import { writeCloudEndpoint } from './control.ts';
import { LocalDevices } from './devices.ts';
import { NO_EKS } from './eks.ts';
import { EventLog } from './event-log.ts';
import { type CloudFaults, FaultyCarrier } from './faults.ts';
import { FunctionHost, type Handlers } from './function-host.ts';
import { HttpsServer } from './https-server.ts';
import { loadIdentity } from './identity.ts';
import { blobRoute, controlRoutes, functionRoutes } from './routes.ts';
import { ensureFleetSecret, LocalSecrets } from './secrets.ts';
import { openLocalTable } from './table.ts';
import type { ServeTable } from './table-server.ts';
import { LocalBus, routeMessage, runSchedules, type StartFunction } from './triggers.ts';

/** These SDK clients are slow to load, and few fleets need them. */
async function openAws({ awsEndpoint, fleet }: CloudConfig): Promise<AwsStores | undefined> {
  return awsEndpoint ? (await import('./aws-stores.ts')).openAwsStores(awsEndpoint, fleet) : undefined;
}

/** Serves until the signal aborts. Its parts stop in reverse order, so the functions go first. */
export async function runCloud(
  config: CloudConfig,
  handlers: Handlers,
  log: Logger,
  signal: AbortSignal,
  serveTable?: ServeTable,
): Promise<void> {
  const { dir, fleet } = config;
  await mkdir(dir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new InputError(`Cannot use ${dir} for the embedded cloud: ${messageOf(error)}. Choose another folder.`);
  });
  // It is opened first and always, because its lock keeps a second cloud out of the folder.
  await using localTable = await openLocalTable(join(dir, 'table'), serveTable);
  using aws = await openAws(config);
  const { authority, server, operatorToken, urlSigningKey } = await loadIdentity(dir, config.host);
  const secrets = aws?.secrets ?? new LocalSecrets(join(dir, 'secrets'));
  await ensureFleetSecret(secrets);

  const start: StartFunction = (name, event) => host.start(name, event);
  using carrier = new FaultyCarrier();
  await using https = new HttpsServer(server, operatorToken, log);
  const now = Date.now;
  const blobs = new LocalBlobs({ dir: join(dir, 'blobs'), signingKey: urlSigningKey, origin: () => https.url, now });
  const devices = await LocalDevices.open({
    dir: join(dir, 'devices'),
    authority,
    brokerHost: config.host,
    brokerPort: () => broker.port,
    alpnPort: () => broker.alpnPort,
  });
  await using broker: EmbeddedBroker = new EmbeddedBroker({
    tls: { ...server, ca: authority.cert },
    devices,
    carrier,
    log,
    onMessage: (event) => routeMessage(event, (name) => host.enqueue(name, event)),
  });
  await using host = new FunctionHost(handlers, {
    fleet,
    log,
    now,
    table: aws?.table ?? localTable,
    blobs: aws?.blobs ?? blobs,
    events: new LocalBus({ eventLog: new EventLog(dir), carrier, start, mirror: aws?.events }),
    publisher: broker,
    secrets,
    devices,
    eks: NO_EKS,
    // The server has no port until it listens, which is before any function runs.
    get endpoint() {
      return { url: https.url, ca: authority.cert };
    },
  });

  const setFaults = (faults: CloudFaults): void => {
    log.info({ faults }, 'the faults have changed');
    carrier.setFaults(faults);
    host.setStopped(faults.stopped ?? []);
    broker.setDown(faults.brokerDown ?? false);
  };
  await broker.listen(config.mqttPort, config.host);
  if (config.mqttAlpnPort !== undefined) await broker.listenForAlpn(config.mqttAlpnPort, config.host);
  const routes = [
    ...functionRoutes(host),
    blobRoute(blobs),
    ...controlRoutes({ setFaults, publish: (topic, payload) => broker.inject(topic, payload) }),
  ];
  await https.listen(config.httpsPort, routes, config.host);
  await writeAtomically(join(dir, 'ca.crt'), authority.cert, 0o644);
  await writeCloudEndpoint(dir, { url: https.url, ca: authority.cert, token: operatorToken });
  log.info({ url: https.url, mqttPort: broker.port }, 'the embedded cloud is serving');
  await runSchedules(config.minuteMs, start, signal);
}
