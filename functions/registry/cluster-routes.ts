// The operator API's routes for clusters.
import { clusterPatchSchema, clusterRequestSchema } from '../../lib/operator/clusters.ts';
import { clusterOf, forceSchema, pagingSchema, queryOf, type Routes, written } from '../operator/call.ts';
import { pageReply, readPage } from '../operator/pages.ts';
import { json, parseBody } from '../platform/http.ts';
import { CLUSTERS } from './items.ts';
import { patchCluster } from './patch-cluster.ts';
import { putCluster } from './put-cluster.ts';
import { removeCluster } from './remove-cluster.ts';
import { clusterView } from './views.ts';

export const clusterRoutes: Routes = {
  '/v1/clusters': {
    async GET(call) {
      const page = await readPage(call.platform.table, CLUSTERS, queryOf(pagingSchema, call));
      return pageReply(page, clusterView);
    },
  },
  '/v1/clusters/:cluster': {
    async PUT(call) {
      const request = parseBody(clusterRequestSchema, call.event);
      return written(await putCluster(call.platform, clusterOf(call), request, call.signal));
    },
    async PATCH(call) {
      const patch = parseBody(clusterPatchSchema, call.event);
      return written(await patchCluster(call.platform.table, clusterOf(call), patch));
    },
    async DELETE(call) {
      const { force } = queryOf(forceSchema, call);
      return json(200, await removeCluster(call.platform, clusterOf(call), force, call.signal));
    },
  },
};
