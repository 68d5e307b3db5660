// The fleet's one endpoint for a central Prometheus. The gateway lets anyone in, so the token is checked here.
import { gzipSync } from 'node:zlib';
import { z } from 'zod';
import { MONITORING_PATHS } from '../../lib/operator/monitoring.ts';
import { domainSchema } from '../../lib/operator/values.ts';
import { httpHandler, parseInput, Refusal } from '../platform/http.ts';
import type { Handler, HttpEvent, HttpResult } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import { readAll } from '../platform/table.ts';
import { CLUSTERS } from '../registry/items.ts';
import { readMembers, readPools, readTargets } from '../rollouts/fleet.ts';
import { SETTINGS } from '../rollouts/items.ts';
import { readPublication } from '../rollouts/published.ts';
import { movesAgents } from '../rollouts/rollout.ts';
import { ownerOf, settingsIn, settingsKey } from '../rollouts/settings.ts';
import { isActive } from '../rollouts/waves.ts';
import { targetGroupOf } from './discovery.ts';
import { renderMetrics } from './metrics.ts';
import { authenticate } from './tokens.ts';
import { readUsage } from './usage.ts';

/** Lambda's limit is 6 MiB, and counts the whole reply as JSON. */
const MAX_REPLY_BYTES = 6 * 1024 * 1024 - 4096;

const discoveryQuerySchema = z.strictObject({ subdomain: domainSchema.optional() });

async function metrics({ table, now: clock }: Platform): Promise<string> {
  const now = clock();
  const [publication, members, usage] = await Promise.all([
    readPublication(table),
    readMembers(table),
    readUsage(table, now),
  ]);
  const isRolling = publication && isActive(publication.rollout);
  const targets = isRolling ? await readTargets(table, members, await readPools(table), movesAgents(publication)) : [];
  return renderMetrics({ publication, members, targets, usage, now });
}

async function targets({ table }: Platform, { rawQueryString }: HttpEvent): Promise<string> {
  const { subdomain } = parseInput(discoveryQuerySchema, Object.fromEntries(new URLSearchParams(rawQueryString)));
  const [clusters, settings] = await Promise.all([table.query(CLUSTERS), readAll(table, SETTINGS)]);
  const groups = clusters.flatMap(({ value: cluster }) => {
    if (cluster.removing) return [];
    const own = settingsIn(settings.get(settingsKey(cluster.name)), ownerOf(cluster));
    return targetGroupOf(cluster, own, subdomain) ?? [];
  });
  return JSON.stringify(groups);
}

function reply({ headers: asked }: HttpEvent, type: string, text: string): HttpResult {
  const headers = { 'content-type': type, 'cache-control': 'no-store' };
  const takesGzip = /\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/i.test(asked?.['accept-encoding'] ?? '');
  const body = takesGzip ? gzipSync(text).toString('base64') : text;
  if (Buffer.byteLength(JSON.stringify(body)) > MAX_REPLY_BYTES) {
    const advice = takesGzip ? '' : ' Ask for gzip, as Prometheus and "curl --compressed" do.';
    throw new Refusal(413, `The answer is over Lambda's limit of 6 MB.${advice}`);
  }
  if (!takesGzip) return { statusCode: 200, headers, body };
  return { statusCode: 200, headers: { ...headers, 'content-encoding': 'gzip' }, body, isBase64Encoded: true };
}

export function monitoringHandler(platform: Platform): Handler {
  return httpHandler(platform.log, async (event) => {
    await authenticate(platform.table, event.headers?.authorization);
    switch (event.rawPath) {
      case MONITORING_PATHS.metrics:
        return reply(event, 'text/plain; version=0.0.4; charset=utf-8', await metrics(platform));
      case MONITORING_PATHS.targets:
        return reply(event, 'application/json', await targets(platform, event));
      default:
        throw new Refusal(404, `The paths here are ${Object.values(MONITORING_PATHS).join(' and ')}.`);
    }
  });
}
