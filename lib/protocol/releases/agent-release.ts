// An agent release: the agent's folder as one signed file. Its content is a line of JSON that lists the files, and then
// their bytes. It can hold no link, owner or mode, and no path that leaves the folder, so any release is safe to unpack.
import { z } from 'zod';
import { ProtocolError, parseJson } from '../envelope.ts';
import { type AgentRef, agentRefSchema } from './agent-list.ts';
import { followRotations, keyId, type SigningKey } from './keys.ts';
import { digestOf, openFile, type SignedFile, sealBytes } from './signed-file.ts';

/** What Node.js is to run. */
export const AGENT_ENTRY = 'main.js';
export const MAX_AGENT_FILES = 500;

/** A release is compressed once, and every site pays for its bytes. */
const BEST_QUALITY = 11;

/** No part starts with a dot. */
export const agentPathSchema = z
  .string()
  .max(200)
  .regex(/^\w[\w.+-]*(\/\w[\w.+-]*)*$/, { error: 'a name may have only letters, digits and "_.+-"' });

function isTree(paths: readonly string[]): boolean {
  const isFolder = (path: string): boolean => paths.some((other) => other.startsWith(`${path}/`));
  return new Set(paths).size === paths.length && !paths.some(isFolder);
}

const indexSchema = agentRefSchema.pick({ version: true, node: true }).extend({
  files: z
    .array(z.object({ path: agentPathSchema, size: z.int().min(0), executable: z.boolean() }))
    .max(MAX_AGENT_FILES)
    .refine((files) => isTree(files.map(({ path }) => path)), { error: 'two files have the same place' })
    .refine((files) => files.some(({ path }) => path === AGENT_ENTRY), { error: `there is no ${AGENT_ENTRY}` }),
});

export interface AgentFile {
  /** Relative, with `/` between its parts. */
  readonly path: string;
  readonly executable: boolean;
  readonly content: Buffer;
}

export interface AgentRelease extends Pick<AgentRef, 'version' | 'node'> {
  readonly files: readonly AgentFile[];
}

/** The same release and key give the same bytes. A lower `quality` is much quicker, and gives a larger file. */
export function sealAgentRelease(release: AgentRelease, key: SigningKey, quality = BEST_QUALITY): Buffer {
  const files = release.files.map(({ path, executable, content }) => ({ path, executable, size: content.length }));
  const index = Buffer.from(`${JSON.stringify(indexSchema.parse({ ...release, files }))}\n`);
  const content = Buffer.concat([index, ...release.files.map((file) => file.content)]);
  return sealBytes('agent release', content, key, quality);
}

export function agentRefOf({ version, node }: AgentRelease, bytes: Buffer): AgentRef {
  return { version, digest: digestOf(bytes), size: bytes.length, node };
}

function read(file: SignedFile): AgentRelease {
  const content = file.readBytes();
  let offset = content.indexOf('\n') + 1;
  const index = parseJson(content.subarray(0, offset), indexSchema);
  const files = index.files.map(({ size, ...entry }) => {
    offset += size;
    return { ...entry, content: content.subarray(offset - size, offset) };
  });
  if (offset !== content.length) throw new ProtocolError("the agent release's files do not have their listed sizes");
  return { ...index, files };
}

/** For a release that is being published. It must come from a key in force, never a retired one. */
export function openNewAgentRelease(bytes: Buffer, pinned: readonly string[]): AgentRelease {
  const file = openFile('agent release', bytes);
  followRotations(pinned, file.signer);
  return read(file);
}

/** For a release that a verified agent list names, with that list's `signers`. It unpacks all of it in memory. */
export function openListedAgentRelease(bytes: Buffer, ref: AgentRef, signers: readonly string[]): AgentRelease {
  if (digestOf(bytes) !== ref.digest)
    throw new ProtocolError(`the agent release does not have the digest ${ref.digest}`);
  const file = openFile('agent release', bytes);
  if (!signers.includes(file.signer.publicKey)) {
    throw new ProtocolError(`agent ${ref.version} is signed with the unknown key ${keyId(file.signer.publicKey)}`);
  }
  const release = read(file);
  if (release.version === ref.version) return release;
  throw new ProtocolError(`the release holds agent ${release.version}, and is listed as ${ref.version}`);
}

/** Finds damage, and asks nothing about the signer. */
export function readAgentRelease(bytes: Buffer): AgentRelease {
  return read(openFile('agent release', bytes));
}
