// What a node's agent says of itself, asked on the node, so that it needs no cloud.
import type { AgentStatus } from '../../../edge-agent/status.ts';
import type { LabNode } from './node.ts';
import { FILES } from './node-files.ts';

const CA_FILE = '/run/agent-ca.crt';

export async function statusOn(node: LabNode): Promise<AgentStatus> {
  const { clusters, users } = JSON.parse(await node.run('cat', FILES.agentKubeconfig));
  const [{ cluster }, { user }] = [clusters[0], users[0]];
  await node.pipe(atob(cluster['certificate-authority-data']), 'tee', CA_FILE);
  const options = ['--silent', '--show-error', '--fail', '--cacert', CA_FILE, '--oauth2-bearer', user.token];
  return JSON.parse(await node.run('curl', ...options, `${cluster.server}/rockpool/status`));
}
