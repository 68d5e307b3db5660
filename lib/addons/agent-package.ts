// Reads the agent's built folder as a release.
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import semver from 'semver';
import { z } from 'zod';
import {
  AGENT_ENTRY,
  type AgentFile,
  type AgentRelease,
  agentPathSchema,
  MAX_AGENT_FILES,
} from '../protocol/releases/agent-release.ts';
import { MAX_CONTENT_BYTES } from '../protocol/releases/signed-file.ts';
import { agentVersionSchema } from '../protocol/releases/versions.ts';
import { describeIssues, InputError, messageOf } from '../runtime/errors.ts';

const MANIFEST = 'package.json';

/** No node needs hidden files, source maps, or the store's binaries for other systems than Linux. */
const LEFT_OUT = /(^|\/)\.|\.map$|^prebuilds\/(?!linux-)/;

const manifestSchema = z.looseObject({
  name: z.literal('rockpool-agent'),
  version: z.string(),
  engines: z.looseObject({ node: z.string() }),
});

async function readManifest(folder: string): Promise<z.infer<typeof manifestSchema>> {
  const refusal = (reason: string): InputError =>
    new InputError(
      `${folder} is not the agent's folder, which is dist/agent of a built Rockpool. ${MANIFEST}: ${reason}`,
    );
  let content: unknown;
  try {
    content = JSON.parse(await readFile(join(folder, MANIFEST), 'utf8'));
  } catch (error) {
    throw refusal(messageOf(error));
  }
  const parsed = manifestSchema.safeParse(content);
  if (!parsed.success) throw refusal(describeIssues(parsed.error));
  return parsed.data;
}

async function pathsIn(folder: string, under = ''): Promise<string[]> {
  const paths: string[] = [];
  for (const entry of await readdir(join(folder, under), { withFileTypes: true })) {
    const path = under + entry.name;
    if (LEFT_OUT.test(path)) continue;
    const refusal = (reason: string) => new InputError(`${join(folder, path)} cannot be in a release: ${reason}.`);
    const named = agentPathSchema.safeParse(path);
    if (!named.success) throw refusal(describeIssues(named.error));
    if (entry.isDirectory()) paths.push(...(await pathsIn(folder, `${path}/`)));
    else if (!entry.isFile()) throw refusal('it is a link or a special file. Put a plain file in its place');
    else if ((await stat(join(folder, path))).size > MAX_CONTENT_BYTES) throw refusal('it is too large');
    else paths.push(path);
  }
  return paths;
}

/** `version` replaces the folder's own, in the `package.json` from which the agent reads it too. */
export async function readAgentPackage(folder: string, version?: string): Promise<AgentRelease> {
  const found = await readManifest(folder);
  const manifest = { ...found, version: version ?? found.version };
  const checked = agentVersionSchema.safeParse(manifest.version);
  if (!checked.success) {
    throw new InputError(`"${manifest.version}" cannot be an agent's version: ${describeIssues(checked.error)}.`);
  }
  const oldest = semver.validRange(manifest.engines.node) && semver.minVersion(manifest.engines.node);
  if (!oldest) throw new InputError(`${join(folder, MANIFEST)}: engines.node must be a range, such as >=20.19.`);

  const paths = (await pathsIn(folder)).sort();
  if (!paths.includes(AGENT_ENTRY)) throw new InputError(`${folder} has no ${AGENT_ENTRY}. Build the agent again.`);
  if (paths.length > MAX_AGENT_FILES) {
    throw new InputError(`${folder} has ${paths.length} files, and a release may have ${MAX_AGENT_FILES}.`);
  }
  const files: AgentFile[] = [];
  for (const path of paths) {
    const content =
      path === MANIFEST
        ? Buffer.from(`${JSON.stringify(manifest, undefined, 2)}\n`)
        : await readFile(join(folder, path));
    // Not from the file's mode, which npm and Windows do not keep, so that the bytes are the same everywhere.
    files.push({ path, content, executable: path === AGENT_ENTRY || content.toString('latin1', 0, 2) === '#!' });
  }
  return { version: manifest.version, node: `${oldest.major}.${oldest.minor}.${oldest.patch}`, files };
}
