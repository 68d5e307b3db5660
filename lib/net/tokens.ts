// Checks the bearer token that a request shows.
import { hash, timingSafeEqual } from 'node:crypto';

/** Takes the same time wherever the two differ. Comparing digests hides a difference in length too. */
export function isSameToken(given: string, expected: string): boolean {
  return timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', expected, 'buffer'));
}
