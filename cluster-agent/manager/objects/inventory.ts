// Every object that may have been applied and not yet removed. It is written ahead, so a crash orphans nothing.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { KubeClient } from '../../../lib/kube/client.ts';
import type { Logger } from '../../../lib/runtime/log.ts';
import { keyOf, type ObjectRef } from '../../kube/objects.ts';
import {
  DamagedError,
  decodeDocument,
  encodeDocument,
  SECRETS_PATH,
  storedSchema,
  writeBytes,
} from '../../state/secrets.ts';

export const entrySchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  addon: z.string(),
  pool: z.string().optional(),
  /** The add-ons that must outlast it, as their controllers may have to finalize it. */
  needs: z.array(z.string()),
  /** Absent until it has been applied. */
  uid: z.string().optional(),
  /** A digest of the manifest that was last applied. */
  manifest: z.string().optional(),
  /** A digest of the set of fields that applying it gave us. Whoever changes a field takes it out of that set. */
  fields: z.string().optional(),
  /** How a Job ended, for when it is gone. */
  ended: z.enum(['complete', 'failed']).optional(),
});
export type Entry = z.infer<typeof entrySchema>;

const FORMAT = 1;
const shardSchema = z.object({ format: z.literal(FORMAT), entries: z.array(entrySchema) });
const INVENTORY_LABEL = 'rockpool.dev/inventory';

/** A key always has the same shard, so no change spans two writes. There are 16, as a Secret holds only 1 MiB. */
function shardOf(key: string): string {
  return createHash('sha256').update(key).digest('hex').slice(0, 1);
}

export class Inventory {
  readonly #entries = new Map<string, Entry>();
  readonly #dirty = new Set<string>();

  private constructor(
    private readonly client: KubeClient,
    private readonly owner: string,
  ) {}

  /** A damaged shard is rebuilt from the release: what it tracked beyond that is left in the cluster. */
  static async load(client: KubeClient, owner: string, signal: AbortSignal, log?: Logger): Promise<Inventory> {
    const inventory = new Inventory(client, owner);
    const query = { labelSelector: `${INVENTORY_LABEL}=${owner}` };
    for (const { name, bytes } of await client.list(SECRETS_PATH, storedSchema, { query, signal })) {
      try {
        const { format } = decodeDocument(name, bytes, z.object({ format: z.number() }));
        if (format > FORMAT) throw new Error(`the inventory ${name} has format ${format}, which needs a newer manager`);
        for (const entry of decodeDocument(name, bytes, shardSchema).entries)
          inventory.#entries.set(keyOf(entry), entry);
      } catch (error) {
        if (!(error instanceof DamagedError)) throw error;
        log?.error({ error: error.message }, 'rebuilding part of the inventory');
        inventory.#dirty.add(name.slice(-1));
      }
    }
    return inventory;
  }

  get entries(): Entry[] {
    return [...this.#entries.values()];
  }

  get isSaved(): boolean {
    return this.#dirty.size === 0;
  }

  get(ref: ObjectRef): Entry | undefined {
    return this.#entries.get(keyOf(ref));
  }

  set(given: Entry): void {
    const [key, entry] = [keyOf(given), entrySchema.parse(given)];
    if (JSON.stringify(this.#entries.get(key)) === JSON.stringify(entry)) return;
    this.#entries.set(key, entry);
    this.#dirty.add(shardOf(key));
  }

  delete(ref: ObjectRef): void {
    if (this.#entries.delete(keyOf(ref))) this.#dirty.add(shardOf(keyOf(ref)));
  }

  /** Has the next `save` put back whatever someone else has done to the stored copy. */
  async verify(signal: AbortSignal): Promise<void> {
    const stored = await Inventory.load(this.client, this.owner, signal);
    for (const key of new Set([...this.#entries.keys(), ...stored.#entries.keys()])) {
      const [ours, theirs] = [this, stored].map((inventory) => JSON.stringify(inventory.#entries.get(key)));
      if (ours !== theirs) this.#dirty.add(shardOf(key));
    }
  }

  /** Writes the shards that have changed. Nothing else may use the inventory meanwhile. */
  async save(signal: AbortSignal): Promise<void> {
    if (this.isSaved) return;
    const shards = new Map([...this.#dirty].map((shard): [string, Entry[]] => [shard, []]));
    for (const [key, entry] of this.#entries) shards.get(shardOf(key))?.push(entry);
    for (const [shard, entries] of shards) {
      const name = `inventory-${this.owner}-${shard}`;
      const [labels, bytes] = [{ [INVENTORY_LABEL]: this.owner }, encodeDocument({ format: FORMAT, entries })];
      if (entries.length > 0) await writeBytes(this.client, { name, labels, bytes }, signal);
      else await this.client.delete(`${SECRETS_PATH}/${name}`, { signal });
      this.#dirty.delete(shard);
    }
  }
}
