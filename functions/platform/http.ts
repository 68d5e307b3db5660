// What the functions behind API Gateway share: JSON in, JSON out, and every failure as `{ message }`.
import type { z } from 'zod';
import { MAX_JSON_DEPTH, nestsTooDeep } from '../../lib/kube/raw-json.ts';
import { describeIssues, InputError } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { deadlineOf, type Handler, type HttpEvent, type HttpResult, httpEventSchema } from './invocation.ts';

const MAX_BODY_BYTES = 128 * 1024;

/** A request that is turned down. Any other `InputError` is answered with 400. */
export class Refusal extends InputError {
  override readonly name = 'Refusal';

  constructor(
    /** 503 asks the caller to repeat the request. */
    readonly status: 401 | 403 | 404 | 409 | 413 | 422 | 503,
    message: string,
  ) {
    super(message);
  }
}

export function json(statusCode: number, body: object): HttpResult {
  const headers = { 'content-type': 'application/json', 'cache-control': 'no-store' };
  return { statusCode, headers, body: JSON.stringify(body) };
}

export function parseInput<T>(schema: z.ZodType<T>, input: unknown): T {
  const error: z.core.$ZodErrorMap = (issue) => (issue.code === 'invalid_key' ? issue.issues[0]?.message : undefined);
  const parsed = schema.safeParse(input, { error });
  if (!parsed.success)
    throw new InputError(`The request is not valid: ${describeIssues(parsed.error).slice(0, 1000)}.`);
  return parsed.data;
}

/** No body at all counts as an empty object. */
export function parseBody<T>(
  schema: z.ZodType<T>,
  { body = '', isBase64Encoded }: HttpEvent,
  maxBytes = MAX_BODY_BYTES,
): T {
  const bytes = Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8');
  if (bytes.length > maxBytes) throw new Refusal(413, `The body is over the limit of ${maxBytes} bytes.`);
  if (nestsTooDeep(bytes)) throw new InputError(`The body nests over ${MAX_JSON_DEPTH} deep.`);
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder().decode(bytes) || '{}');
  } catch {
    // The parser's own message quotes the body, which may hold a secret.
    throw new InputError('The body is not valid JSON.');
  }
  return parseInput(schema, value);
}

/** The signal given to `answer` aborts shortly before the invocation's time is up. */
export function httpHandler(
  log: Logger,
  answer: (event: HttpEvent, signal: AbortSignal) => Promise<HttpResult>,
): Handler {
  return async (input, invocation) => {
    const event = httpEventSchema.parse(input);
    const request = { method: event.requestContext.http.method, path: event.rawPath, id: invocation.awsRequestId };
    using deadline = deadlineOf(invocation);
    try {
      return await answer(event, deadline.signal);
    } catch (err) {
      if (err instanceof InputError) {
        const status = err instanceof Refusal ? err.status : 400;
        // Neither path nor message is logged: a secret pasted in the wrong place would end up in them.
        log.info({ method: request.method, id: request.id, status }, 'refused a request');
        return json(status, { message: err.message });
      }
      log.error({ ...request, err }, 'a request failed');
      if (deadline.signal.aborted) {
        return json(503, { message: 'The operation ran out of time. What it did is kept: repeat it to finish.' });
      }
      return json(500, {
        message: `The operation failed part-way. Repeat it, or see request ${request.id} in the log.`,
      });
    }
  };
}
