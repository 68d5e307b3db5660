// The operator API's routes. They are a compatibility promise, and docs/api.md lists them.

import { nodeFateSchema } from '../../lib/operator/api.ts';
import { tokenIdOf } from '../../lib/operator/join-token.ts';
import { newPoolSchema, poolPatchSchema, poolSpecSchema } from '../../lib/operator/pools.ts';
import { tokenRequestSchema } from '../../lib/operator/tokens.ts';
import { poolNameSchema } from '../../lib/protocol/names.ts';
import { deployerRoutes } from '../deployer/routes.ts';
import { TOKENS } from '../enrolment/items.ts';
import { deviceRoutes } from '../enrolment/routes.ts';
import { createToken, revokeToken, tokenView } from '../enrolment/tokens.ts';
import { monitoringRoutes } from '../monitoring/routes.ts';
import { networkRoutes } from '../network/routes.ts';
import { json, parseBody } from '../platform/http.ts';
import { clusterRoutes } from '../registry/cluster-routes.ts';
import { POOLS } from '../registry/items.ts';
import { requireCluster } from '../registry/lookup.ts';
import { createPool, patchPool, putPool } from '../registry/put-pool.ts';
import { removePool } from '../registry/remove-pool.ts';
import { poolView } from '../registry/views.ts';
import { rolloutRoutes } from '../rollouts/routes.ts';
import { timelineRoutes } from '../timeline/routes.ts';
import { usageRoutes } from '../usage/routes.ts';
import { clusterOf, filterOf, filterSchema, forceSchema, poolOf, queryOf, type Routes, written } from './call.ts';
import { pageReply, readPage } from './pages.ts';
import { statusReply } from './status.ts';

const scopeSchema = filterSchema
  .extend({ pool: poolNameSchema.optional(), through: filterSchema.shape.after })
  .refine(({ cluster, pool }) => cluster || !pool, { error: 'give the cluster that the pool is in' });

export const routes: Routes = {
  '/v1/status': {
    async GET(call) {
      const scope = queryOf(scopeSchema, call);
      if (scope.cluster) await requireCluster(call.platform.table, scope.cluster);
      return await statusReply(call.platform, scope);
    },
  },
  ...clusterRoutes,
  ...rolloutRoutes,
  ...monitoringRoutes,
  ...deviceRoutes,
  ...deployerRoutes,
  ...networkRoutes,
  ...usageRoutes,
  ...timelineRoutes,
  '/v1/pools': {
    GET: async (call) => pageReply(await readPage(call.platform.table, POOLS, await filterOf(call)), poolView),
  },
  '/v1/clusters/:cluster/pools': {
    async POST(call) {
      const { name, ...spec } = parseBody(newPoolSchema, call.event);
      return written(await createPool(call.platform, { cluster: clusterOf(call), name }, spec));
    },
  },
  '/v1/clusters/:cluster/pools/:pool': {
    PUT: async (call) => written(await putPool(call.platform, poolOf(call), parseBody(poolSpecSchema, call.event))),
    async PATCH(call) {
      return written(await patchPool(call.platform, poolOf(call), parseBody(poolPatchSchema, call.event)));
    },
    async DELETE(call) {
      const terms = queryOf(forceSchema.extend({ nodes: nodeFateSchema }), call);
      return json(200, await removePool(call.platform, poolOf(call), terms, call.signal));
    },
  },
  '/v1/clusters/:cluster/pools/:pool/tokens': {
    async POST(call) {
      return json(201, await createToken(call.platform, poolOf(call), parseBody(tokenRequestSchema, call.event)));
    },
  },
  '/v1/tokens': {
    async GET(call) {
      const page = await readPage(call.platform.table, TOKENS, await filterOf(call));
      return pageReply(page, (token) => tokenView(token, call.platform.now()));
    },
  },
  '/v1/tokens/:id': {
    DELETE: async ({ platform, params }) => json(200, await revokeToken(platform, tokenIdOf(params.id ?? ''))),
  },
};
