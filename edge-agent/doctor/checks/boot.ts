// Whether the next boot starts the agent, the runtime and a kubelet that uses the agent.
import { kubeletKubeconfigPath } from '../../host/local-trust.ts';
import { exists } from '../../install/files.ts';
import type { Host } from '../../install/host.ts';
import { AGENT_UNIT, GUARD_UNIT, KUBELET_UNIT } from '../../install/layout.ts';
import { type Evidence, usesAgent } from '../evidence.ts';
import { type Finding, fail, pass, passUnless, skipped, unknown, warn } from '../finding.ts';

const RUNTIME_UNITS = { 'containerd.sock': 'containerd.service', 'crio.sock': 'crio.service' };

export async function checkKubelet(evidence: Evidence): Promise<Finding[]> {
  const config = await evidence.config();
  if (!(await evidence.devNode()) && !(await usesAgent(await evidence.kubelet(), config))) {
    const fix = `Run "rockpool join", or start kubelet with --kubeconfig ${kubeletKubeconfigPath(config)}.`;
    return [fail('kubelet is not pointed at the agent, so offline it would have no pods', fix)];
  }
  if ((await evidence.status()).kubelet === 'heard') return [pass('kubelet is pointed at the agent, and uses it')];
  const fix = (await exists(evidence.host.layout.fallback))
    ? 'The guard has pointed it at the API server for now. See "journalctl -u rockpool-guard".'
    : 'If it has only just started, ask again. Otherwise see "journalctl -u kubelet".';
  return [unknown('kubelet has not used the agent lately, so the store may lack its newest pods', fix)];
}

async function unitOf({ run }: Host, unit: string) {
  const shown = await run(['systemctl', 'show', '--property=LoadState,UnitFileState,Requires,Wants', unit]);
  const value = (name: string): string => new RegExp(`^${name}=(.*)$`, 'm').exec(shown)?.[1] ?? '';
  const isLoaded = value('LoadState') === 'loaded';
  // "enabled-runtime" ends with the boot.
  const isEnabled = isLoaded && value('UnitFileState') === 'enabled';
  return { isLoaded, isEnabled, pulls: `${value('Requires')} ${value('Wants')}`.split(' ') };
}

export async function checkBoot(evidence: Evidence): Promise<Finding[]> {
  const { host } = evidence;
  if (await evidence.devNode()) return [skipped('A dev node has no boot of its own')];
  if (!(await exists(host.layout.systemdMark))) {
    return [skipped('There is no systemd. See for yourself that the agent, the runtime and kubelet start at boot')];
  }
  const { runtimeSocket } = await evidence.kubelet();
  const runtimes = Object.entries(RUNTIME_UNITS).flatMap(([name, unit]) => (runtimeSocket.endsWith(name) ? unit : []));
  const { pulls } = await unitOf(host, KUBELET_UNIT);
  const troubles: Finding[] = [];
  for (const name of [AGENT_UNIT, KUBELET_UNIT, ...runtimes, GUARD_UNIT]) {
    const { isLoaded, isEnabled } = await unitOf(host, name);
    if (isEnabled || (isLoaded && pulls.includes(name))) continue;
    if (!isLoaded && runtimes.includes(name)) {
      troubles.push(skipped(`There is no ${name}. See for yourself that the runtime starts at boot`));
      continue;
    }
    const fix = isLoaded ? `Run "systemctl enable ${name}".` : 'Run "rockpool join", which installs what is missing.';
    troubles.push((name === GUARD_UNIT ? warn : fail)(`${name} would not start at boot`, fix));
  }
  if (runtimes.length === 0) troubles.push(skipped(`See for yourself that ${runtimeSocket} is served at boot`));
  return passUnless(troubles, 'The agent, the guard, the runtime and kubelet start at boot');
}
