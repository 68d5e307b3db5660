// kubelet's folder of manifests. kubelet reads every file there whose name does not start with a dot.
import { open, readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { textMapSchema } from '../../lib/protocol/workloads/placement.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { REVISION_ANNOTATION } from './manifests.ts';

const podSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string(), namespace: z.string().default('default'), annotations: textMapSchema }),
});

export interface Occupant {
  readonly file: string;
  readonly text: string;
  /** Undefined if it holds no pod. */
  readonly pod: z.infer<typeof podSchema> | undefined;
  readonly isOurs: boolean;
}

function podIn(text: string): Occupant['pod'] {
  try {
    return podSchema.parse(parse(text, { logLevel: 'error' }));
  } catch {
    return undefined;
  }
}

export class ManifestFolder {
  constructor(readonly path: string) {}

  async read(file: string): Promise<string | undefined> {
    return (await readIfPresent(join(this.path, file)))?.toString();
  }

  async occupants(): Promise<Occupant[]> {
    const found: Occupant[] = [];
    for (const file of (await readdir(this.path)).filter((name) => !name.startsWith('.')).sort()) {
      // kubelet too passes over folders and broken links.
      const text = await readFile(join(this.path, file), 'utf8').catch(() => undefined);
      if (text === undefined) continue;
      const pod = podIn(text);
      found.push({ file, text, pod, isOurs: pod?.metadata.annotations[REVISION_ANNOTATION] !== undefined });
    }
    return found;
  }

  /** Undefined removes the file. kubelet sees the old content or the new, after a power cut too. */
  async put(file: string, text: string | undefined): Promise<void> {
    if ((await this.read(file)) === text) return;
    const path = join(this.path, file);
    if (text === undefined) {
      await rm(path);
    } else {
      const hidden = join(this.path, `.${file}.next`);
      await writeAtomically(hidden, text);
      await rename(hidden, path);
    }
    const folder = await open(this.path, 'r');
    await folder.sync().finally(() => folder.close());
  }
}
