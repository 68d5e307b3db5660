// Every five minutes kubelet patches its Node to say that nothing has changed, and the whole Node comes back, in the
// answer and on each watch. Kubernetes judges a node by its Lease, so while the cloud renews that, one an hour will do.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/object.ts';
import { applyPatch } from '../../../lib/kube/patch.ts';
import { decodeBody } from '../../../lib/kube/protobuf.ts';
import { monotonicNow } from '../../../lib/runtime/tasks.ts';
import { type HeldWrite, jsonReply, type Reply } from './held-write.ts';
import type { KubeletLease } from './kubelet-lease.ts';
import { contentOf } from './own-writes.ts';

const HOUR_MS = 60 * 60_000;

const beatSchema = z.strictObject({
  status: z.strictObject({
    '$setElementOrder/conditions': z.array(z.strictObject({ type: z.string() })).optional(),
    conditions: z.array(z.strictObject({ type: z.string(), lastHeartbeatTime: z.string() })),
  }),
});

export class StatusBeats {
  #sentAt: number;

  constructor(
    private readonly lease: Pick<KubeletLease, 'isCarried'>,
    private readonly cachedNode: () => Promise<KubeObject | undefined>,
    private readonly now = monotonicNow,
  ) {
    this.#sentAt = now();
  }

  /** Answers a patch of the Node's status that only gives the time. Any other has to be sent. */
  async spare({ body, contentType }: Pick<HeldWrite, 'body' | 'contentType'>): Promise<Reply | undefined> {
    const isStrategic = contentType?.startsWith('application/strategic-merge-patch+json');
    const maySpare = isStrategic && this.lease.isCarried && this.now() - this.#sentAt < HOUR_MS;
    const beat = maySpare && beatSchema.safeParse(decodeBody(body, undefined, {})).data;
    const cached = beat && (await this.cachedNode());
    if (beat && cached) return jsonReply(200, applyPatch(contentOf(cached), beat, 'strategic'));
    this.#sentAt = this.now();
    return undefined;
  }
}
