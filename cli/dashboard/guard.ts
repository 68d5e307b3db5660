// Who may read the dashboard: a page of its own origin that holds the secret from the link.
//
// The secret is a header and not a cookie, because a browser sends cookies to every port of 127.0.0.1, and any
// user of this machine can listen on one.
import type { IncomingHttpHeaders } from 'node:http';
import { isSameToken } from '../../lib/net/tokens.ts';

export interface Refusal {
  readonly status: number;
  readonly message: string;
}

/** Any port, so that `ssh -L` may use another. No other site's name can be made to read like these. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/;

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser itself then refuses to turn any string into markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

export const PROTECTIVE_HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
} as const;

/** For every request. A site that points its own name at 127.0.0.1 still sends that name as the Host. */
export function refuseStranger(method: string | undefined, { host, origin }: IncomingHttpHeaders): Refusal | undefined {
  if (!LOOPBACK_HOST.test(host ?? '')) return { status: 403, message: 'Open the dashboard as 127.0.0.1 or localhost.' };
  if (origin !== undefined && origin !== `http://${host}`) {
    return { status: 403, message: 'Other origins may not read the dashboard.' };
  }
  if (method !== 'GET' && method !== 'HEAD') return { status: 405, message: 'The dashboard is read-only.' };
  return undefined;
}

/** For the fleet's data. The page's own files say nothing of the fleet. */
export function refuseWithout(secret: string, { authorization = '' }: IncomingHttpHeaders): Refusal | undefined {
  if (isSameToken(authorization, `Bearer ${secret}`)) return undefined;
  return { status: 401, message: 'Open the link that "rockpool dashboard" printed.' };
}
