// A bundle or an agent release as a file on the operator's machine.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { AgentRef } from '../protocol/releases/agent-list.ts';
import { agentRefOf, readAgentRelease } from '../protocol/releases/agent-release.ts';
import { type BundleRef, type Release, readBundle, refOf } from '../protocol/releases/bundle.ts';
import { MAX_SIGNED_BYTES, openFile } from '../protocol/releases/signed-file.ts';
import { codeOf, InputError, messageOf } from '../runtime/errors.ts';

const READ_FAULTS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'this is a folder. Make a release of it with "rockpool release build"',
};

export interface BundleFile {
  readonly bytes: Buffer;
  readonly release: Release;
  readonly ref: BundleRef;
  /** The key that signed it, trusted or not. */
  readonly signer: string;
}

export interface AgentReleaseFile {
  readonly bytes: Buffer;
  readonly ref: AgentRef;
}

async function readSigned<File>(path: string, open: (bytes: Buffer) => File): Promise<File> {
  try {
    return open(await buffer(createReadStream(path, { end: MAX_SIGNED_BYTES })));
  } catch (error) {
    throw new InputError(`${path}: ${READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)}`);
  }
}

export function readBundleFile(path: string): Promise<BundleFile> {
  return readSigned(path, (bytes) => {
    const release = readBundle(bytes);
    return { bytes, release, ref: refOf(release, bytes), signer: openFile('bundle', bytes).signer.publicKey };
  });
}

export function readAgentFile(path: string): Promise<AgentReleaseFile> {
  return readSigned(path, (bytes) => ({ bytes, ref: agentRefOf(readAgentRelease(bytes), bytes) }));
}
