// A registry on the far side of the WAN, with one repository: busybox, whose variable VERSION is the tag.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { CLOUD_ADDRESS } from '../../../local/lab/network.ts';
import { enclosure } from './enclosure.ts';
import { buildLayer, fillBusybox } from './images.ts';

const PORT = 5000;
export const REGISTRY = { name: 'registry.lab', url: `http://${CLOUD_ADDRESS}:${PORT}` } as const;

const OCI = 'application/vnd.oci.image';

interface Content {
  readonly mediaType: string;
  readonly digest: string;
  readonly bytes: Buffer;
}

export class Registry implements Disposable {
  readonly #server = createServer((request, response) => this.#answer(request, response));
  /** By digest, and manifests by tag too. */
  readonly #contents = new Map<string, Content>();

  private constructor(private readonly layer: Buffer) {}

  static async start(): Promise<Registry> {
    const dir = join(enclosure.scratch, 'registry');
    const { file } = await buildLayer(dir, 'busybox', fillBusybox);
    const registry = new Registry(await readFile(join(dir, file)));
    await once(registry.#server.listen(PORT, CLOUD_ADDRESS), 'listening');
    return registry;
  }

  static image(tag: string): string {
    return `${REGISTRY.name}/app:${tag}`;
  }

  push(tag: string): void {
    const described = ({ mediaType, digest, bytes }: Content): object => ({ mediaType, digest, size: bytes.length });
    const layer = this.#keep(`${OCI}.layer.v1.tar`, this.layer);
    const config = this.#keep(`${OCI}.config.v1+json`, {
      ...{ architecture: process.arch === 'x64' ? 'amd64' : process.arch, os: 'linux' },
      config: { Env: ['PATH=/bin', `VERSION=${tag}`] },
      rootfs: { type: 'layers', diff_ids: [layer.digest] },
    });
    const mediaType = `${OCI}.manifest.v1+json`;
    const manifest = { schemaVersion: 2, mediaType, config: described(config), layers: [described(layer)] };
    this.#contents.set(tag, this.#keep(mediaType, manifest));
  }

  [Symbol.dispose](): void {
    this.#server.close().closeAllConnections();
  }

  #keep(mediaType: string, value: object): Content {
    const bytes = Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
    const content = { mediaType, bytes, digest: `sha256:${createHash('sha256').update(bytes).digest('hex')}` };
    this.#contents.set(content.digest, content);
    return content;
  }

  #answer({ url = '' }: IncomingMessage, response: ServerResponse): void {
    const content = this.#contents.get(/^\/v2\/app\/(?:manifests|blobs)\/([^?]+)/.exec(url)?.[1] ?? '');
    if (!content) return void response.writeHead(404).end();
    const { mediaType, digest, bytes } = content;
    response.writeHead(200, {
      'content-type': mediaType,
      'content-length': bytes.length,
      'docker-content-digest': digest,
    });
    response.end(bytes);
  }
}
