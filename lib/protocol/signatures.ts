// Signatures by the cloud (Ed25519, one key per cluster) and by devices (ECDSA P-256, their IoT key).
import { createPrivateKey, createPublicKey, hkdfSync, type KeyObject, sign, verify } from 'node:crypto';
import type { z } from 'zod';
import { ProtocolError, parseJson } from './envelope.ts';

/** What a signature is for. It is signed too, so a signature made for one purpose is void for another. */
export type Purpose =
  'roster' | 'pulse' | 'feed' | 'beat' | 'assignment' | 'petition' | 'bootstrap' | 'network' | 'statement';

const SIGNATURE_BYTES = 64;
const ED25519_PKCS8_HEADER = Buffer.from('302e020100300506032b657004220420', 'hex');
const ED25519_SPKI_HEADER = Buffer.from('302a300506032b6570032100', 'hex');
const ED25519_KEY_BYTES = 32;

export function deriveClusterKey(fleetSecret: string, clusterUid: string): KeyObject {
  const seed = Buffer.from(hkdfSync('sha256', fleetSecret, clusterUid, 'rockpool cluster signing key', 32));
  return createPrivateKey({ key: Buffer.concat([ED25519_PKCS8_HEADER, seed]), format: 'der', type: 'pkcs8' });
}

export function exportPublicKey(privateKey: KeyObject): string {
  return createPublicKey(privateKey).export({ type: 'spki', format: 'der' }).toString('base64');
}

export function importPublicKey(base64: string): KeyObject {
  const der = Buffer.from(base64, 'base64');
  const [header, raw] = [der.subarray(0, -ED25519_KEY_BYTES), der.subarray(-ED25519_KEY_BYTES)];
  // OpenSSL 3 takes longer to decode DER than to verify a signature. A JWK goes past its decoders.
  return header.equals(ED25519_SPKI_HEADER)
    ? createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x: raw.toString('base64url') }, format: 'jwk' })
    : createPublicKey({ key: der, format: 'der', type: 'spki' });
}

function signingInput(purpose: Purpose, content: Uint8Array, key: KeyObject) {
  return [
    key.asymmetricKeyType === 'ec' ? 'sha256' : null,
    Buffer.concat([Buffer.from(`rockpool/${purpose}\n`), content]),
    { key, dsaEncoding: 'ieee-p1363' },
  ] as const;
}

export function signContent(purpose: Purpose, content: Uint8Array, key: KeyObject): Buffer {
  return sign(...signingInput(purpose, content, key));
}

export function isSigned(purpose: Purpose, content: Uint8Array, signature: Uint8Array, key: KeyObject): boolean {
  return signature.length === SIGNATURE_BYTES && verify(...signingInput(purpose, content, key), signature);
}

/** The signature followed by the content, so that the whole can be stored and passed on. */
export function seal(purpose: Purpose, content: Uint8Array, key: KeyObject): Buffer {
  return Buffer.concat([signContent(purpose, content, key), content]);
}

/** Checks nothing. */
export function contentOf(sealed: Buffer): Buffer {
  return sealed.subarray(SIGNATURE_BYTES);
}

export function isSealedBy(purpose: Purpose, sealed: Buffer, key: KeyObject): boolean {
  return isSigned(purpose, contentOf(sealed), sealed.subarray(0, SIGNATURE_BYTES), key);
}

export function unseal(purpose: Purpose, sealed: Buffer, key: KeyObject): Buffer {
  if (isSealedBy(purpose, sealed, key)) return contentOf(sealed);
  throw new ProtocolError(`the ${purpose} signature is not this cluster's`);
}

export function sealJson(purpose: Purpose, value: unknown, key: KeyObject): Buffer {
  return seal(purpose, Buffer.from(JSON.stringify(value)), key);
}

export function unsealJson<T>(purpose: Purpose, sealed: Buffer, key: KeyObject, schema: z.ZodType<T>): T {
  return parseJson(unseal(purpose, sealed, key), schema);
}
