// Keeps this node's overlay address on its Node, as the first ExternalIP. The InternalIP stays the LAN address, which
// CNIs and kube-proxy read. kubelet sees the new one too, and so asks for it in its serving certificate.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { KubeClient } from '../../../lib/kube/client.ts';
import { NODES_PATH } from '../../../lib/kube/resources.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import { jsonIn } from '../../../lib/runtime/json.ts';
import type { Logger } from '../../../lib/runtime/log.ts';
import { Backoff, monotonicNow, Notifier } from '../../../lib/runtime/tasks.ts';
import { type HeldWrite, objectIn, type Reply } from '../../proxy/writes/held-write.ts';
import type { SendWrite } from './link.ts';

/** Says which of a Node's addresses is ours, whatever this node's disk remembers. */
export const ADDRESS_ANNOTATION = 'rockpool.dev/overlay-address';
/** kubelet's own default, for a status in which nothing has changed. */
const STATUS_REPORT_MS = 5 * 60_000;

const addressSchema = z.object({ type: z.string(), address: z.string() });
type NodeAddress = z.infer<typeof addressSchema>;

const nodeSchema = z.object({
  metadata: z.object({
    resourceVersion: z.string(),
    annotations: z.object({ [ADDRESS_ANNOTATION]: z.string().optional() }).prefault({}),
  }),
  status: z.object({ addresses: z.array(addressSchema).default([]) }).prefault({}),
});

/** When its addresses differ from the Node's, kubelet replaces the whole list. */
const REPLACE = { $patch: 'replace' };
const replacementSchema = z.looseObject({
  status: z.looseObject({
    addresses: z
      .array(z.union([addressSchema, z.object({ $patch: z.literal('replace') })]))
      .refine((items) => items.some((item) => '$patch' in item))
      .transform((items) => items.filter((item) => 'address' in item)),
  }),
});

/** A patch that has no news besides its addresses. */
const routineSchema = z.strictObject({
  status: z.strictObject({
    addresses: z.unknown(),
    '$setElementOrder/conditions': z.unknown().optional(),
    conditions: z.array(z.strictObject({ type: z.string(), lastHeartbeatTime: z.string() })).optional(),
  }),
});

function withOverlay(addresses: readonly NodeAddress[], overlay: string | undefined, former?: string): NodeAddress[] {
  const rest = addresses.filter(({ type, address }) => type !== 'ExternalIP' || ![overlay, former].includes(address));
  if (!overlay) return rest;
  const first = rest.findIndex(({ type }) => type === 'ExternalIP');
  return rest.toSpliced(first < 0 ? rest.length : first, 0, { type: 'ExternalIP', address: overlay });
}

/** With no address, it takes ours away. */
export async function writeNodeAddress(
  client: KubeClient,
  name: string,
  overlay: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const path = `${NODES_PATH}/${name}`;
  const node = await client.find(path, nodeSchema, { signal });
  if (!node) return;
  const { resourceVersion, annotations } = node.metadata;
  const former = annotations[ADDRESS_ANNOTATION];
  const addresses = withOverlay(node.status.addresses, overlay, former);
  if (former === overlay && isDeepStrictEqual(addresses, node.status.addresses)) return;
  const metadata = { resourceVersion, annotations: { [ADDRESS_ANNOTATION]: overlay ?? null } };
  await client.patch(`${path}/status`, 'merge', { metadata, status: { addresses } }, { signal });
}

export class NodeAddressKeeper {
  readonly #wake = new Notifier();
  #isInDoubt = true;
  #lastSent: { readonly at: number; readonly addresses: NodeAddress[]; readonly reply: Reply } | undefined;

  constructor(
    private readonly parts: { readonly asNode: KubeClient; readonly node: string; readonly log: Logger },
    private readonly overlay: () => string | undefined,
  ) {}

  /** Call it when the address may have changed. */
  check(): void {
    this.#wake.notify();
  }

  /**
   * kubelet would take the address away at each look at its status, so it is put back into the patch. That leaves a
   * patch every 10 s that says nothing, and those are answered here, to keep them off a metered link.
   */
  async patchNode(write: HeldWrite, send: SendWrite): Promise<Reply> {
    const overlay = this.overlay();
    const last = this.#lastSent;
    this.#lastSent = undefined;
    if (!overlay) return send(write);
    const body = write.contentType?.startsWith('application/strategic-merge-patch+json') && jsonIn(write.body);
    const patch = replacementSchema.safeParse(body).data;
    if (!patch) return this.#noted(await send(write), overlay);

    const addresses = withOverlay(patch.status.addresses, overlay);
    const isRepeat =
      last && monotonicNow() - last.at < STATUS_REPORT_MS && isDeepStrictEqual(last.addresses, addresses);
    if (isRepeat && routineSchema.safeParse(body).success) {
      this.#lastSent = last;
      return last.reply;
    }
    const amended = { ...patch, status: { ...patch.status, addresses: [...addresses, REPLACE] } };
    const reply = await send(write.withBody(Buffer.from(JSON.stringify(amended))));
    if (reply.status === 200) this.#lastSent = { at: monotonicNow(), addresses, reply };
    return this.#noted(reply, overlay);
  }

  /** Writes the address where kubelet's patches do not: at first, and after someone else has replaced the list. */
  async run(signal: AbortSignal): Promise<void> {
    const { asNode, node, log } = this.parts;
    const backoff = new Backoff(1000, STATUS_REPORT_MS);
    let written: string | undefined;
    const isDue = (): boolean => this.#isInDoubt || written !== this.overlay();
    while (!signal.aborted && (await this.#wake.until(isDue, signal))) {
      const overlay = this.overlay();
      this.#isInDoubt = false;
      try {
        await writeNodeAddress(asNode, node, overlay, signal);
        written = overlay;
        backoff.reset();
      } catch (error) {
        log.debug({ reason: messageOf(error) }, "the Node's overlay address has to wait");
        this.#isInDoubt = true;
        await backoff.wait(signal);
      }
    }
  }

  #noted(reply: Reply, overlay: string): Reply {
    const node = nodeSchema.safeParse(objectIn(reply)).data;
    const isRight =
      node?.metadata.annotations[ADDRESS_ANNOTATION] === overlay &&
      node.status.addresses.some(({ address }) => address === overlay);
    if (node && !isRight) {
      this.#isInDoubt = true;
      this.#wake.notify();
    }
    return reply;
  }
}
