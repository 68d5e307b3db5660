// The version of the agent that is running, from the package that it came in.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { programPath } from '../../lib/runtime/programs.ts';

let version: string | undefined;

export function agentVersion(): string {
  const manifest = (): unknown => JSON.parse(readFileSync(join(dirname(programPath('agent')), 'package.json'), 'utf8'));
  version ??= z.object({ version: z.string() }).parse(manifest()).version;
  return version;
}
