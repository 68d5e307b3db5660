// The operator API's routes for the network.
import { clusterRangesSchema, overlaySchema } from '../../lib/operator/network.ts';
import { clusterNameSchema } from '../../lib/protocol/names.ts';
import { type Call, clusterOf, type Routes } from '../operator/call.ts';
import { json, parseBody, parseInput } from '../platform/http.ts';
import { connect, disconnect, moveOverlay, setRanges } from './declarations.ts';
import { TURNS } from './items.ts';
import { readNetworkStatus } from './status.ts';

const otherOf = ({ params }: Call): string => parseInput(clusterNameSchema, params.other);

export const networkRoutes: Routes = {
  '/v1/networks': {
    GET: async ({ platform }) => json(200, { items: (await platform.table.query(TURNS)).map(({ key }) => key) }),
  },
  '/v1/network/overlay': {
    PUT: async ({ platform, event }) => json(200, await moveOverlay(platform, parseBody(overlaySchema, event).range)),
  },
  '/v1/clusters/:cluster/network': {
    GET: async (call) => json(200, await readNetworkStatus(call.platform, clusterOf(call))),
    async PATCH(call) {
      return json(200, await setRanges(call.platform, clusterOf(call), parseBody(clusterRangesSchema, call.event)));
    },
  },
  '/v1/clusters/:cluster/network/connections/:other': {
    PUT: async (call) => json(200, await connect(call.platform, clusterOf(call), otherOf(call), call.signal)),
    DELETE: async (call) => json(200, await disconnect(call.platform, clusterOf(call), otherOf(call))),
  },
};
