// Writes what a node's agent and its stand-in kubelet read when they start.
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { AgentConfigFile } from '../../edge-agent/host/config.ts';
import type { KubeConnection } from '../../lib/kube/client.ts';
import type { Credential } from '../../lib/pki/certificates.ts';
import { writeAtomically } from '../../lib/runtime/files.ts';
import { LOOPBACK } from '../cluster/ports.ts';
import type { StandInConfig } from '../stand-in-kubelet/config.ts';
import { FLEET_LABEL } from './borrowed-cluster.ts';
import { cloudDirOf, nodeLayoutOf } from './layout.ts';
import type { NodePlan } from './plan.ts';
import type { Site } from './site.ts';
import type { Route } from './uplink.ts';

export interface NodeAccess {
  readonly apiServer: Pick<KubeConnection, 'server' | 'serverName' | 'ca'>;
  readonly credential: Credential;
  /** Not needed by a node that has enrolled. */
  readonly joinToken?: string;
  /** What its uplink leads to beside the fleet's own cluster and cloud. */
  readonly routes?: readonly Route[];
  /** Added to the environment of its processes. */
  readonly env?: NodeJS.ProcessEnv;
}

export async function writeNodeFiles({ dir, plan }: Site, node: NodePlan, access: NodeAccess): Promise<void> {
  const { apiServer, credential, joinToken } = access;
  const files = nodeLayoutOf(dir, node.name);
  const peers = plan.nodes.filter(({ name, pool }) => pool === node.pool && name !== node.name);
  const agent: AgentConfigFile = {
    node: node.name,
    stateDir: files.state,
    apiServer: {
      url: apiServer.server,
      serverName: apiServer.serverName,
      caFile: files.clusterCa,
      certFile: files.cert,
      keyFile: files.key,
    },
    cloud: { url: `https://${LOOPBACK}:${plan.ports.cloud}`, caFile: join(cloudDirOf(dir), 'ca.crt'), joinToken },
    proxy: `http://${LOOPBACK}:${node.ports.uplink}`,
    listen: { host: LOOPBACK, port: node.ports.agent },
    metrics: { enabled: node.ports.metrics !== undefined, host: LOOPBACK, port: node.ports.metrics },
    lan: {
      host: LOOPBACK,
      port: node.ports.lan,
      broadcast: false,
      seeds: peers.map(({ ports }) => ({ host: LOOPBACK, port: ports.lan })),
    },
  };
  const kubelet: StandInConfig = {
    node: node.name,
    number: node.number,
    kubeconfig: files.kubeletKubeconfig,
    imagesFile: files.images,
    graceSeconds: plan.shape.graceSeconds,
    labels: { [FLEET_LABEL]: plan.id },
  };
  await Promise.all([
    writeAtomically(files.clusterCa, apiServer.ca ?? rootCertificates.join('\n')),
    writeAtomically(files.cert, credential.cert),
    writeAtomically(files.key, credential.key),
    writeAtomically(files.agentConfig, JSON.stringify(agent, undefined, 2)),
    writeAtomically(files.kubeletConfig, JSON.stringify(kubelet, undefined, 2)),
  ]);
}
