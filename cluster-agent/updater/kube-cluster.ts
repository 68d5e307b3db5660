// The updater's port to a real cluster.
import { z } from 'zod';
import {
  agentDeployment,
  agentDeploymentPath,
  MANAGER_NAME,
  SYSTEM_NAMESPACE,
  UPDATER_NAME,
  type UpdaterSettings,
} from '../../lib/addons/updater-objects.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { CONFIG_MAPS, collectionPath, type Resource } from '../../lib/kube/resources.ts';
import type { Manifest } from '../../lib/protocol/releases/manifest.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Notifier, runTogether } from '../../lib/runtime/tasks.ts';
import { follow } from '../kube/follow.ts';
import { keepObjects } from '../manager/keep-objects.ts';
import { BlobStore } from '../state/blobs.ts';
import { DamagedError, StoredDocument } from '../state/secrets.ts';
import { STATUS } from '../state/status.ts';
import { TARGET, type Target } from '../state/target.ts';
import { type Trust, trustSchema } from './cloud/trust.ts';
import { CONFIG_NAME } from './config.ts';
import { type Memory, memorySchema } from './machine/memory.ts';
import type { ClusterPort, Observation, Stored } from './ports.ts';
import { dataSchema, readSettings } from './settings.ts';
import { readWorkload } from './workloads.ts';

export const MEMORY = new StoredDocument('updater-memory', memorySchema);
export const TRUST = new StoredDocument('updater-trust', trustSchema);

const DEPLOYMENTS: Resource = {
  group: 'apps',
  version: 'v1',
  plural: 'deployments',
  kind: 'Deployment',
  namespaced: true,
};
const CONFIG_PATH = `${collectionPath(CONFIG_MAPS, SYSTEM_NAMESPACE)}/${CONFIG_NAME}`;

export class KubeCluster implements ClusterPort {
  readonly changed = new Notifier();
  readonly blobs: BlobStore;
  readonly memory: Stored<Memory>;
  readonly trust: Stored<Trust>;

  /** `versionClient` must not share connections with `client`, or it would always reach the same API server. */
  constructor(
    private readonly client: KubeClient,
    private readonly versionClient: KubeClient,
    private readonly log: Logger,
  ) {
    this.blobs = new BlobStore(client);
    this.memory = {
      read: (signal) => this.#readUnlessDamaged(MEMORY, signal),
      write: (memory, signal) => MEMORY.write(client, memory, signal),
    };
    // Starting afresh would trust retired keys again, so damage here is for an administrator to mend.
    this.trust = {
      read: (signal) =>
        TRUST.read(client, signal).catch((error: unknown) => {
          if (!(error instanceof DamagedError)) throw error;
          throw new InputError(`${error.message}. Restore it, or delete it to pin the keys in the settings again`);
        }),
      write: (trust, signal) => TRUST.write(client, trust, signal),
    };
  }

  /** Keeps `changed` going. */
  run(signal: AbortSignal): Promise<void> {
    const changed = (): void => this.changed.notify();
    const named = (resource: Resource, name: string) => (until: AbortSignal) => {
      const query = { fieldSelector: `metadata.name=${name}` };
      return follow(this.client, { resource, namespace: SYSTEM_NAMESPACE, query }, { changed }, until);
    };
    const status = (until: AbortSignal): Promise<void> => STATUS.watch(this.client, changed, until);
    return runTogether([named(CONFIG_MAPS, CONFIG_NAME), named(DEPLOYMENTS, MANAGER_NAME), status], signal);
  }

  settings(signal: AbortSignal): Promise<UpdaterSettings> {
    return readSettings(this.client, signal);
  }

  async observe(signal: AbortSignal): Promise<Observation> {
    const { client } = this;
    const anyServer = this.versionClient.withHeaders({ connection: 'close' });
    const [{ gitVersion }, settings, config = {}, manager, target, status] = await Promise.all([
      anyServer.get('/version', z.object({ gitVersion: z.string() }), { signal }),
      this.settings(signal),
      client.find(CONFIG_PATH, dataSchema, { signal }),
      readWorkload(client, 'manager', signal),
      this.#readUnlessDamaged(TARGET, signal),
      this.#readUnlessDamaged(STATUS, signal),
    ]);
    const updater = settings.deployer ? undefined : await readWorkload(client, 'updater', signal);
    return { kubernetes: gitVersion, settings, config, manager, updater, target, status };
  }

  async deployManager(image: string, signal: AbortSignal): Promise<void> {
    const { path, manifest } = agentDeployment('manager', image, (await this.settings(signal)).apiServer);
    await this.client.patch(path, 'apply', manifest, { query: { fieldManager: UPDATER_NAME, force: true }, signal });
  }

  /** The rest of this Deployment is the administrator's. */
  async setUpdaterImage(image: string, signal: AbortSignal): Promise<void> {
    const patch = { spec: { template: { spec: { containers: [{ name: 'updater', image }] } } } };
    await this.client.patch(agentDeploymentPath('updater'), 'strategic', patch, { signal });
  }

  async writeTarget(target: Target, signal: AbortSignal): Promise<void> {
    await TARGET.write(this.client, target, signal);
  }

  async keepCommon(manifests: readonly Manifest[], signal: AbortSignal): Promise<readonly string[]> {
    const manager = `system:serviceaccount:${SYSTEM_NAMESPACE}:${MANAGER_NAME}`;
    const client = this.client.withHeaders({ 'impersonate-user': manager });
    return (await keepObjects({ client, owner: 'common', manifests }, signal)).problems;
  }

  /** These are all written again soon, by the updater or by a manager. */
  async #readUnlessDamaged<T>(document: StoredDocument<T>, signal: AbortSignal): Promise<T | undefined> {
    try {
      return await document.read(this.client, signal);
    } catch (error) {
      if (!(error instanceof DamagedError)) throw error;
      this.log.warn({ reason: error.message }, 'passing over a damaged Secret');
      return undefined;
    }
  }
}
