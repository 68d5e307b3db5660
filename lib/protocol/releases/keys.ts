// The operator's Ed25519 keys, and the chain of rotations by which each key hands its authority to the next.
import { createHash, generateKeyPairSync, type KeyObject, sign, verify } from 'node:crypto';
import { z } from 'zod';
import { ProtocolError } from '../envelope.ts';
import { exportPublicKey, importPublicKey } from '../signatures.ts';

const MAX_ROTATIONS = 250;

/** SPKI in base64. The pattern admits one spelling of each key, so keys can be compared as text. */
export const publicKeySchema = z.string().regex(/^MCowBQYDK2VwAyEA[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/, {
  error: 'not a public key from "rockpool keys"',
});

const rotationSchema = z.object({ from: publicKeySchema, to: publicKeySchema, signature: z.base64().length(88) });
export type Rotation = z.infer<typeof rotationSchema>;

/** Oldest first. */
export const rotationsSchema = z.array(rotationSchema).max(MAX_ROTATIONS);

/** A key, and every rotation that led to it. */
export interface Lineage {
  readonly publicKey: string;
  readonly rotations: readonly Rotation[];
}

export interface SigningKey extends Lineage {
  readonly privateKey: KeyObject;
}

/** A short name for people. */
export function keyId(publicKey: string): string {
  return createHash('sha256').update(publicKey).digest('hex').slice(0, 16);
}

const handover = (from: string, to: string): Buffer => Buffer.from(`rockpool key rotation 1\n${from}\n${to}`);

export function createKey(): SigningKey {
  const { privateKey } = generateKeyPairSync('ed25519');
  return { privateKey, publicKey: exportPublicKey(privateKey), rotations: [] };
}

export function rotateKey({ privateKey, publicKey: from, rotations }: SigningKey): SigningKey {
  if (rotations.length >= MAX_ROTATIONS) {
    throw new ProtocolError(`a key can be rotated ${MAX_ROTATIONS} times. Create a new key, and pin that`);
  }
  const next = createKey();
  const signature = sign(null, handover(from, next.publicKey), privateKey).toString('base64');
  return { ...next, rotations: [...rotations, { from, to: next.publicKey, signature }] };
}

/** Oldest first, ending with the key itself. */
export function keysOf({ publicKey, rotations }: Lineage): string[] {
  return [...rotations.map(({ from }) => from), publicKey];
}

/**
 * Follows the rotations from a pinned key to the signer's, and returns the keys to pin from now on. Those that were
 * rotated away are gone from it, so whoever stores the result accepts nothing more from them.
 */
export function followRotations(pinned: readonly string[], signer: Lineage): string[] {
  const line = keysOf(signer);
  const start = line.findLastIndex((key) => pinned.includes(key));
  if (start < 0) {
    throw new ProtocolError(
      `it is signed with key ${keyId(signer.publicKey)}, which is retired or was never trusted. ` +
        `Sign with a pinned key (${pinned.map(keyId).join(', ') || 'there is none'}), or one rotated from it`,
    );
  }
  const unbroken = signer.rotations.every(
    ({ from, to, signature }, index) =>
      index < start ||
      (to === line[index + 1] &&
        verify(null, handover(from, to), importPublicKey(from), Buffer.from(signature, 'base64'))),
  );
  if (!unbroken || new Set(line).size < line.length) throw new ProtocolError('its chain of key rotations is forged');
  return [signer.publicKey, ...pinned.filter((key) => !line.includes(key))];
}
