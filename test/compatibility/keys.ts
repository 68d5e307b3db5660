// The samples' keys. They follow from the words here, so they guard nothing.
import { createPublicKey } from 'node:crypto';
import type { SigningKey } from '../../lib/protocol/releases/keys.ts';
import { deriveClusterKey, exportPublicKey } from '../../lib/protocol/signatures.ts';

/** Old samples open only while the derivation stays the same, as an enrolled node's messages do. */
export const KEY = deriveClusterKey('a throw-away secret', 'sample');
export const VERIFIER = createPublicKey(KEY);
export const PUBLIC_KEY = exportPublicKey(KEY);
export const RELEASE_KEY: SigningKey = { privateKey: KEY, publicKey: PUBLIC_KEY, rotations: [] };
