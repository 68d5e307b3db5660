// The operator API's routes for reports and for monitoring tokens.

import { hasFeature } from '../../lib/operator/features.ts';
import { monitoringTokenRequestSchema, type ReportView } from '../../lib/operator/monitoring.ts';
import { filterOf, pagingSchema, queryOf, type Routes } from '../operator/call.ts';
import { type PageRequest, pageReply, readBeside, readPage } from '../operator/pages.ts';
import { json, parseBody } from '../platform/http.ts';
import type { HttpResult } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import { CLUSTERS, type Cluster } from '../registry/items.ts';
import { requireCluster } from '../registry/lookup.ts';
import { isoTime } from '../registry/views.ts';
import { STANDINGS, type Standing } from '../rollouts/items.ts';
import { sightingOf } from '../rollouts/sighting.ts';
import { stateOf } from './state.ts';
import { createToken, MONITORING_TOKENS, revokeToken, tokenView } from './tokens.ts';

function reportView({ name, uid }: Cluster, standing: Standing | undefined, now: number): ReportView {
  const sighting = standing?.clusterUid === uid ? sightingOf(standing) : undefined;
  const reportedAt = sighting && isoTime(sighting.receivedAt);
  return { cluster: name, state: stateOf(sighting, now), reportedAt, report: sighting?.report };
}

async function reportsReply(platform: Platform, { cluster: only, after }: PageRequest): Promise<HttpResult> {
  const { table } = platform;
  const now = platform.now();
  if (only) {
    const [cluster, standing] = await Promise.all([requireCluster(table, only), table.get(STANDINGS, only)]);
    return json(200, { items: hasFeature(cluster, 'addons') ? [reportView(cluster, standing?.value, now)] : [] });
  }
  const page = await readPage(table, CLUSTERS, { after });
  const standings = await readBeside(table, STANDINGS, { after }, page);
  const items = page.items.filter(({ value }) => hasFeature(value, 'addons'));
  return pageReply({ ...page, items }, (cluster, name) => reportView(cluster, standings.get(name), now));
}

export const monitoringRoutes: Routes = {
  '/v1/reports': {
    GET: async (call) => reportsReply(call.platform, await filterOf(call)),
  },
  '/v1/monitoring-tokens': {
    async GET(call) {
      const page = await readPage(call.platform.table, MONITORING_TOKENS, queryOf(pagingSchema, call));
      return pageReply(page, tokenView);
    },
    async POST({ platform, event }) {
      const { name } = parseBody(monitoringTokenRequestSchema, event);
      const { url } = platform.endpoint;
      return json(201, { ...(await createToken(platform.table, name, platform.now())), url });
    },
  },
  '/v1/monitoring-tokens/:id': {
    DELETE: async ({ platform, params }) => json(200, await revokeToken(platform.table, params.id ?? '')),
  },
};
