// Whether the next boot starts the agent, the runtime and a kubelet that uses the agent.
import { basename } from 'node:path';
import { lookUp } from '../../../lib/runtime/records.ts';
import { kubeletKubeconfigPath } from '../../host/local-trust.ts';
import { exists } from '../../install/files.ts';
import type { Host } from '../../install/host.ts';
import { AGENT_UNIT, GUARD_UNIT, KUBELET_UNIT } from '../../install/layout.ts';
import { type Evidence, usesAgent } from '../evidence.ts';
import { type Finding, fail, pass, passUnless, skipped, unknown, warn } from '../finding.ts';

const PULLERS = ['multi-user.target', KUBELET_UNIT];
const RUNTIME_UNITS: Readonly<Record<string, string>> = {
  'containerd.sock': 'containerd.service',
  'crio.sock': 'crio.service',
};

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
  const shown = await run(['systemctl', 'show', '--property=LoadState,UnitFileState,RequiredBy,WantedBy', unit]);
  const value = (name: string): string => new RegExp(`^${name}=(.*)$`, 'm').exec(shown)?.[1] ?? '';
  const isLoaded = value('LoadState') === 'loaded';
  // A unit that is not enabled may be pulled in by another's file. "enabled-runtime" ends with the boot.
  const isPulledIn = `${value('RequiredBy')} ${value('WantedBy')}`.split(' ').some((by) => PULLERS.includes(by));
  const state = value('UnitFileState');
  return { isLoaded, starts: isLoaded && (state === 'enabled' || (isPulledIn && state !== 'enabled-runtime')) };
}

async function troublesOfUnit(host: Host, name: string, severity = fail): Promise<Finding[]> {
  const { isLoaded, starts } = await unitOf(host, name);
  if (starts) return [];
  const fix = isLoaded ? `Run "systemctl enable ${name}".` : 'Run "rockpool join", which installs what is missing.';
  return [severity(`${name} would not start at boot`, fix)];
}

async function troublesOfRuntime({ host, kubelet }: Evidence): Promise<Finding[]> {
  const socket = (await kubelet().catch(() => undefined))?.runtimeSocket;
  if (!socket) return [unknown("kubelet's runtime is not known", "Ask as root, once kubelet's settings can be read.")];
  const name = lookUp(RUNTIME_UNITS, basename(socket));
  if (name && (await unitOf(host, name)).isLoaded) return troublesOfUnit(host, name);
  return [skipped(`No known unit serves ${socket}. See for yourself that the runtime starts at boot`)];
}

export async function checkBoot(evidence: Evidence): Promise<Finding[]> {
  const { host } = evidence;
  if (await evidence.devNode()) return [skipped('A dev node has no boot of its own')];
  if (!(await exists(host.layout.systemdMark))) {
    return [skipped('There is no systemd. See for yourself that the agent, the runtime and kubelet start at boot')];
  }
  const troubles = [
    ...(await troublesOfUnit(host, AGENT_UNIT)),
    ...(await troublesOfUnit(host, KUBELET_UNIT)),
    ...(await troublesOfUnit(host, GUARD_UNIT, warn)),
  ];
  return [
    ...passUnless(troubles, 'The agent, the guard and kubelet start at boot'),
    ...passUnless(await troublesOfRuntime(evidence), 'The runtime starts at boot'),
  ];
}
