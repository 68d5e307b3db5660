// Reaches the cluster that the options name, and puts its failures in words.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { LeaseLostError } from '../../cluster-agent/kube/lease.ts';
import { DamagedError } from '../../cluster-agent/state/secrets.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { StatusError } from '../../lib/kube/status.ts';
import { type Kubeconfigs, loadKubeconfig } from '../../lib/operator/onboarding/kubeconfig.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import { layoutOf } from '../../local/fleet/layout.ts';

export interface KubeOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly dir?: string;
}

export function namesCluster({ kubeconfig, context, dir }: KubeOptions): boolean {
  return Boolean(kubeconfig ?? context ?? dir);
}

function kubeconfigOf({ kubeconfig, dir }: KubeOptions): Kubeconfigs {
  if (kubeconfig !== undefined) return kubeconfig;
  if (dir) return layoutOf(dir).adminKubeconfig;
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length > 0) return listed;
  const usual = join(homedir(), '.kube', 'config');
  if (existsSync(usual)) return usual;
  throw new InputError(`There is no ${usual}. Name the cluster with --kubeconfig, or a dev fleet with --dir.`);
}

function explained(error: unknown): unknown {
  if (error instanceof AggregateError) return explained(error.errors[0]);
  if (error instanceof StatusError) return new InputError(`The API server refused: ${error.message}`);
  if (error instanceof LeaseLostError) return new InputError(`Stopped, as ${error.message}. Run it again to finish.`);
  return error instanceof DamagedError ? new InputError(`${error.message}.`) : error;
}

/** Ctrl-C aborts the signal, so that a lock is freed on the way out. */
export async function withCluster<T>(
  options: KubeOptions,
  work: (client: KubeClient, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const connection = await loadKubeconfig(kubeconfigOf(options), options.context);
  using direct = KubeClient.connect(connection, 'rockpool');
  using scope = new Scope();
  const client = new KubeClient((request) =>
    direct.transport(request).catch((error: unknown) => {
      throw new InputError(`Cannot reach the API server at ${connection.server}: ${messageOf(error)}`);
    }),
  );
  const interrupt = (): void => scope.abort(new InputError('Interrupted. Run it again to finish.'));
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    return await work(client, scope.signal);
  } catch (error) {
    throw scope.signal.aborted ? scope.signal.reason : explained(error);
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}
