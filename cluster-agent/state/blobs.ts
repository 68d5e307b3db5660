// Bundles and other files, kept by their SHA-256 in as many Secrets as they need.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { KubeClient } from '../../lib/kube/client.ts';
import { readBytes, SECRETS_PATH, writeBytes } from './secrets.ts';

/** A Secret holds 1 MiB. */
const CHUNK_BYTES = 768 * 1024;
const BLOB_LABEL = 'rockpool.dev/blob';
const CHUNK_NAME = /^blob-([0-9a-f]{64})-\d+$/;

const chunkName = (digest: string, index: number): string => `blob-${digest}-${index}`;
const sha256 = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex');

/** A digest is 64 hexadecimal digits. */
export class BlobStore {
  constructor(private readonly client: KubeClient) {}

  /** Returns the digest. Putting a file again completes or repairs it. */
  async put(bytes: Uint8Array, signal?: AbortSignal): Promise<string> {
    const digest = sha256(bytes);
    if (await this.get(digest, signal)) return digest;
    // The last chunk is always short, even if that makes it empty, which is how a reader knows it.
    for (let index = 0; index * CHUNK_BYTES <= bytes.length; index++) {
      const chunk = bytes.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES);
      const labels = { [BLOB_LABEL]: 'true' };
      await writeBytes(this.client, { name: chunkName(digest, index), labels, bytes: chunk }, signal);
    }
    return digest;
  }

  /** A file that is incomplete or damaged counts as absent. */
  async get(digest: string, signal?: AbortSignal): Promise<Buffer | undefined> {
    if (!CHUNK_NAME.test(chunkName(digest, 0))) return undefined;
    const chunks: Buffer[] = [];
    do {
      const chunk = await readBytes(this.client, chunkName(digest, chunks.length), signal);
      if (!chunk) return undefined;
      chunks.push(chunk);
    } while (chunks.at(-1)?.length === CHUNK_BYTES);
    const bytes = Buffer.concat(chunks);
    return sha256(bytes) === digest ? bytes : undefined;
  }

  /** Incomplete files too, so that they can be collected. */
  async list(signal?: AbortSignal): Promise<string[]> {
    return [...new Set((await this.#chunkNames(signal)).flatMap((name) => CHUNK_NAME.exec(name)?.[1] ?? []))];
  }

  async delete(digest: string, signal?: AbortSignal): Promise<void> {
    for (const name of await this.#chunkNames(signal)) {
      if (CHUNK_NAME.exec(name)?.[1] === digest) await this.client.delete(`${SECRETS_PATH}/${name}`, { signal });
    }
  }

  #chunkNames(signal?: AbortSignal): Promise<string[]> {
    const name = z.object({ metadata: z.object({ name: z.string() }) }).transform(({ metadata }) => metadata.name);
    const list = z.object({ items: z.array(name).nullable() }).transform(({ items }) => items ?? []);
    return metadataOnly(this.client).get(SECRETS_PATH, list, { query: { labelSelector: BLOB_LABEL }, signal });
  }
}

function metadataOnly(client: KubeClient): KubeClient {
  const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
  return client.withHeaders({ accept });
}
