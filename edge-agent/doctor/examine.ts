// Makes every check, and adds up the verdict.
import { messageOf } from '../../lib/runtime/errors.ts';
import { checkAgent, checkStore } from './checks/agent.ts';
import { checkBoot, checkKubelet } from './checks/boot.ts';
import { checkCertificates } from './checks/certificates.ts';
import { checkDisk } from './checks/disk.ts';
import { checkImages } from './checks/images.ts';
import { checkConfigMaps, checkPods, checkSecrets, checkTokens } from './checks/pods.ts';
import { checkDns, checkServices } from './checks/site.ts';
import { checkClock, checkPeers, checkUplink } from './checks/surroundings.ts';
import { checkVolumes } from './checks/volumes.ts';
import { Broken, type Evidence } from './evidence.ts';
import {
  type CheckedFinding,
  type Diagnosis,
  type Finding,
  fail,
  Unexaminable,
  unknown,
  verdictOf,
} from './finding.ts';

type Check = (evidence: Evidence) => Promise<Finding[]>;

const DECISIVE: Readonly<Record<string, Check>> = {
  agent: checkAgent,
  kubelet: checkKubelet,
  boot: checkBoot,
  store: checkStore,
  pods: checkPods,
  configmaps: checkConfigMaps,
  secrets: checkSecrets,
  volumes: checkVolumes,
  tokens: checkTokens,
  images: checkImages,
  services: checkServices,
  dns: checkDns,
  certificates: checkCertificates,
  disk: checkDisk,
};

/** These only ever warn, and one of them uses the uplink. */
const ADVISORY: Readonly<Record<string, Check>> = { clock: checkClock, peers: checkPeers, uplink: checkUplink };

export async function examine(evidence: Evidence, depth: 'all' | 'decisive' = 'all'): Promise<Diagnosis> {
  const met = new Set<unknown>();
  const findingOf = (error: unknown): Finding => {
    if (!(error instanceof Unexaminable)) return unknown('The check broke off', `Mend this: ${messageOf(error)}`);
    const isFirst = !met.has(error);
    met.add(error);
    return (isFirst && error instanceof Broken ? fail : unknown)(error.message, error.fix);
  };
  const findings: CheckedFinding[] = [];
  for (const [check, make] of Object.entries({ ...DECISIVE, ...(depth === 'all' && ADVISORY) })) {
    const found = await make(evidence).catch((error: unknown) => [findingOf(error)]);
    findings.push(...found.map((finding) => ({ check, ...finding })));
  }
  const config = await evidence.config().catch(() => undefined);
  return { format: 1, node: config?.node, verdict: verdictOf(findings), findings };
}
