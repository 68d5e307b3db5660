// A node that enrols and speaks MQTT as a real one does, and says about its upgrade what a test tells it to.
import { createPrivateKey } from 'node:crypto';
import { expect, vi } from 'vitest';
import { download } from '../../../lib/link/download.ts';
import { enrol } from '../../../lib/link/enrol.ts';
import { CloudSession } from '../../../lib/link/session.ts';
import { dialDirectly } from '../../../lib/net/dial.ts';
import { createSigningRequest, generateKey } from '../../../lib/pki/certificates.ts';
import type { Enrolment } from '../../../lib/protocol/enrolment.ts';
import type { Received } from '../../../lib/protocol/envelope.ts';
import type { CloudMessage } from '../../../lib/protocol/messages.ts';
import { packBatch } from '../../../lib/protocol/notes/messages.ts';
import { sealStatement } from '../../../lib/protocol/notes/statements.ts';
import type { UpgradeNote } from '../../../lib/protocol/notes/upgrade.ts';
import { openPulse, type Pulse } from '../../../lib/protocol/pulse.ts';
import { onChannel, openAgentList } from '../../../lib/protocol/releases/agent-list.ts';
import { type AgentRelease, openListedAgentRelease } from '../../../lib/protocol/releases/agent-release.ts';
import { importPublicKey } from '../../../lib/protocol/signatures.ts';
import { DEFAULT_GRACE_SECONDS, timingFor } from '../../../lib/protocol/timing.ts';
import type { Channel } from '../../../lib/protocol/topics.ts';
import { type AgentOrders, openAgentOrders } from '../../../lib/protocol/versions/agent-assignment.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { type LiveFleet, PATIENTLY } from './live-fleet.ts';

export class ScriptedNode implements AsyncDisposable {
  readonly #session: CloudSession;
  readonly #running: Promise<void>;
  #notes = 0;

  private constructor(
    private readonly fleet: LiveFleet,
    private readonly identity: { readonly enrolment: Enrolment; readonly key: string },
    private readonly life: Scope,
  ) {
    const timing = () => timingFor(DEFAULT_GRACE_SECONDS);
    this.#session = new CloudSession({ identity, timing, dial: dialDirectly, log: createLogger('silent') });
    this.#running = this.#session.run(life.signal);
  }

  /** It runs 0.1.0. */
  static async join(fleet: LiveFleet, cluster: string, pool: string): Promise<ScriptedNode> {
    const { url, ca } = fleet.cloud;
    const { token } = await fleet.operator.createToken({ cluster, pool });
    const [key, life] = [generateKey(), new Scope()];
    const request = { token, node: `${pool}-1`, signingRequest: await createSigningRequest(key, 'device') };
    const enrolment = await enrol(new URL(url), request, { tls: { ca } }, life.signal);
    const node = new ScriptedNode(fleet, { enrolment, key }, life);
    await vi.waitUntil(() => node.#session.connected, PATIENTLY);
    await node.say({ running: '0.1.0', phase: 'current' });
    return node;
  }

  async ask(
    channel: Channel,
    message: { type: string; [field: string]: unknown },
    body?: Buffer,
  ): Promise<Received<CloudMessage>> {
    const answer = await this.#session.ask(channel, message, PATIENTLY.timeout, this.life.signal, body);
    if (!answer) throw new Error(`the cloud did not answer "${message.type}"`);
    return answer;
  }

  async pulse(): Promise<Pulse> {
    const { clusterKey, pool } = this.identity.enrolment;
    const { body } = await this.ask('pool', { type: 'poll', epoch: 0, roster: Number.MAX_SAFE_INTEGER });
    return openPulse(body, importPublicKey(clusterKey), pool);
  }

  async orders(): Promise<AgentOrders> {
    const { clusterKey, pool } = this.identity.enrolment;
    const { body } = await this.ask('versions', { type: 'agents' });
    return openAgentOrders(body, importPublicKey(clusterKey), pool);
  }

  /** What its assignment asks for, downloaded and verified against the operator's key. */
  async release(): Promise<AgentRelease | undefined> {
    const { assignment, list: signed } = await this.orders();
    const { list, signers } = openAgentList(signed, [this.fleet.key.publicKey]);
    const ref = onChannel(list.agents, assignment.channel)?.[assignment.take];
    if (!ref) return undefined;
    const link = await this.ask('versions', { type: 'locate-agent', sha256: ref.digest });
    if (link.type !== 'link') throw new Error(`the cloud answered with ${link.type}`);
    const options = { tls: { ca: this.fleet.cloud.ca } };
    const bytes = await download({ url: link.url, sha256: ref.digest, size: ref.size }, options, this.life.signal);
    return openListedAgentRelease(bytes, ref, signers);
  }

  async say(upgrade: UpgradeNote): Promise<void> {
    const { enrolment, key } = this.identity;
    const stamp = { tick: (await this.pulse()).tick, count: ++this.#notes };
    const note = sealStatement(
      { kind: 'note', node: enrolment.node, ...stamp, sections: { upgrade } },
      createPrivateKey(key),
    );
    expect(await this.ask('pool', { type: 'notes' }, packBatch([note]))).toMatchObject({ type: 'noted' });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.life.abort();
    await this.#running;
  }
}
