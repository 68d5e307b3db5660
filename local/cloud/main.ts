// The embedded cloud's entry point: `node dist/cloud/main.js --config FILE`.
import { parentPort } from 'node:worker_threads';
import { onThread, runTableThread } from './table-thread.ts';

if (parentPort) {
  await runTableThread(parentPort);
} else {
  // Imported here, so that the table's thread does not load them too.
  const [{ handlers }, { runCloudProgram }] = await Promise.all([
    import('../../functions/handlers.ts'),
    import('./program.ts'),
  ]);
  await runCloudProgram(handlers, onThread(new URL(import.meta.url)));
}
