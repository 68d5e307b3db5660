// Calls the container runtime over the interface that kubelet uses: gRPC, with protobuf read by field number.
import { once } from 'node:events';
import { connect } from 'node:http2';
import { createConnection } from 'node:net';
import { PbfReader } from 'pbf';
import { readBody } from '../../lib/net/http.ts';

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
