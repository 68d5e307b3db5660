// What runs of a static pod, by the container runtime's word. Unlike a mirror pod, that needs no API server.
import { PbfWriter } from 'pbf';
import { call, valueAt, valuesOf } from '../host/cri.ts';
import { CriRuntime } from '../host/images.ts';
import { type Manifest, REVISION_ANNOTATION } from './manifests.ts';

export interface RunningPod {
  /** Undefined on the host's network. */
  readonly address: string | undefined;
  /** Those that have ended too, for as long as kubelet keeps them. */
  readonly containers: readonly { readonly id: string; readonly name: string; readonly isRunning: boolean }[];
}

export interface PodRuntime {
  hasImage(image: string): Promise<boolean>;
  /** The pod of that very revision, if its sandbox is up. */
  find(manifest: Manifest): Promise<RunningPod | undefined>;
  /** Whether the command succeeded. */
  exec(container: string, command: readonly string[], timeoutSeconds: number): Promise<boolean>;
}

// The numbers of the fields, from runtime.v1 in k8s.io/cri-api.
const SANDBOX = { id: 1, metadata: 2, state: 3, annotations: 6 };
const CONTAINER = { id: 1, metadata: 3, state: 6 };
const CONTAINER_RUNNING = 1;

function message(...fields: readonly (readonly [number, string | number | Uint8Array])[]): Uint8Array {
  const writer = new PbfWriter();
  for (const [field, value] of fields) {
    if (typeof value === 'number') writer.writeVarintField(field, value);
    else writer.writeBytesField(field, Buffer.from(value));
  }
  return writer.finish();
}

const textAt = (bytes: Uint8Array, ...path: number[]): string => valueAt(bytes, ...path)?.toString() ?? '';

export function podRuntime(socket: string, node: string): PodRuntime {
  const images = new CriRuntime(socket, socket);
  const ask = (method: string, request?: Uint8Array): Promise<Buffer> =>
    call(socket, `RuntimeService/${method}`, request);
  return {
    hasImage: (image) => images.has(image),

    async find({ metadata }) {
      const isRevision = (entry: Buffer): boolean =>
        textAt(entry, 1) === REVISION_ANNOTATION && textAt(entry, 2) === metadata.annotations[REVISION_ANNOTATION];
      const sandbox = valuesOf(await ask('ListPodSandbox'), 1).find(
        (each) =>
          // Ready is the state 0, which protobuf leaves out.
          valueAt(each, SANDBOX.state) === undefined &&
          textAt(each, SANDBOX.metadata, 1) === `${metadata.name}-${node}` &&
          valuesOf(each, SANDBOX.annotations).some(isRevision),
      );
      if (!sandbox) return undefined;
      const id = textAt(sandbox, SANDBOX.id);
      const address = textAt(await ask('PodSandboxStatus', message([1, id])), 1, 5, 1) || undefined;
      const containers = valuesOf(await ask('ListContainers', message([1, message([3, id])])), 1).map((each) => ({
        id: textAt(each, CONTAINER.id),
        name: textAt(each, CONTAINER.metadata, 1),
        isRunning: valueAt(each, CONTAINER.state)?.[0] === CONTAINER_RUNNING,
      }));
      return { address, containers };
    },

    async exec(container, command, timeoutSeconds) {
      const words = command.map((word) => [2, word] as const);
      return valueAt(await ask('ExecSync', message([1, container], ...words, [3, timeoutSeconds])), 3) === undefined;
    },
  };
}
