// What the metrics port answers, and to whom. It is loaded at the first request, since most agents never get one.
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { gzipSync } from 'node:zlib';
import { isSameToken } from '../../lib/net/tokens.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { readUserText } from '../../lib/runtime/user-text.ts';
import type { EndpointParts } from './endpoint.ts';
import { CONTENT_TYPE } from './exposition.ts';
import { type Check, healthText, passes, readinessOf } from './health.ts';

export interface Answer {
  readonly status: number;
  readonly headers?: OutgoingHttpHeaders;
  readonly body: string | Buffer;
}

async function isAllowed(
  { settings: { tokenFile }, warn }: AnswerParts,
  { headers }: IncomingMessage,
): Promise<boolean> {
  if (!tokenFile) return true;
  const given = /^Bearer +(\S.*)$/i.exec(headers.authorization ?? '')?.[1];
  if (!given) return false;
  try {
    return isSameToken(given, (await readUserText(tokenFile, 1)).trim());
  } catch (error) {
    warn(`Cannot read metrics.tokenFile: ${messageOf(error)} Every scrape is refused until it can be read.`);
    return false;
  }
}

function health(checks: readonly Check[], withReasons: boolean): Answer {
  return { status: passes(checks) ? 200 : 503, body: healthText(checks, withReasons) };
}

async function metrics(parts: AnswerParts, { headers }: IncomingMessage): Promise<Answer> {
  const text = await parts.metrics();
  if (!/\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/i.test(headers['accept-encoding'] ?? '')) {
    return { status: 200, headers: { 'content-type': CONTENT_TYPE }, body: text };
  }
  return { status: 200, headers: { 'content-type': CONTENT_TYPE, 'content-encoding': 'gzip' }, body: gzipSync(text) };
}

export type AnswerParts = Omit<EndpointParts, 'log'> & { readonly warn: (reason: string) => void };

export async function answer(parts: AnswerParts, request: IncomingMessage): Promise<Answer> {
  if (request.method !== 'GET' && request.method !== 'HEAD') {
    return { status: 405, headers: { allow: 'GET, HEAD' }, body: 'Only GET is served here.\n' };
  }
  const allowed = await isAllowed(parts, request);
  switch (request.url?.split('?', 1)[0]) {
    case '/metrics':
      if (allowed) return metrics(parts, request);
      return {
        status: 401,
        headers: { 'www-authenticate': 'Bearer' },
        body: 'Bring the token in metrics.tokenFile.\n',
      };
    case '/livez':
    case '/healthz': {
      const fault = await parts.probe().then(() => undefined, messageOf);
      return health(
        [{ name: 'proxy', vital: true, fault: fault && `kubelet's port does not answer: ${fault}` }],
        allowed,
      );
    }
    case '/readyz':
      return health(readinessOf(parts.status()), allowed);
    default:
      return { status: 404, body: 'The paths here are /metrics, /livez and /readyz.\n' };
  }
}
