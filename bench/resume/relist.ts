// The baseline: what kube-proxy downloads when its watches cannot resume.
import { finished } from 'node:stream/promises';
import { type KubeConnection, requireSuccess } from '../../lib/kube/client.ts';
import { collectionPath, ENDPOINT_SLICES, SERVICES } from '../../lib/kube/resources.ts';
import { endpointOf } from '../../lib/net/dial.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import { Uplink } from '../../local/fleet/uplink.ts';
import { bytesTo } from '../traffic/bytes.ts';
import { connectHttp2 } from '../watch/http2.ts';

/** The bytes of one node's two lists, as gzipped protobuf on a new connection. */
export async function measureRelist(apiServer: KubeConnection, signal: AbortSignal): Promise<number> {
  const routes = [{ destination: 'api-server', ...endpointOf(new URL(apiServer.server)) }] as const;
  await using uplink = await Uplink.start({ routes });
  using lifetime = new Scope(signal);
  const transport = await connectHttp2(apiServer, uplink.dial, lifetime.signal);
  const headers = { accept: 'application/vnd.kubernetes.protobuf', 'accept-encoding': 'gzip' };
  for (const resource of [SERVICES, ENDPOINT_SLICES]) {
    const path = `${collectionPath(resource)}?resourceVersion=0`;
    const { body } = await requireSuccess(await transport({ method: 'GET', path, headers, signal }));
    await finished(body.resume());
  }
  return bytesTo([uplink.traffic()], 'api-server');
}
