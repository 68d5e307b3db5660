// All that the updater sees of the outside: its cluster, and the cloud.
import type { UpdaterSettings } from '../../lib/addons/updater-objects.ts';
import type { Manifest } from '../../lib/protocol/releases/manifest.ts';
import type { ClusterReport } from '../../lib/protocol/versions/report.ts';
import type { Notifier } from '../../lib/runtime/tasks.ts';
import type { BlobStore } from '../state/blobs.ts';
import type { Status } from '../state/status.ts';
import type { Target } from '../state/target.ts';
import type { Trust } from './cloud/trust.ts';
import type { Memory } from './machine/memory.ts';

/** A Deployment with one container. */
export interface Workload {
  readonly image: string;
  /** Whether a pod with that image is ready, and no other is left. */
  readonly ready: boolean;
  /** Why not, if Kubernetes says. */
  readonly trouble?: string;
}

export type Settings = Pick<UpdaterSettings, 'keys' | 'deployer'>;

export interface Observation {
  /** The `gitVersion` of whichever API server answered. */
  readonly kubernetes: string;
  readonly settings: Settings;
  /** As it was written. It is empty if there is none. */
  readonly config: Readonly<Record<string, string>>;
  readonly manager?: Workload;
  readonly updater?: Workload;
  readonly target?: Target;
  readonly status?: Status;
}

export interface Stored<T> {
  read(signal: AbortSignal): Promise<T | undefined>;
  write(value: T, signal: AbortSignal): Promise<unknown>;
}

/** Every change is safe to repeat. */
export interface ClusterPort {
  /** A hint that `observe` may have news. */
  readonly changed: Notifier;
  readonly memory: Stored<Memory>;
  readonly trust: Stored<Trust>;
  readonly blobs: Pick<BlobStore, 'put' | 'get' | 'list' | 'delete'>;
  settings(signal: AbortSignal): Promise<Settings>;
  observe(signal: AbortSignal): Promise<Observation>;
  deployManager(image: string, signal: AbortSignal): Promise<void>;
  setUpdaterImage(image: string, signal: AbortSignal): Promise<void>;
  writeTarget(target: Target, signal: AbortSignal): Promise<void>;
  /** Applies these, deletes those of earlier calls that are no longer among them, and says what went wrong. */
  keepCommon(manifests: readonly Manifest[], signal: AbortSignal): Promise<readonly string[]>;
}

/** An assignment as it arrives. Nothing in it has been verified. */
export interface Delivery {
  /** As enrolment gave it. */
  readonly clusterKey: string;
  readonly listUrl: string;
  sealed(signal: AbortSignal): Promise<Buffer>;
}

export interface FileRef {
  readonly digest: string;
  readonly size: number;
}

export interface Listener {
  assigned(delivery: Delivery): void;
  /** The cloud wants a report, or the link has just come up. */
  nudged(): void;
}

export interface Link {
  readonly connected: boolean;
  /** Until the signal aborts. */
  listen(listener: Listener, signal: AbortSignal): void;
  /** Returns whether the cloud took it. */
  report(report: ClusterReport, signal: AbortSignal): Promise<boolean>;
  /** A list or a bundle. Without a URL, it asks the cloud for one. */
  fetch(file: FileRef, signal: AbortSignal, url?: string): Promise<Buffer>;
}
