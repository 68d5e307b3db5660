// Whether the agent is fit to serve, and what is amiss besides. A dark site's agent is ready: that is what it is for.
import type { AgentStatus } from '../status.ts';

export interface Check {
  readonly name: string;
  /** Absent if all is well. */
  readonly fault: string | undefined;
  /** Whether a fault fails the probe, or is only reported. */
  readonly vital: boolean;
}

export type HealthFacts = Pick<AgentStatus, 'apiServer' | 'kubelet' | 'problem' | 'replica' | 'store' | 'pool'>;

function poolFault({ problem, pool }: HealthFacts): string | undefined {
  if (problem || !pool) return problem ?? 'the node has not enrolled yet';
  if (pool.role === 'doubting') return "the cloud is not answering this leader's reports";
  return pool.role === 'alone' ? 'no leader is in sight' : undefined;
}

export function readinessOf(facts: HealthFacts): Check[] {
  const { apiServer, kubelet, replica, store } = facts;
  const isCutOff = apiServer === 'unreachable';
  const check = (name: string, fault: string | false | undefined, vital = false): Check => ({
    name,
    fault: fault || undefined,
    vital,
  });
  return [
    check(
      'answers',
      isCutOff && store.cacheBytes === 0 && 'the API server is out of reach, and nothing is cached',
      true,
    ),
    check('api-server', isCutOff && 'it is out of reach, so answers come from this node'),
    check('kubelet', kubelet === 'silent' && 'it is not renewing its Lease through the agent'),
    check('pool', poolFault(facts)),
    check('replica', !replica.fresh && 'the cloud has not confirmed it lately'),
    check('store', !store.writable && 'it cannot be written, so nothing new would survive a restart. Check the disk'),
  ];
}

export function passes(checks: readonly Check[]): boolean {
  return checks.every(({ vital, fault }) => !vital || !fault);
}

/** As Kubernetes's own components print theirs. A reason may name addresses, so not everyone is told. */
export function healthText(checks: readonly Check[], withReasons: boolean): string {
  const lines = checks.map(({ name, fault, vital }) => {
    if (!fault) return `[+]${name} ok`;
    const reason = withReasons ? fault.replace(/\s+/g, ' ') : 'reason withheld';
    return vital ? `[-]${name} failed: ${reason}` : `[!]${name} degraded: ${reason}`;
  });
  return `${[...lines, passes(checks) ? 'ok' : 'failed'].join('\n')}\n`;
}
