// Makes the embedded cloud's bearer tokens and URL signatures.
import { randomBytes } from 'node:crypto';

export function randomToken(): string {
  return randomBytes(32).toString('base64url');
}
