// The updater's link to the cloud: one MQTT session, and downloads by digest. It only ever dials out.
import { createSecureContext, type SecureContext } from 'node:tls';
import { DeviceSession } from '../../../lib/link/device-session.ts';
import { download } from '../../../lib/link/download.ts';
import type { Dial } from '../../../lib/net/dial.ts';
import type { ClusterEnrolment } from '../../../lib/protocol/enrolment.ts';
import type { Received } from '../../../lib/protocol/envelope.ts';
import { MAX_ASSIGNMENT_BYTES } from '../../../lib/protocol/versions/assignment.ts';
import { type VersionsMessage, versionsMessageSchema } from '../../../lib/protocol/versions/messages.ts';
import { type ClusterReport, packReport } from '../../../lib/protocol/versions/report.ts';
import type { Logger } from '../../../lib/runtime/log.ts';
import type { FileRef, Link, Listener } from '../ports.ts';

export interface Access {
  readonly enrolment: ClusterEnrolment;
  /** PEM. */
  readonly key: string;
  /** For downloads. Without it, the usual public roots. */
  readonly ca?: string;
  readonly dial: Dial;
}

interface Open {
  readonly session: DeviceSession<VersionsMessage>;
  readonly dial: Dial;
  /** For downloads. Making one costs about as much as a handshake. */
  readonly secureContext: SecureContext;
}

const ANSWER_MS = 15_000;
/** A session that carries nothing may be one that a NAT has forgotten. */
const SILENCES_BEFORE_RECONNECTING = 3;

export class CloudLink implements Link {
  readonly #listeners = new Set<Listener>();
  #open: Open | undefined;
  #silences = 0;

  constructor(private readonly log: Logger) {}

  get connected(): boolean {
    return this.#open?.session.connected ?? false;
  }

  /** Stays connected until the signal aborts. It can then be called again, with another identity. */
  async connect(access: Access, signal: AbortSignal): Promise<void> {
    const { dial } = access;
    const session = new DeviceSession({ identity: access, schema: versionsMessageSchema, dial, log: this.log });
    session.on('message', (message) => this.#receive(message, access));
    session.changed.subscribe(() => session.connected && this.#nudge(), signal);
    this.#open = { session, dial, secureContext: createSecureContext({ ca: access.ca }) };
    await session.run(signal);
  }

  listen(listener: Listener, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener), { once: true });
  }

  async report(report: ClusterReport, signal: AbortSignal): Promise<boolean> {
    const session = this.#open?.session;
    const answer = await session?.ask('versions', { type: 'report' }, ANSWER_MS, signal, packReport(report));
    this.#silences = answer ? 0 : this.#silences + 1;
    if (this.#silences >= SILENCES_BEFORE_RECONNECTING) {
      this.#silences = 0;
      session?.reconnect();
    }
    return answer !== undefined && answer.type !== 'refusal';
  }

  async fetch({ digest: sha256, size }: FileRef, signal: AbortSignal, given?: string): Promise<Buffer> {
    if (!this.#open) throw new Error('not connected to the cloud');
    const { session, dial, secureContext } = this.#open;
    const url = given ?? (await locate(session, sha256, signal));
    return download({ url, sha256, size }, { dial, tls: { secureContext } }, signal);
  }

  #nudge(): void {
    for (const listener of this.#listeners) listener.nudged();
  }

  #receive(message: Received<VersionsMessage>, { enrolment: { clusterKey } }: Access): void {
    if (message.type === 'nudge') this.#nudge();
    if (message.type !== 'assignment') return;
    const { listUrl, link, body } = message;
    const sealed = async (signal: AbortSignal): Promise<Buffer> =>
      link
        ? this.fetch({ digest: link.sha256, size: Math.min(link.size, MAX_ASSIGNMENT_BYTES) }, signal, link.url)
        : body;
    for (const listener of this.#listeners) listener.assigned({ clusterKey, listUrl, sealed });
  }
}

async function locate(session: DeviceSession<VersionsMessage>, sha256: string, signal: AbortSignal): Promise<string> {
  if (!session.connected) throw new Error('not connected to the cloud');
  const answer = await session.ask('versions', { type: 'locate', sha256 }, ANSWER_MS, signal);
  if (answer?.type === 'link') return answer.url;
  throw new Error(answer?.type === 'refusal' ? answer.reason : 'the cloud did not say where it is');
}
