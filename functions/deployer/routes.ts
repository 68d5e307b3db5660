// The operator API's route that gives the CLI what the deployer would install, for a cluster that dials out.
import type { UpdaterKit } from '../../lib/operator/clusters.ts';
import { lifetimeSchema } from '../../lib/operator/tokens.ts';
import { createClusterAgentToken } from '../enrolment/tokens.ts';
import { clusterOf, type Routes } from '../operator/call.ts';
import { json, parseBody, Refusal } from '../platform/http.ts';
import { requireActiveCluster, requireFeature } from '../registry/lookup.ts';
import { readUpdaterRelease } from './release.ts';

export const deployerRoutes: Routes = {
  '/v1/clusters/:cluster/updater': {
    async POST(call) {
      const { platform } = call;
      const { ttlSeconds } = parseBody(lifetimeSchema, call.event);
      const cluster = await requireActiveCluster(platform.table, clusterOf(call));
      requireFeature(cluster, 'addons');
      const release = await readUpdaterRelease(platform.table);
      if (!release) {
        throw new Refusal(
          409,
          `Cluster "${cluster.name}" is registered, but no version list names the updater's image yet. ` +
            'Run "rockpool release publish", and then repeat this.',
        );
      }
      const { token, expiresAt } = await createClusterAgentToken(platform, cluster, ttlSeconds);
      const kit: UpdaterKit = {
        image: release.image,
        keys: [...release.keys],
        cloud: platform.endpoint,
        token,
        expiresAt,
      };
      return json(201, kit);
    },
  },
};
