// Sets V8 up for a small process that runs for months. Any V8 flag voids the compiled code that Node.js carries for its
// own modules, which would add a third to the agent's start. So they are loaded first, and the flags are set from here.
import 'node:assert';
import 'node:child_process';
import 'node:cluster';
import 'node:crypto';
import 'node:dgram';
import 'node:dns';
import 'node:fs/promises';
import 'node:http2';
import 'node:https';
import 'node:os';
import 'node:perf_hooks';
import 'node:stream/consumers';
import 'node:timers/promises';
import 'node:worker_threads';
import 'node:zlib';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** V8 looks at each of these anew whenever it matters. */
const FLAGS = [
  // The optimizing compilers cost 7 MB, and most of the agent's time goes to TLS, hashes and system calls.
  '--no-turbofan',
  '--no-maglev',
  '--semi-space-growth-factor=1',
  // For cache/reclaim.ts, which looks at what a collection has freed as soon as it returns.
  '--no-concurrent-array-buffer-sweeping',
  '--expose-gc',
];

const START_MS = 5000;
const TIDY_MS = 120_000;

/** Call it before the agent's own code is loaded. */
export function prepareEngine(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
  globalThis.gc ??= runInNewContext('gc');
  // A small Buffer that is kept, such as a Service, would keep alive the whole slab that it was cut from.
  Buffer.poolSize = 0;
  // The heap is then compacted and grows slowly, which can wait until the start is over.
  setTimeout(() => {
    setFlagsFromString('--optimize-for-size');
    tidyAfter(0);
  }, START_MS).unref();
}

/** V8 gives back a busy moment's pages only at a full collection, and a quiet agent would not come to one for hours. */
function tidyAfter(ms: number): void {
  setTimeout(() => {
    globalThis.gc?.();
    tidyAfter(Math.min(2 * ms + 1000, TIDY_MS));
  }, ms).unref();
}
