// Where a dev fleet keeps things inside its folder.
import { join } from 'node:path';

export const DEFAULT_DEV_DIR = '.rockpool/dev';

export function cloudDirOf(dir: string): string {
  return join(dir, 'cloud');
}

export interface FleetLayout {
  /** The fleet's shape and ports. Its presence is what makes a folder a fleet's. */
  readonly plan: string;
  /** How to reach the running supervisor. */
  readonly control: string;
  /** Exists while a cluster given by `--kubeconfig` holds objects of this fleet. */
  readonly borrowed: string;
  readonly adminKubeconfig: string;
  readonly kubectl: string;
  readonly cluster: string;
  readonly cloud: string;
  readonly cloudConfig: string;
  readonly nodes: string;
  readonly logs: string;
}

export function layoutOf(dir: string): FleetLayout {
  return {
    plan: join(dir, 'fleet.json'),
    control: join(dir, 'control.json'),
    borrowed: join(dir, 'borrowed-cluster'),
    adminKubeconfig: join(dir, 'admin.kubeconfig'),
    kubectl: join(dir, 'bin', 'kubectl'),
    cluster: join(dir, 'cluster'),
    cloud: cloudDirOf(dir),
    cloudConfig: join(dir, 'cloud.json'),
    nodes: join(dir, 'nodes'),
    logs: join(dir, 'logs'),
  };
}

export interface NodeLayout {
  /** Through the node's agent, as its kubelet. */
  readonly kubeconfig: string;
  readonly agentPid: string;
  readonly agentConfig: string;
  readonly agentLog: string;
  readonly kubeletConfig: string;
  readonly kubeletLog: string;
  /** Stands in for a container runtime. */
  readonly images: string;
  readonly state: string;
  /** What the agent writes for kubelet. */
  readonly kubeletKubeconfig: string;
  readonly clusterCa: string;
  readonly cert: string;
  readonly key: string;
}

export function nodeLayoutOf(dir: string, node: string): NodeLayout {
  const { nodes, logs } = layoutOf(dir);
  const folder = join(nodes, node);
  return {
    kubeconfig: join(folder, 'kubeconfig'),
    agentPid: join(folder, 'agent.pid'),
    agentConfig: join(folder, 'agent.json'),
    agentLog: join(logs, `${node}-agent.log`),
    kubeletConfig: join(folder, 'stand-in-kubelet.json'),
    kubeletLog: join(logs, `${node}-stand-in-kubelet.log`),
    images: join(folder, 'images'),
    state: join(folder, 'state'),
    kubeletKubeconfig: join(folder, 'state', 'kubelet.kubeconfig'),
    clusterCa: join(folder, 'cluster-ca.crt'),
    cert: join(folder, 'node.crt'),
    key: join(folder, 'node.key'),
  };
}
