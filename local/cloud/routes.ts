// What the HTTPS server serves: the wiring table's HTTP routes, blob downloads, and the controls.
import { type HttpEvent, type HttpResult, httpResultSchema } from '../../functions/platform/invocation.ts';
import type { FunctionName } from '../../functions/wiring.ts';
import { parseJson } from '../../lib/protocol/envelope.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { BLOB_PATH, type LocalBlobs } from './blobs.ts';
import { CONTROL_PATHS, publishRequestSchema } from './control.ts';
import { type CloudFaults, faultsSchema } from './faults.ts';
import { type FunctionHost, UnavailableError } from './function-host.ts';
import { type Answer, answerWith, MAX_BODY_BYTES, type Route, type RouteRequest } from './https-server.ts';
import { TRIGGERS } from './triggers.ts';

/** The limit is on the reply as JSON. Escaping makes a character six bytes at most, so few replies need measuring. */
function isOverLambdasLimit(reply: HttpResult): boolean {
  const most = JSON.stringify({ ...reply, body: '' }).length * 3 + reply.body.length * 6;
  return most > MAX_BODY_BYTES && Buffer.byteLength(JSON.stringify(reply)) > MAX_BODY_BYTES;
}

async function invokeOverHttp(host: FunctionHost, name: FunctionName, request: RouteRequest): Promise<Answer> {
  const { method, url, headers, body } = request;
  const event: HttpEvent = {
    rawPath: url.pathname,
    rawQueryString: url.search.slice(1),
    headers: Object.fromEntries(Object.entries(headers).map(([header, value]) => [header, String(value)])),
    body: body.length > 0 ? body.toString('base64') : undefined,
    isBase64Encoded: body.length > 0,
    requestContext: { http: { method } },
  };
  try {
    const result = httpResultSchema.safeParse(await host.invoke(name, event)).data;
    if (!result) return answerWith(502, `${name} returned something that is not an HTTP response.`);
    if (isOverLambdasLimit(result)) {
      return answerWith(502, `${name} returned more than Lambda's limit of ${MAX_BODY_BYTES} bytes.`);
    }
    return result.isBase64Encoded ? { ...result, body: Buffer.from(result.body, 'base64') } : result;
  } catch (error) {
    if (error instanceof UnavailableError) return answerWith(503, `Unavailable: ${messageOf(error)}.`);
    return answerWith(500, `${name} failed. The embedded cloud's log has the cause.`);
  }
}

export function functionRoutes(host: FunctionHost): Route[] {
  return TRIGGERS.filter((trigger) => trigger.kind === 'http').map(({ name, method, path, caller }) => ({
    method,
    path,
    caller,
    answer: (request) => invokeOverHttp(host, name, request),
  }));
}

export function blobRoute(blobs: LocalBlobs): Route {
  return {
    method: 'GET',
    path: BLOB_PATH,
    caller: 'anyone',
    async answer({ url }) {
      const key = blobs.keyGrantedBy(url.searchParams);
      if (key === undefined) return answerWith(403, 'The URL has expired or was altered. Ask for a new one.');
      const body = await blobs.get(key);
      if (!body) return answerWith(404, `There is no blob "${key}".`);
      return { statusCode: 200, headers: { 'content-type': 'application/octet-stream' }, body };
    },
  };
}

export interface Controls {
  setFaults(faults: CloudFaults): void;
  publish(topic: string, payload: Buffer): void;
}

export function controlRoutes(controls: Controls): Route[] {
  const route = (method: string, path: string, act?: (body: Buffer) => void): Route => ({
    method,
    path,
    caller: 'operator',
    async answer({ body }) {
      act?.(body);
      return answerWith(200, 'OK');
    },
  });
  return [
    route('GET', CONTROL_PATHS.health),
    route('PUT', CONTROL_PATHS.faults, (body) => controls.setFaults(parseJson(body, faultsSchema))),
    route('POST', CONTROL_PATHS.publish, (body) => {
      const { topic, payload } = parseJson(body, publishRequestSchema);
      controls.publish(topic, Buffer.from(payload, 'base64'));
    }),
  ];
}
