#!/usr/bin/env node
// The `rockpool` command. It exits with 0 on success, 1 on a failure, and 2 when it was called wrongly.
import { CommanderError } from 'commander';
import { codeOf, InputError } from '../lib/runtime/errors.ts';
import { note } from './output.ts';
import { createProgram } from './program.ts';

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  // Anything but an InputError is a fault in Rockpool, and its stack is what a report needs.
  note(`error: ${error instanceof InputError ? error.message : error instanceof Error ? error.stack : error}`);
  return 1;
}

// A reader such as `head` may leave early. The command still finishes, so that no change stops half-way.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') throw error;
  });
}

// The SDK's version is pinned, so its notice about later ones is only noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = exitCodeFor(error);
}
