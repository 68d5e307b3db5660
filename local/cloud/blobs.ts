// Blobs on disk with expiring signed URLs, in place of S3.
import { createHmac } from 'node:crypto';
import type { Blobs } from '../../functions/platform/ports.ts';
import { isSameToken } from '../../lib/net/tokens.ts';
import { Folder } from './folder.ts';

export const BLOB_PATH = '/blob';

const URL_LIFE_MS = 15 * 60_000;

export interface BlobOptions {
  readonly dir: string;
  readonly signingKey: string;
  /** Of the server that answers at `BLOB_PATH`, which may start listening after the blobs are opened. */
  origin(): string;
  now(): number;
}

export class LocalBlobs implements Blobs {
  readonly #folder: Folder;

  constructor(private readonly options: BlobOptions) {
    this.#folder = new Folder(options.dir);
  }

  get(key: string): Promise<Buffer | undefined> {
    return this.#folder.read(key);
  }

  async presign(key: string): Promise<string> {
    const expires = String(this.options.now() + URL_LIFE_MS);
    const query = new URLSearchParams({ key, expires, signature: this.#sign(key, expires) });
    return `${this.options.origin()}${BLOB_PATH}?${query}`;
  }

  async list(prefix: string): Promise<{ readonly key: string; readonly writtenAt: number }[]> {
    const keys = (await this.#folder.keys()).filter((key) => key.startsWith(prefix));
    const blobs = await Promise.all(keys.map(async (key) => ({ key, writtenAt: await this.#folder.writtenAt(key) })));
    return blobs.flatMap(({ key, writtenAt }) => (writtenAt === undefined ? [] : [{ key, writtenAt }]));
  }

  put(key: string, content: Buffer): Promise<void> {
    return this.#folder.write(key, content);
  }

  delete(key: string): Promise<void> {
    return this.#folder.delete(key);
  }

  /** The key that the query of a presigned URL grants, unless it was altered or has expired. */
  keyGrantedBy(query: URLSearchParams): string | undefined {
    const { key = '', expires = '', signature = '' } = Object.fromEntries(query);
    return isSameToken(signature, this.#sign(key, expires)) && this.options.now() < Number(expires) ? key : undefined;
  }

  #sign(key: string, expires: string): string {
    return createHmac('sha256', this.options.signingKey)
      .update(JSON.stringify([key, expires]))
      .digest('base64url');
  }
}
