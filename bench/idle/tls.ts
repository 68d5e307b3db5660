// Opens the records of a TLS 1.3 connection whose client logged its keys (RFC 8446, sections 5 and 7).
import { createDecipheriv, createHmac } from 'node:crypto';
import type { Measure } from './streams.ts';

export type Side = 'client' | 'server';

const [HEADER_BYTES, TAG_BYTES] = [5, 16];
const [HANDSHAKE, APPLICATION_DATA] = [22, 23];
/** What a record adds to its contents: a header, the true type and a tag. */
export const RECORD_OVERHEAD = HEADER_BYTES + 1 + TAG_BYTES;
/** Where either hello has its 32 random bytes. The server's goes on with a session id and the cipher suite. */
const [RANDOM_START, RANDOM_END] = [11, 43];

const SUITES = new Map([
  [0x1301, { cipher: 'aes-128-gcm', hash: 'sha256', keyBytes: 16 } as const],
  [0x1302, { cipher: 'aes-256-gcm', hash: 'sha384', keyBytes: 32 } as const],
]);

export const measureRecord: Measure = (bytes) =>
  bytes.length < HEADER_BYTES ? undefined : HEADER_BYTES + bytes.readUInt16BE(3);

/** Each secret, by its label and its client's random bytes. */
export type KeyLog = ReadonlyMap<string, string>;

export function parseKeyLog(text: string): KeyLog {
  const lines = text.split('\n').map((line) => line.split(' '));
  return new Map(lines.map(([label, random, secret = '']) => [`${label} ${random}`, secret]));
}

/** HKDF-Expand-Label, for no more than one block. */
function expand(hash: string, secret: string, label: string, length: number): Buffer {
  const name = Buffer.from(`tls13 ${label}`);
  const info = Buffer.concat([Buffer.of(0, length, name.length), name, Buffer.of(0, 1)]);
  return createHmac(hash, Buffer.from(secret, 'hex')).update(info).digest().subarray(0, length);
}

export class Eavesdropper {
  #random: string | undefined;
  #suite: number | undefined;
  readonly #counts = { client: 0, server: 0 };

  constructor(private readonly keys: KeyLog) {}

  /** A record's contents. It is `sealed` if the keys are not known, and `handshake` if it is TLS's own. */
  open(side: Side, record: Buffer): Buffer | 'handshake' | 'sealed' {
    if (record[0] === HANDSHAKE && side === 'client') this.#random ??= record.toString('hex', RANDOM_START, RANDOM_END);
    if (record[0] === HANDSHAKE && side === 'server')
      this.#suite ??= record.readUInt16BE(RANDOM_END + 1 + record.readUInt8(RANDOM_END));
    if (record[0] !== APPLICATION_DATA) return 'handshake';
    const suite = SUITES.get(this.#suite ?? 0);
    const secret = this.keys.get(`${side.toUpperCase()}_TRAFFIC_SECRET_0 ${this.#random}`);
    if (!suite || !secret) return 'sealed';

    const nonce = expand(suite.hash, secret, 'iv', 12);
    nonce.writeInt32BE(nonce.readInt32BE(8) ^ this.#counts[side], 8);
    const decipher = createDecipheriv(suite.cipher, expand(suite.hash, secret, 'key', suite.keyBytes), nonce);
    decipher.setAAD(record.subarray(0, HEADER_BYTES)).setAuthTag(record.subarray(-TAG_BYTES));
    const inner = decipher.update(record.subarray(HEADER_BYTES, -TAG_BYTES));
    try {
      decipher.final();
    } catch {
      // The end of the handshake comes first, under keys of its own.
      return this.#counts[side] === 0 ? 'handshake' : 'sealed';
    }
    this.#counts[side]++;
    return inner.at(-1) === APPLICATION_DATA ? inner.subarray(0, -1) : 'handshake';
  }
}
