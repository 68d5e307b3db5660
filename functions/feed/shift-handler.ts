// Runs a shift for each cluster that an event names.
import { randomUUID } from 'node:crypto';
import { Scope } from '../../lib/runtime/tasks.ts';
import type { Handler } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import { keepLookout } from '../pools/lookout.ts';
import { forEachNamedCluster } from '../registry/named-clusters.ts';
import { runShift } from './shift.ts';

/** Kept back from the invocation's time, to release the leases. */
const CLOSING_MS = 5_000;

export function shiftHandler(platform: Platform): Handler {
  return async (event, invocation) => {
    using scope = new Scope(invocation.signal, invocation.getRemainingTimeInMillis() - CLOSING_MS);
    await forEachNamedCluster(platform, event, async (cluster) => {
      using shift = new Scope(scope.signal);
      // It never fails, and ends with the shift.
      void keepLookout(platform, cluster, shift.signal);
      await runShift(platform, cluster, randomUUID(), scope.signal);
    });
  };
}
