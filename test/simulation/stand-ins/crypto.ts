// For node:crypto. Chance is seeded, and a signature is a hash of the content and the public key: it still fails for
// other content or another key, at a hundredth of the cost.
import * as real from 'node:crypto';
import { world } from '../engine/world.ts';

export * from 'node:crypto';

export const randomInt = (below: number): number => world.noise.whole(0, below - 1);
export const randomBytes = (size: number): Buffer => Buffer.from(Array.from({ length: size }, () => randomInt(256)));
export const randomUUID = (): string => `00000000-0000-4000-8000-${randomBytes(6).toString('hex')}`;

/** Every run has the same few keys, and reading one takes as long as a minute of a run. */
function remembering<Input>(read: (input: Input) => real.KeyObject): (input: Input) => real.KeyObject {
  const known = new Map<unknown, real.KeyObject>();
  return (input) => {
    const name = input instanceof real.KeyObject ? input : JSON.stringify(input);
    const key = known.get(name) ?? read(input);
    known.set(name, key);
    return key;
  };
}

export const createPrivateKey = remembering(real.createPrivateKey);
export const createPublicKey = remembering(real.createPublicKey);

/** Each replica starts by hashing 256 empty buckets. */
const OF_NOTHING = real.createHash('sha256').digest();

/** Cheaper to make than Node's own. */
class Hash {
  readonly #parts: Uint8Array[] = [];

  constructor(private readonly algorithm: string) {}

  update(data: string | Uint8Array, encoding?: BufferEncoding): this {
    if (data.length > 0) this.#parts.push(typeof data === 'string' ? Buffer.from(data, encoding) : data);
    return this;
  }

  digest(encoding?: real.BinaryToTextEncoding): Buffer | string {
    if (!encoding && this.#parts.length === 0 && this.algorithm === 'sha256') return OF_NOTHING;
    const text = real.hash(this.algorithm, Buffer.concat(this.#parts), encoding);
    return encoding ? text : Buffer.from(text, 'hex');
  }
}

export const createHash = (algorithm: string): Hash => new Hash(algorithm);

type Key = real.KeyObject | { readonly key: real.KeyObject };
const publicHalves = new WeakMap<real.KeyObject, Buffer>();

function signature(content: Uint8Array, given: Key): Buffer {
  const key = given instanceof real.KeyObject ? given : given.key;
  const half = publicHalves.get(key) ?? Buffer.from(key.export({ format: 'jwk' }).x ?? '');
  publicHalves.set(key, half);
  return Buffer.from(real.hash('sha512', Buffer.concat([half, content]), 'hex'), 'hex');
}

export const sign = (_hash: unknown, content: Uint8Array, key: Key): Buffer => signature(content, key);
export const verify = (_hash: unknown, content: Uint8Array, key: Key, given: Uint8Array): boolean =>
  signature(content, key).equals(given);
