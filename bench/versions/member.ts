// One cluster of a simulated fleet. Its enrolment, its MQTT connection and its updater are real; only Kubernetes is not.
import { CloudLink } from '../../cluster-agent/updater/cloud/link.ts';
import { SimulatedCluster, type Simulation } from '../../cluster-agent/updater/simulated-cluster.ts';
import { runUpdater } from '../../cluster-agent/updater/updater.ts';
import { enrolClusterAgent } from '../../lib/link/enrol.ts';
import { dialDirectly } from '../../lib/net/dial.ts';
import type { OperatorClient } from '../../lib/operator/client.ts';
import { createClusterAgentToken } from '../../lib/operator/nodes.ts';
import { createSigningRequest, generateKey } from '../../lib/pki/certificates.ts';
import type { ClusterEnrolment } from '../../lib/protocol/enrolment.ts';
import type { ClusterReport } from '../../lib/protocol/versions/report.ts';
import { createLogger } from '../../lib/runtime/log.ts';
import { Notifier, Scope } from '../../lib/runtime/tasks.ts';
import type { CloudEndpoint } from '../../local/cloud/control.ts';
import manifest from '../../package.json' with { type: 'json' };

const log = createLogger('silent');

export class Member implements AsyncDisposable {
  readonly link = new CloudLink(log);
  readonly cluster: SimulatedCluster;
  /** When `report` has changed. */
  readonly changed = new Notifier();
  /** The updater's latest, whether or not the cloud has heard it. */
  report: ClusterReport | undefined;
  readonly #life = new Scope();
  readonly #tasks: Promise<void>[] = [];
  #connection: Scope | undefined;

  private constructor(
    readonly enrolment: ClusterEnrolment,
    private readonly access: { readonly key: string; readonly ca: string },
    world: Pick<Simulation, 'keys'> & Partial<Simulation>,
  ) {
    this.cluster = new SimulatedCluster(world);
  }

  /** The cluster must be registered already. It is neither connected nor started. */
  static async enrol(
    operator: OperatorClient,
    { url, ca }: CloudEndpoint,
    name: string,
    world: Pick<Simulation, 'keys'> & Partial<Simulation>,
    signal: AbortSignal,
  ): Promise<Member> {
    const { token } = await createClusterAgentToken(operator, name);
    const key = generateKey();
    const request = { token, signingRequest: await createSigningRequest(key, name) };
    return new Member(await enrolClusterAgent(new URL(url), request, { tls: { ca } }, signal), { key, ca }, world);
  }

  get name(): string {
    return this.enrolment.cluster;
  }

  start(): void {
    const { cluster, link } = this;
    const onReport = (report: ClusterReport): void => {
      this.report = report;
      this.changed.notify();
    };
    const { version } = manifest;
    this.#tasks.push(
      runUpdater({ cluster, link, log, version, image: `rockpool:${version}`, onReport }, this.#life.signal),
    );
  }

  connect(): void {
    this.disconnect();
    this.#connection = new Scope(this.#life.signal);
    const access = { ...this.access, enrolment: this.enrolment, dial: dialDirectly };
    this.#tasks.push(this.link.connect(access, this.#connection.signal));
  }

  /** The updater goes on running. */
  disconnect(): void {
    this.#connection?.abort();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#life.abort();
    await Promise.all(this.#tasks);
  }
}
