// The soak's clients. On each node, for each kind of object, one follows it and one lists it now and then.
import { z } from 'zod';
import { KubeClient } from '../../lib/kube/client.ts';
import { CONFIG_MAPS, ENDPOINT_SLICES, PODS, SERVICES } from '../../lib/kube/resources.ts';
import { runTogether, sleep } from '../../lib/runtime/tasks.ts';
import { waitFor } from '../../local/cluster/wait.ts';
import type { DevNode } from '../../local/fleet/dev-fleet.ts';
import { sum } from '../figures.ts';
import { Audit } from './audit.ts';
import { ACCOUNT, NAMESPACE } from './churn.ts';
import type { Report } from './findings.ts';
import type { Change } from './history.ts';
import { sameBeyond } from './likeness.ts';
import type { Reach, Way } from './reach.ts';
import { Reader } from './reader.ts';
import type { Truth } from './truth.ts';

/** The first two are in the feed. The others are passed through, and come from the cache offline. */
export const RESOURCES = [SERVICES, ENDPOINT_SLICES, PODS, CONFIG_MAPS];
const POOL_SCOPE = [SERVICES, ENDPOINT_SLICES];

const RBAC = 'rbac.authorization.k8s.io';
const TOKEN_SECONDS = 86_400;
const LOOK_MS = 1000;

/** Of an account that may read the soak's objects. */
export async function readersToken(admin: KubeClient, signal: AbortSignal): Promise<string> {
  const metadata = { name: ACCOUNT };
  const rules = RESOURCES.map(({ group, plural }) => ({
    apiGroups: [group],
    resources: [plural],
    verbs: ['list', 'watch'],
  }));
  const binding = {
    metadata,
    roleRef: { apiGroup: RBAC, kind: 'Role', ...metadata },
    subjects: [{ kind: 'ServiceAccount', namespace: NAMESPACE, ...metadata }],
  };
  const accounts = `/api/v1/namespaces/${NAMESPACE}/serviceaccounts`;
  await admin.create(`/apis/${RBAC}/v1/namespaces/${NAMESPACE}/roles`, { metadata, rules }, { signal });
  await admin.create(`/apis/${RBAC}/v1/namespaces/${NAMESPACE}/rolebindings`, binding, { signal });
  await admin.create(accounts, { metadata }, { signal });
  const request = { spec: { expirationSeconds: TOKEN_SECONDS } };
  const answer = await admin.create(`${accounts}/${metadata.name}/token`, request, { signal });
  return z.object({ status: z.object({ token: z.string() }) }).parse(answer).status.token;
}

interface Seat {
  readonly name: string;
  readonly node: string;
  /** What a change needs to get here. */
  readonly way: Way;
  readonly role: 'follow' | 'poll';
  readonly reader: Reader;
  readonly audit: Audit;
}

/** Gives the change that a client should have had by now, if there is one. */
export function overdue(
  { node, way, audit: { owed } }: Pick<Seat, 'node' | 'way'> & { readonly audit: Pick<Audit, 'owed'> },
  reach: Reach,
  now: number,
): Change | undefined {
  return owed && now - owed.at > reach.recoveryMs && reach.isSettled(node, way, now) ? owed : undefined;
}

export interface Heard {
  readonly lists: number;
  readonly events: number;
  /** Those of the events that only changed a site's own endpoints. */
  readonly corrections: number;
  readonly expiries: number;
}

export class Audience implements Disposable {
  readonly #clients: KubeClient[] = [];
  readonly #seats: Seat[] = [];

  constructor(
    nodes: readonly DevNode[],
    truths: readonly Truth[],
    token: string,
    private readonly report: Report,
  ) {
    for (const node of nodes) {
      const isLike = sameBeyond(nodes.filter(({ pool }) => pool === node.pool).map(({ name }) => name));
      // An agent tells programs apart by their User-Agent.
      for (const role of ['follow', 'poll'] as const) {
        const { server, serverName, ca } = node.connection;
        const client = KubeClient.connect({ server, serverName, ca, token }, `soak-${role}`);
        this.#clients.push(client);
        for (const { collection, history } of truths) {
          const name = `${node.name}'s ${role}er of ${collection.resource.plural}`;
          const audit = new Audit(name, history, isLike, report);
          const reader = new Reader({ name, transport: client.transport, collection, audit, report });
          const way = POOL_SCOPE.includes(collection.resource) ? 'pool' : 'uplink';
          this.#seats.push({ name, node: node.name, way, role, reader, audit });
        }
      }
    }
  }

  get heard(): Heard {
    const total = (count: (seat: Seat) => number): number => sum(this.#seats.map(count));
    return {
      lists: total(({ audit }) => audit.judged.lists),
      events: total(({ audit }) => audit.judged.events),
      corrections: total(({ audit }) => audit.judged.corrections),
      expiries: total(({ reader }) => reader.expiries),
    };
  }

  /** How each follower that is not exactly up to date differs. */
  get differences(): string[] {
    return this.#seats.flatMap(({ role, audit }) => (role === 'follow' && audit.difference) || []);
  }

  run(reach: Reach, signal: AbortSignal): Promise<void> {
    const reading = this.#seats.map(({ reader, role }) => reader[role].bind(reader));
    return runTogether([...reading, (until) => this.#keepJudging(reach, until)], signal);
  }

  async untilServed(signal: AbortSignal): Promise<void> {
    const check = async (): Promise<void> => {
      const waiting = this.#seats.find(({ audit }) => audit.judged.lists === 0);
      if (waiting) throw new Error(`${waiting.name} has no list`);
    };
    await waitFor('every client to be served', check, { signal });
  }

  /** Judges what is left, once the clients have stopped and the histories are current. */
  close(): void {
    for (const { audit } of this.#seats) audit.close();
  }

  [Symbol.dispose](): void {
    for (const client of this.#clients) client[Symbol.dispose]();
  }

  async #keepJudging(reach: Reach, signal: AbortSignal): Promise<void> {
    const behind = new Set<Seat>();
    for (; !signal.aborted; await sleep(LOOK_MS, signal)) {
      for (const seat of this.#seats) {
        seat.audit.judge();
        const change = seat.role === 'follow' && overdue(seat, reach, Date.now());
        if (change && !behind.has(seat)) {
          const lacked = `version ${change.object.resourceVersion} from ${new Date(change.at).toISOString()}`;
          this.report({ wrong: 'late', detail: `${seat.name} still lacks ${lacked}, and ${seat.reader.doing}` });
        }
        if (change) behind.add(seat);
        else behind.delete(seat);
      }
    }
  }
}
