// The frame of all that an operator signs: a line that names the kind and format, a line of JSON that names the signer,
// brotli-compressed content, and a signature over all of that. Nothing is decompressed before the signature has held.
import { createHash, sign, verify } from 'node:crypto';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { z } from 'zod';
import { MAX_JSON_DEPTH, nestsTooDeep } from '../../kube/raw-json.ts';
import { describeIssues } from '../../runtime/errors.ts';
import { ProtocolError, parseJson } from '../envelope.ts';
import { importPublicKey } from '../signatures.ts';
import { jsonText, parseExactJson } from './json.ts';
import { followRotations, keysOf, type Lineage, publicKeySchema, rotationsSchema, type SigningKey } from './keys.ts';

export const MAX_SIGNED_BYTES = 4 * 1024 * 1024;
export const MAX_CONTENT_BYTES = 32 * 1024 * 1024;

const FORMAT = 1;
const SIGNATURE_BYTES = 64;

type Kind = 'bundle' | 'version list' | 'agent release' | 'agent list';

/** SHA-256, in hexadecimal. */
export const digestSchema = z.string().regex(/^[0-9a-f]{64}$/);

export function digestOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('hex');
}

const signerSchema = z.object({ publicKey: publicKeySchema, rotations: rotationsSchema });

function checkSize(what: string, size: number, limit: number): void {
  if (size <= limit) return;
  throw new ProtocolError(`${what} has ${size} bytes, and the limit is ${limit / 1024 / 1024} MiB. Take something out`);
}

/** `quality` is brotli's, from 0 to 11. */
export function sealBytes(kind: Kind, content: Buffer, key: SigningKey, quality: number): Buffer {
  const { privateKey, publicKey, rotations } = key;
  checkSize(`before compression, the ${kind}`, content.length, MAX_CONTENT_BYTES);
  const params = { [constants.BROTLI_PARAM_QUALITY]: quality, [constants.BROTLI_PARAM_LGWIN]: 22 };
  const signed = Buffer.concat([
    Buffer.from(`rockpool ${kind} ${FORMAT}\n${JSON.stringify({ publicKey, rotations })}\n`),
    brotliCompressSync(content, { params }),
  ]);
  checkSize(`the ${kind}`, signed.length + SIGNATURE_BYTES, MAX_SIGNED_BYTES);
  return Buffer.concat([signed, sign(null, signed, privateKey)]);
}

export function sealFile(kind: Kind, content: unknown, key: SigningKey): Buffer {
  return sealBytes(kind, Buffer.from(jsonText(content)), key, 9);
}

export interface SignedFile {
  /** The signature is this key's. Whether to trust the key is for the caller to decide, before `read`. */
  readonly signer: Lineage;
  read<T>(schema: z.ZodType<T>): T;
  /** For content that is not JSON. */
  readBytes(): Buffer;
}

function readBytes(kind: Kind, compressed: Buffer): Buffer {
  try {
    return brotliDecompressSync(compressed, { maxOutputLength: MAX_CONTENT_BYTES });
  } catch {
    throw new ProtocolError(`the ${kind} does not unpack to at most ${MAX_CONTENT_BYTES / 1024 / 1024} MiB`);
  }
}

function readContent<T>(kind: Kind, compressed: Buffer, schema: z.ZodType<T>): T {
  const json = readBytes(kind, compressed);
  if (nestsTooDeep(json)) throw new ProtocolError(`the ${kind} nests over ${MAX_JSON_DEPTH} deep`);
  let content: unknown;
  try {
    content = parseExactJson(json.toString());
  } catch {
    throw new ProtocolError(`the ${kind} does not unpack to JSON`);
  }
  const parsed = schema.safeParse(content);
  if (!parsed.success) throw new ProtocolError(`the ${kind} is malformed: ${describeIssues(parsed.error)}`);
  return parsed.data;
}

export function openFile(kind: Kind, bytes: Buffer): SignedFile {
  checkSize(`the ${kind}`, bytes.length, MAX_SIGNED_BYTES);
  const [title, found, format] = /^rockpool ([a-z ]+) (\d+)\n/.exec(bytes.toString('latin1', 0, 64)) ?? [];
  if (!title || found !== kind) throw new ProtocolError(`this is not a Rockpool ${kind}`);
  if (Number(format) !== FORMAT) {
    throw new ProtocolError(`the ${kind} has format ${format}, and this program reads ${FORMAT}. Upgrade the program`);
  }
  const signed = bytes.subarray(0, -SIGNATURE_BYTES);
  const end = signed.indexOf('\n', title.length);
  const damaged = new ProtocolError(`the ${kind}'s signature does not match: it was damaged or altered`);
  if (end < 0) throw damaged;
  const signer = parseJson(signed.subarray(title.length, end), signerSchema);
  if (!verify(null, signed, importPublicKey(signer.publicKey), bytes.subarray(signed.length))) throw damaged;
  const content = signed.subarray(end + 1);
  return { signer, read: (schema) => readContent(kind, content, schema), readBytes: () => readBytes(kind, content) };
}

export interface Opened<List> {
  readonly list: List;
  /** The keys to pin from now on. Store them together with the sequence. */
  readonly pinned: string[];
  /** The keys, retired ones too, that may have signed the releases that it names. */
  readonly signers: string[];
}

/** Verifies the signature and the rotations that lead to it. The sequence is for the caller to compare. */
export function openList<List>(
  kind: Kind,
  bytes: Buffer,
  pinned: readonly string[],
  schema: z.ZodType<List>,
): Opened<List> {
  const file = openFile(kind, bytes);
  const next = followRotations(pinned, file.signer);
  return { list: file.read(schema), pinned: next, signers: [...new Set([...keysOf(file.signer), ...next])] };
}
