// Asks the container runtime about images, over the interface that kubelet uses. So it is the runtime that resolves
// short names and digests, and no tool has to be installed.
import { once } from 'node:events';
import { connect } from 'node:http2';
import { createConnection } from 'node:net';
import { PbfReader, PbfWriter } from 'pbf';
import { z } from 'zod';
import { readBody } from '../../lib/net/http.ts';

export interface Runtime {
  has(image: string): Promise<boolean>;
  /** The image that every pod's sandbox runs. Undefined if the runtime does not say. */
  sandboxImage(): Promise<string | undefined>;
  /** Where it keeps images. */
  imageFolder(): Promise<string | undefined>;
}

const TIMEOUT_MS = 10_000;
const MAX_ANSWER_BYTES = 16 * 1024 * 1024;
/** A gRPC message comes after a flag and its length. */
const PREFIX_BYTES = 5;
const LENGTH_DELIMITED = 2;

/** Every value of one field of a protobuf message. A number is given as one byte, which is enough for a flag. */
export function valuesOf(message: Uint8Array | undefined, wanted: number): Buffer[] {
  const values: Buffer[] = [];
  new PbfReader(message ?? Buffer.alloc(0)).readFields((field, _, reader) => {
    if (field !== wanted) return;
    values.push(Buffer.from(reader.type === LENGTH_DELIMITED ? reader.readBytes() : [reader.readVarint()]));
  }, undefined);
  return values;
}

export function valueAt(message: Uint8Array | undefined, ...path: number[]): Buffer | undefined {
  return path.reduce((outer: Buffer | undefined, field) => valuesOf(outer, field)[0], message && Buffer.from(message));
}

/** A message whose first field is this, and that has no other. */
function messageOf(first: Uint8Array | true): Uint8Array {
  const writer = new PbfWriter();
  if (first === true) writer.writeBooleanField(1, true);
  else writer.writeBytesField(1, first);
  return writer.finish();
}

export class CriRuntime implements Runtime {
  constructor(
    private readonly runtimeSocket: string,
    private readonly imageSocket: string,
  ) {}

  async has(image: string): Promise<boolean> {
    const answer = await call(this.imageSocket, 'ImageService/ImageStatus', messageOf(messageOf(Buffer.from(image))));
    return valueAt(answer, 1) !== undefined;
  }

  async sandboxImage(): Promise<string | undefined> {
    const info = valuesOf(await call(this.runtimeSocket, 'RuntimeService/Status', messageOf(true)), 2);
    const config = valueAt(
      info.find((entry) => valueAt(entry, 1)?.toString() === 'config'),
      2,
    );
    const named = z.object({ sandboxImage: z.string().min(1) }).safeParse(JSON.parse(config?.toString() ?? '{}')).data;
    if (named) return named.sandboxImage;
    // A runtime that does not name it still pins it.
    const images = valuesOf(await call(this.imageSocket, 'ImageService/ListImages'), 1);
    const pinned = images.filter((image) => valueAt(image, 8)?.[0]).flatMap((image) => valuesOf(image, 2));
    return pinned.map(String).find((tag) => /pause|sandbox/.test(tag));
  }

  async imageFolder(): Promise<string | undefined> {
    return valueAt(await call(this.imageSocket, 'ImageService/ImageFsInfo'), 1, 2, 1)?.toString();
  }
}

export async function call(socket: string, method: string, message: Uint8Array = Buffer.alloc(0)): Promise<Buffer> {
  const session = connect('http://localhost', { createConnection: () => createConnection(socket) });
  const timer = setTimeout(() => session.destroy(new Error(`no answer within ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
  try {
    await once(session, 'connect');
    // The stream is told of the same error.
    session.on('error', () => {});
    const headers = { ':method': 'POST', ':path': `/runtime.v1.${method}`, 'content-type': 'application/grpc' };
    const stream = session.request({ ...headers, te: 'trailers' });
    const told: Record<string, unknown> = {};
    for (const event of ['response', 'trailers']) stream.on(event, (more) => Object.assign(told, more));
    const prefix = Buffer.alloc(PREFIX_BYTES);
    prefix.writeUInt32BE(message.length, 1);
    const body = await readBody(stream.end(Buffer.concat([prefix, message])), MAX_ANSWER_BYTES);
    if (told['grpc-status'] !== '0')
      throw new Error(`${method}: ${told['grpc-message'] ?? 'the answer was cut short'}`);
    return body.subarray(PREFIX_BYTES);
  } finally {
    clearTimeout(timer);
    session.destroy();
  }
}
