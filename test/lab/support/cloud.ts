// The far side of the WAN: real control planes, and the embedded cloud with those clusters registered.
import { join } from 'node:path';
import { OperatorClient } from '../../../lib/operator/client.ts';
import { addCluster } from '../../../lib/operator/onboarding/add-cluster.ts';
import { DEFAULT_GRACE_SECONDS } from '../../../lib/protocol/timing.ts';
import { writeAtomically } from '../../../lib/runtime/files.ts';
import { programPath } from '../../../lib/runtime/programs.ts';
import type { CloudConfig } from '../../../local/cloud/config.ts';
import { type CloudEndpoint, readCloudEndpoint } from '../../../local/cloud/control.ts';
import { type Binary, hostOf, locateControlPlane } from '../../../local/cluster/binaries.ts';
import { Child } from '../../../local/cluster/child.ts';
import { ControlPlane } from '../../../local/cluster/control-plane.ts';
import { writeKubeconfig } from '../../../local/cluster/kubeconfig.ts';
import { SERVICE_RANGE } from '../../../local/cluster/pki.ts';
import { waitFor } from '../../../local/cluster/wait.ts';
import type { Teardown } from '../../../local/fleet/teardown.ts';
import { quoted } from '../../../local/lab/commands.ts';
import { CLOUD_ADDRESS, type PublicHost } from '../../../local/lab/network.ts';
import { Cluster } from './cluster.ts';
import { enclosure } from './enclosure.ts';

export const CLUSTER_NAME = 'lab';

export interface ClusterSpec {
  readonly name: string;
  /** A /16. */
  readonly podRange: string;
  readonly serviceRange: string;
}

export const USUAL_CLUSTER: ClusterSpec = {
  name: CLUSTER_NAME,
  podRange: '10.244.0.0/16',
  serviceRange: SERVICE_RANGE,
};

export interface CloudSpec {
  readonly dir: string;
  readonly logs: string;
  readonly graceSeconds: number;
  readonly tolerationSeconds: number;
  /** Where the API servers run, if not in the enclosure. */
  readonly host: PublicHost | undefined;
}

export interface Cloud extends ClusterSpec {
  readonly plane: ControlPlane;
  readonly cluster: Cluster;
  readonly endpoint: CloudEndpoint;
  readonly operator: OperatorClient;
  readonly daemons: readonly Child[];
}

async function launchEmbeddedCloud({ dir, logs, graceSeconds }: CloudSpec): Promise<Child> {
  const config: CloudConfig = {
    dir: join(dir, 'cloud'),
    fleet: 'lab',
    host: CLOUD_ADDRESS,
    httpsPort: 443,
    mqttPort: 8883,
    minuteMs: (60_000 * graceSeconds) / DEFAULT_GRACE_SECONDS,
  };
  const path = join(dir, 'cloud.json');
  await writeAtomically(path, JSON.stringify(config));
  const args = [programPath('cloud'), '--config', path];
  return new Child({ name: 'The embedded cloud', command: process.execPath, args, logPath: join(logs, 'cloud.log') });
}

/** The program, behind a script that first enters the host's network. */
async function movedTo({ namespace }: PublicHost, binary: Binary, dir: string): Promise<Binary> {
  const path = join(dir, 'bin', binary.name);
  await writeAtomically(
    path,
    `#!/bin/sh\nexec nsenter --net=${quoted(namespace)} ${quoted(binary.path)} "$@"\n`,
    0o755,
  );
  return { ...binary, path };
}

async function startPlane(spec: CloudSpec, { name, serviceRange }: ClusterSpec, index: number): Promise<ControlPlane> {
  const { host, graceSeconds, tolerationSeconds } = spec;
  const dir = join(spec.dir, `cluster-${name}`);
  const found = await locateControlPlane({ host: hostOf({ KUBEBUILDER_ASSETS: enclosure.bin }) });
  const moved = host && {
    etcd: await movedTo(host, found.etcd, dir),
    apiServer: await movedTo(host, found.apiServer, dir),
  };
  return ControlPlane.start({
    dir,
    logDir: index === 0 ? spec.logs : join(spec.logs, name),
    binaries: { ...found, ...moved },
    address: host?.address ?? CLOUD_ADDRESS,
    ports: { etcd: 2379 + 2 * index, etcdPeer: 2380 + 2 * index, apiServer: 6443 + index },
    graceSeconds,
    tolerationSeconds,
    controllers: true,
    apiServerFlags: [
      `--service-cluster-ip-range=${serviceRange}`,
      `--kubelet-client-certificate=${join(dir, 'pki/admin.crt')}`,
      `--kubelet-client-key=${join(dir, 'pki/admin.key')}`,
    ],
  });
}

/** Gives the cloud as each of the clusters sees it. */
export async function startCloud(
  spec: CloudSpec,
  clusters: readonly ClusterSpec[],
  teardown: Teardown,
): Promise<Cloud[]> {
  const { dir, graceSeconds } = spec;
  const embedded = teardown.use(await launchEmbeddedCloud(spec));
  const planes = await Promise.all(
    clusters.map(async (each, index) => ({ ...each, plane: teardown.use(await startPlane(spec, each, index)) })),
  );
  const serving = (): Promise<CloudEndpoint> => readCloudEndpoint(join(dir, 'cloud'));
  const endpoint = await waitFor('the embedded cloud', serving, { children: [embedded] });
  const operator = OperatorClient.withToken(endpoint);
  teardown.defer(() => operator[Symbol.dispose]());

  const clouds = planes.map(async ({ plane, ...ranges }, index) => {
    const kubeconfig = join(dir, `${index === 0 ? 'admin' : ranges.name}.kubeconfig`);
    await writeKubeconfig(kubeconfig, plane.admin);
    const cluster = new Cluster(plane.admin, kubeconfig);
    teardown.defer(() => cluster[Symbol.dispose]());
    await addCluster(operator, plane.admin, { name: ranges.name, graceSeconds });
    return { ...ranges, plane, cluster, endpoint, operator, daemons: [embedded, ...plane.children] };
  });
  return Promise.all(clouds);
}
