// kubelet sends back its Lease's `managedFields` with each renewal, and they are half of it. An update that has none
// keeps those that the API server holds, so leaving them out changes nothing but the bytes.
import { PbfReader, PbfWriter } from 'pbf';
import { PROTOBUF } from '../../../lib/kube/protobuf.ts';

const MAGIC_BYTES = 4;
/** The envelope's object, its metadata, and their `managedFields`. */
const PATH = [2, 1, 17];

function without(message: Uint8Array, [field, ...deeper]: readonly number[]): Buffer {
  const reader = new PbfReader(message);
  const kept: Uint8Array[] = [];
  while (reader.pos < reader.length) {
    const start = reader.pos;
    const number = reader.nextField();
    if (number === field && deeper.length > 0) {
      const writer = new PbfWriter();
      writer.writeBytesField(field, without(reader.readBytes(), deeper));
      kept.push(writer.finish());
    } else {
      reader.skip(reader.type);
      if (number !== field) kept.push(message.subarray(start, reader.pos));
    }
    if (number === 0 || reader.pos > reader.length) throw new Error('the message is malformed');
  }
  return Buffer.concat(kept);
}

/** Any body but well-formed protobuf is left for the API server to judge. */
export function withoutManagedFields(body: Buffer, contentType: string | undefined): Buffer {
  if (!contentType?.startsWith(PROTOBUF)) return body;
  try {
    return Buffer.concat([body.subarray(0, MAGIC_BYTES), without(body.subarray(MAGIC_BYTES), PATH)]);
  } catch {
    return body;
  }
}
