// The file that holds the operator's signing key and its rotations, and the file of public keys beside it.
import { createPrivateKey, type KeyObject } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, realpath, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { z } from 'zod';
import {
  followRotations,
  keysOf,
  publicKeySchema,
  rotationsSchema,
  type SigningKey,
} from '../protocol/releases/keys.ts';
import { exportPublicKey } from '../protocol/signatures.ts';
import { codeOf, InputError, messageOf } from '../runtime/errors.ts';
import { refuseNewer } from '../runtime/file-format.ts';
import { writeAtomically } from '../runtime/files.ts';
import { readUserText } from '../runtime/user-text.ts';

const keyFileSchema = z.object({ format: z.literal(1), privateKey: z.base64(), rotations: rotationsSchema });

export const publicPathOf = (path: string): string => `${path}.pub`;

function keyText({ privateKey, rotations }: SigningKey): string {
  const encoded = privateKey.export({ type: 'pkcs8', format: 'der' }).toString('base64');
  return `${JSON.stringify({ format: 1, privateKey: encoded, rotations }, undefined, 2)}\n`;
}

function parseKey(text: string): SigningKey {
  const { privateKey: encoded, rotations } = keyFileSchema.parse(JSON.parse(text));
  const privateKey: KeyObject = createPrivateKey({ key: Buffer.from(encoded, 'base64'), type: 'pkcs8', format: 'der' });
  const key = { privateKey, publicKey: publicKeySchema.parse(exportPublicKey(privateKey)), rotations };
  // A damaged chain would otherwise show only at a cluster that has been offline.
  followRotations(keysOf(key).slice(0, 1), key);
  return key;
}

export async function readSigningKey(path: string): Promise<SigningKey> {
  if (!existsSync(path)) {
    throw new InputError(`There is no signing key at ${path}. Make one with "rockpool keys create", or use --key.`);
  }
  const text = await readUserText(path);
  refuseNewer(path, text);
  try {
    return parseKey(text);
  } catch {
    // The cause is left out, as a parser's message may quote the key.
    const isPublic = publicKeySchema.safeParse(text.trim()).success;
    const fault = isPublic
      ? 'is a public key. Signing needs the file without ".pub"'
      : 'is damaged, or is no signing key';
    throw new InputError(`${path} ${fault}.`);
  }
}

/** One key on each line, as in the `.pub` file. */
export async function readPublicKeys(path: string): Promise<string[]> {
  const lines = (await readUserText(path)).split('\n').map((line) => line.replace(/#.*/, '').trim());
  const bad = lines.findIndex((line) => line && !publicKeySchema.safeParse(line).success);
  const keys = lines.filter(Boolean);
  if (bad < 0 && keys.length > 0) return keys;
  throw new InputError(`${path}:${Math.max(bad, 0) + 1}: not a public key. Use the ".pub" file of "rockpool keys".`);
}

function refuseWrite(path: string): (error: unknown) => never {
  return (error) => {
    if (codeOf(error) !== 'EEXIST' || !existsSync(path))
      throw new InputError(`Cannot write ${path}: ${messageOf(error)}. Choose another place with --key.`);
    throw new InputError(`${path} exists already. Replace a key with "rockpool keys rotate", so that clusters follow.`);
  };
}

async function writePublicKey(path: string, { publicKey }: SigningKey): Promise<void> {
  await writeAtomically(publicPathOf(path), `${publicKey}\n`, 0o644).catch(refuseWrite(publicPathOf(path)));
}

/** Never overwrites: a fleet that has pinned a lost key accepts no more lists. */
export async function createKeyFile(path: string, key: SigningKey): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 }).catch(refuseWrite(path));
  await writeFile(path, keyText(key), { flag: 'wx', mode: 0o600, flush: true }).catch(refuseWrite(path));
  await writePublicKey(path, key);
}

/** Follows a link, or the retired key would live on behind it. */
export async function replaceKeyFile(path: string, key: SigningKey): Promise<void> {
  await writeAtomically(await realpath(path), keyText(key)).catch(refuseWrite(path));
  await writePublicKey(path, key);
}
