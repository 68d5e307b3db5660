// Picks out the writes that a node needs in order to boot and run, which the agent answers when the API server
// cannot. Any other write is passed through, and offline gets 503.
import { isSameResource, NODE_LEASES_PATH, NODES, PODS } from '../../../lib/kube/resources.ts';
import type { Transport } from '../../../lib/net/http.ts';
import { holdingId, type Question } from '../../cache/holding.ts';
import type { NetworkSwitch } from '../../network/exchange/switch.ts';
import type { OwnNode } from '../../site/own-node.ts';
import { impersonates } from '../caller.ts';
import type { Exchange } from '../exchange.ts';
import { forward } from '../forward.ts';
import { readSingle } from '../reads/answers.ts';
import { jsonOnly } from '../reads/forms.ts';
import { type Place, parsePlace } from '../reads/read.ts';
import { Recorder, type RecorderParts } from '../reads/recorder.ts';
import { answerEvent } from './events.ts';
import { HeldWrite, objectIn, type Reply, sendReply } from './held-write.ts';
import type { KubeletLease } from './kubelet-lease.ts';
import { answerPatch, answerRegistration, cachedObject, type StatusParts } from './status.ts';
import { StatusBeats } from './status-beats.ts';
import { answerTokenRequest, type TokenParts } from './token-requests.ts';

export interface WritesParts extends StatusParts, TokenParts, RecorderParts {
  readonly node: string;
  readonly lease: KubeletLease;
  readonly ownNode: OwnNode;
  readonly network?: NetworkSwitch;
}

type Answerer = (write: HeldWrite) => Promise<Reply>;

export class Writes {
  readonly #statusBeats: StatusBeats;

  constructor(private readonly parts: WritesParts) {
    const { lease, holdings, node } = parts;
    this.#statusBeats = new StatusBeats(lease, () => cachedObject(holdings, { resource: NODES, name: node }));
  }

  /** Returns false, having done nothing, for any other request. */
  async serve(exchange: Exchange): Promise<boolean> {
    const { caller, method, path, request, response } = exchange;
    const place = caller.kind !== 'anonymous' && !impersonates(request.headers) && parsePlace(path);
    if (!place) return false;
    const answer = this.#answererFor(exchange, place);
    if (answer) sendReply(response, await answer(await HeldWrite.read(exchange)));
    else if (method !== 'GET' && this.#hasGot(exchange, place))
      await forward(this.#refreshing(exchange, place), exchange);
    else return false;
    return true;
  }

  #answererFor({ caller, method, path, query }: Exchange, place: Place): Answerer | undefined {
    // Only the API server can say what it would do, and nothing of a dry run may be kept.
    if (query.has('dryRun')) return undefined;
    const { parts } = this;
    const { node, lease, upstream, outbox, ownNode, pods } = parts;
    const { resource, namespace, name, subresource } = place;
    const isCore = (plural: string): boolean => isSameResource(resource, { ...PODS, plural });
    const isOwnNode = isCore('nodes') && !namespace && name === node && (!subresource || subresource === 'status');

    if (caller.kind !== 'kubelet')
      return isOwnNode && method === 'PATCH' ? (write) => answerPatch(parts, write, place) : undefined;
    if (path === `${NODE_LEASES_PATH}/${node}` && (method === 'GET' || method === 'PUT'))
      return (write) => lease.answer(write);
    if (method === 'PATCH' && (isOwnNode || (isCore('pods') && namespace && subresource === 'status'))) {
      return async (write) => {
        const spared = isOwnNode && subresource && (await this.#statusBeats.spare(write));
        if (spared) return spared;
        const send: Answerer = (held) => answerPatch(parts, held, place);
        const reply = await (isOwnNode && parts.network ? parts.network.patchNode(write, send) : send(write));
        (isOwnNode ? ownNode : pods).noteStatus(objectIn(reply));
        return reply;
      };
    }
    if (isCore('events') && namespace && !subresource && method === (name ? 'PATCH' : 'POST')) {
      return (write) => answerEvent(upstream, outbox, write);
    }
    if (method !== 'POST') return undefined;
    if (path === NODE_LEASES_PATH) return (write) => lease.answer(write);
    if (isCore('serviceaccounts') && subresource === 'token') return (write) => answerTokenRequest(parts, write, place);
    return isCore('nodes') && !name
      ? (write) => answerRegistration(parts, write, { resource: NODES, name: node })
      : undefined;
  }

  #hasGot({ caller, query }: Exchange, { resource, subresource }: Place): boolean {
    if (query.has('dryRun') || (subresource && subresource !== 'status')) return false;
    return this.parts.holdings.find(caller.id, resource).some(({ meta }) => meta.question.verb === 'get');
  }

  /**
   * Lets a write's answer replace what the caller was told of the object before. kubelet, for one, finds no CSINode
   * and creates it, and after a reboot must not be told again that there is none.
   */
  #refreshing({ caller }: Exchange, { resource, namespace, name }: Place): Transport {
    const { holdings, upstream } = this.parts;
    const send = upstream.transport(caller);
    const recorder = new Recorder(this.parts, caller, send);
    return async (request) => {
      const response = await send({
        ...request,
        headers: { ...request.headers, accept: jsonOnly(request.headers?.accept?.toString()) },
      });
      if (response.status >= 300) return response;
      if (request.method === 'DELETE') {
        await holdings.forget([holdingId(caller.id, { verb: 'get', resource, namespace, name }, 'object')]);
        return response;
      }
      return recorder.whole(response, request.signal, async (body) => {
        const answer = readSingle(body, 'object');
        const question: Question = { verb: 'get', resource, namespace, name: answer.objects[0]?.name };
        const refusal = holdings.meta(holdingId(caller.id, question, 'refusal'))?.refusal;
        const hadRead = refusal ? refusal.code === 404 : holdings.meta(holdingId(caller.id, question, answer.form));
        if (hadRead) await recorder.keepObject(question, answer);
      });
    };
  }
}
