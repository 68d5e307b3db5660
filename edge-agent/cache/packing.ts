// Compresses the replica's larger objects for the disk. A slice shrinks to about a tenth, which spares a node's flash,
// and its memory too: LevelDB maps the files that it compacts.
import { gunzipSync, gzipSync } from 'node:zlib';
import { MAX_OBJECT_BYTES } from '../../lib/kube/object.ts';

/** Below this, setting zlib up costs more than it saves. */
const LEAST_BYTES = 2048;
/** No JSON starts with it. */
const GZIP_MARK = 0x1f;
/** A window of a few endpoints is enough, and tables this small come from the heap and not from the kernel. */
const SETTINGS = { level: 1, windowBits: 12, memLevel: 5, chunkSize: 4096 };

export function packObject(json: Buffer): Buffer {
  return json.length < LEAST_BYTES ? json : gzipSync(json, SETTINGS);
}

export function unpackObject(stored: Buffer): Buffer {
  if (stored[0] !== GZIP_MARK) return stored;
  // gzip ends with the size. The result is kept, and must not be a slice of a larger chunk.
  const size = Math.min(stored.readUInt32LE(stored.length - 4), MAX_OBJECT_BYTES);
  return gunzipSync(stored, { chunkSize: size + 1, maxOutputLength: MAX_OBJECT_BYTES });
}
