// Turns a kubeconfig into a connection, running its credential plugin if it has one.
import type { RequestOptions } from 'node:https';
import { z } from 'zod';
import type { KubeConnection } from '../../kube/client.ts';
import { InputError, messageOf } from '../../runtime/errors.ts';
import type { ContextClues } from './eks-kubeconfig.ts';
import { type ChosenContext, readContext } from './kubeconfig-file.ts';

const bearerSchema = z.object({ Authorization: z.string().startsWith('Bearer ') });

async function connectionOf({ cluster, user, place }: ChosenContext): Promise<KubeConnection> {
  // Loading this library takes about a second, which no other command should pay.
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, user);
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options).catch((error: unknown) => {
    throw new InputError(`${place}: ${messageOf(error).split('\n')[0]}`);
  });
  const token = bearerSchema.safeParse(options.headers).data?.Authorization.slice('Bearer '.length).trim();
  const [ca, cert, key] = [options.ca, options.cert, options.key].map((pem) => pem?.toString());
  if (token || cert) return { server: cluster.server, serverName: cluster.tlsServerName, ca, cert, key, token };
  throw new InputError(`${place}: user "${user.name}" has no client certificate, token or credential plugin`);
}

export interface KubeContext {
  readonly connection: KubeConnection;
  readonly clues: ContextClues;
}

/** One file, or several that are merged as those of `KUBECONFIG` are. */
export type Kubeconfigs = string | readonly string[];

/** Uses the current context unless one is named. */
export async function loadContext(paths: Kubeconfigs, context?: string): Promise<KubeContext> {
  try {
    const chosen = await readContext([paths].flat(), context);
    const { cluster, plugin } = chosen;
    const clues = {
      clusterName: cluster.name,
      server: cluster.server,
      args: plugin?.args ?? [],
      env: plugin?.env ?? [],
    };
    return { connection: await connectionOf(chosen), clues };
  } catch (error) {
    throw error instanceof InputError ? new InputError(`Cannot use the kubeconfig ${error.message}`) : error;
  }
}

export async function loadKubeconfig(paths: Kubeconfigs, context?: string): Promise<KubeConnection> {
  return (await loadContext(paths, context)).connection;
}
