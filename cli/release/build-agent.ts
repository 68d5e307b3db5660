// `rockpool release build --agent`: from the agent's built folder to a signed release.
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { readAgentPackage } from '../../lib/addons/agent-package.ts';
import { readAgentFile } from '../../lib/addons/bundle-file.ts';
import { readSigningKey } from '../../lib/addons/key-file.ts';
import { agentRefOf, sealAgentRelease } from '../../lib/protocol/releases/agent-release.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { note } from '../output.ts';
import { type BuildOptions, outputPath, writeRelease } from './build.ts';

export interface AgentBuildOptions extends BuildOptions {
  readonly agentVersion?: string;
  readonly quick?: boolean;
}

const QUICK_QUALITY = 4;

/** Without a folder, it is the agent that came with this Rockpool. */
export async function buildAgent(dir: string | undefined, options: AgentBuildOptions): Promise<void> {
  const release = await readAgentPackage(dir ?? dirname(programPath('agent')), options.agentVersion);
  const key = await readSigningKey(options.key);
  const file = await outputPath(options.output, `rockpool-${release.version}.agent`);
  if (!file.endsWith('.agent')) {
    throw new InputError(
      `${file} is no folder, and an agent release's name must end in .agent. Choose another --output.`,
    );
  }
  if (existsSync(file)) {
    await readAgentFile(file).catch(() => {
      throw new InputError(`${file} exists, and is not an agent release. Remove it, or choose another --output.`);
    });
  }
  if (!options.quick) note(`Compressing ${release.files.length} files as far as they go, which takes some seconds.`);
  const bytes = sealAgentRelease(release, key, options.quick ? QUICK_QUALITY : undefined);
  const title = `agent ${release.version} (for Node.js ${release.node} and later)`;
  await writeRelease({ title, file, bytes, ref: agentRefOf(release, bytes), key }, options);
}
