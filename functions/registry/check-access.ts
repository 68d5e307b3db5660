// Tries a cluster from where the functions run, before anything about it is stored.
import type { KubeClient, KubeConnection } from '../../lib/kube/client.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import { hasStatus, StatusError } from '../../lib/kube/status.ts';
import type { EksCluster } from '../../lib/operator/clusters.ts';
import type { Feature } from '../../lib/operator/features.ts';
import { resolveResources } from '../../lib/operator/onboarding/discovery.ts';
import { missingPermissions } from '../../lib/operator/onboarding/permissions.ts';
import { codeOf, InputError, messageOf } from '../../lib/runtime/errors.ts';
import { Backoff, monotonicNow, Scope } from '../../lib/runtime/tasks.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { connectAsFleet } from './kube-clients.ts';

const CHECK_TIMEOUT_MS = 20_000;
/** A new access entry takes effect some seconds after EKS has accepted it. */
const EKS_SETTLING_MS = 12_000;

export interface Candidate {
  readonly connection: KubeConnection;
  readonly eks?: EksCluster;
  readonly features: readonly Feature[];
  /** Of the resources that the feed is to carry. */
  readonly names: readonly string[];
}

class MissingRights extends Refusal {}

async function attempt(client: KubeClient, { features, names }: Candidate, signal: AbortSignal): Promise<Resource[]> {
  const resources = features.includes('pools') ? await resolveResources(client, names, signal) : [];
  const missing = await missingPermissions(client, { features, resources }, signal);
  if (missing.length === 0) return resources;
  throw new MissingRights(422, `The credentials may not: ${missing.join('; ')}. "rockpool cluster add" grants these.`);
}

function adviceFor(error: unknown, { eks }: Candidate): string {
  if (hasStatus(error, 401, 403)) {
    return eks
      ? "EKS has not let the fleet's role in. A new access entry may need a minute: repeat this"
      : 'Check the credentials';
  }
  if (error instanceof StatusError) return 'Repeat this once it is well';
  if (/CERT|SSL|TLS|SIGNATURE/.test(codeOf(error) ?? '')) {
    return "The cloud must trust its CA, and the server's certificate must be for that address";
  }
  return (
    'The functions must reach that address. If it is private, deploy the stack into a VPC that reaches it ' +
    '(docs/deploy.md), or give a public one with --server. For add-ons alone, --dial-out needs no way in'
  );
}

/** Returns what the feed will carry, once the credentials have proved good for all that the features need. */
export async function checkAccess(platform: Platform, candidate: Candidate, parent: AbortSignal): Promise<Resource[]> {
  const { connection, eks } = candidate;
  using scope = new Scope(parent, CHECK_TIMEOUT_MS);
  using client = connectAsFleet(platform, connection, eks);
  const patientUntil = monotonicNow() + (eks ? EKS_SETTLING_MS : 0);
  const backoff = new Backoff(500, 2000);
  for (;;) {
    try {
      return await attempt(client, candidate, scope.signal);
    } catch (error) {
      const mayPass = error instanceof MissingRights || hasStatus(error, 401, 403);
      if (mayPass && monotonicNow() < patientUntil) {
        await backoff.wait(scope.signal);
        continue;
      }
      if (error instanceof InputError) throw error;
      const cause = `${connection.server}: ${messageOf(error)}`;
      throw new Refusal(422, `The cloud cannot use the API server at ${cause}. ${adviceFor(error, candidate)}.`);
    }
  }
}
