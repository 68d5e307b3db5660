// Asks the container runtime about images, over the interface that kubelet uses. So it is the runtime that resolves
// short names and digests, and no tool has to be installed.
import { PbfWriter } from 'pbf';
import { z } from 'zod';
import { call, valueAt, valuesOf } from './cri.ts';

export interface Runtime {
  has(image: string): Promise<boolean>;
  /** The image that every pod's sandbox runs. Undefined if the runtime does not say. */
  sandboxImage(): Promise<string | undefined>;
  /** Where it keeps images. */
  imageFolder(): Promise<string | undefined>;
}

/** A message whose first field is this, and that has no other. */
function messageOf(first: Uint8Array | true): Uint8Array {
  const writer = new PbfWriter();
  if (first === true) writer.writeBooleanField(1, true);
  else writer.writeBytesField(1, first);
  return writer.finish();
}

export class CriRuntime implements Runtime {
  constructor(
    private readonly runtimeSocket: string,
    private readonly imageSocket: string,
  ) {}

  async has(image: string): Promise<boolean> {
    const answer = await call(this.imageSocket, 'ImageService/ImageStatus', messageOf(messageOf(Buffer.from(image))));
    return valueAt(answer, 1) !== undefined;
  }

  async sandboxImage(): Promise<string | undefined> {
    const info = valuesOf(await call(this.runtimeSocket, 'RuntimeService/Status', messageOf(true)), 2);
    const config = valueAt(
      info.find((entry) => valueAt(entry, 1)?.toString() === 'config'),
      2,
    );
    const named = z.object({ sandboxImage: z.string().min(1) }).safeParse(JSON.parse(config?.toString() ?? '{}')).data;
    if (named) return named.sandboxImage;
    // A runtime that does not name it still pins it.
    const images = valuesOf(await call(this.imageSocket, 'ImageService/ListImages'), 1);
    const pinned = images.filter((image) => valueAt(image, 8)?.[0]).flatMap((image) => valuesOf(image, 2));
    return pinned.map(String).find((tag) => /pause|sandbox/.test(tag));
  }

  async imageFolder(): Promise<string | undefined> {
    return valueAt(await call(this.imageSocket, 'ImageService/ImageFsInfo'), 1, 2, 1)?.toString();
  }
}
