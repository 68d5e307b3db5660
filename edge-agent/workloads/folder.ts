// kubelet's folder of manifests. kubelet reads every file there whose name does not start with a dot.
import { isUtf8 } from 'node:buffer';
import { open, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Composer } from 'yaml';
import { z } from 'zod';
import { isTooDeep, MAX_POD_DEPTH } from '../../lib/protocol/workloads/nesting.ts';
import { textMapSchema } from '../../lib/protocol/workloads/placement.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { DocumentError, tokensOf } from '../../lib/runtime/user-syntax.ts';
import { readUserText } from '../../lib/runtime/user-text.ts';
import { REVISION_ANNOTATION } from './manifests.ts';

/** kubelet reads no more than this. */
const MOST_MEGABYTES = 10;

const podSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string(), namespace: z.string().default('default'), annotations: textMapSchema }),
});

export interface Occupant {
  readonly file: string;
  /** Undefined if it is not UTF-8, and so could not be put back as it was. */
  readonly text: string | undefined;
  /** Undefined if it holds no pod. */
  readonly pod: z.infer<typeof podSchema> | undefined;
  /** The limit that it is over. It was then not read, though kubelet may find a pod in it. */
  readonly excess?: string;
  readonly isOurs: boolean;
}

/** As lenient as kubelet, which takes UTF-16, a key given twice, and the first of several documents. */
async function podIn(path: string): Promise<Pick<Occupant, 'pod' | 'excess'>> {
  try {
    const tokens = tokensOf(await readUserText(path, MOST_MEGABYTES));
    const [first] = new Composer({ logLevel: 'error', uniqueKeys: false, merge: true }).compose(tokens);
    const value: unknown = first?.toJS();
    if (isTooDeep(value)) return { pod: undefined, excess: `this nests over ${MAX_POD_DEPTH} deep` };
    return { pod: podSchema.parse(value) };
  } catch (error) {
    return { pod: undefined, excess: error instanceof DocumentError ? error.message : undefined };
  }
}

/** Undefined for what kubelet passes over too, such as a folder or a broken link. */
async function bytesIn(path: string): Promise<Buffer | undefined> {
  try {
    const stats = await stat(path);
    return stats.isFile() && stats.size <= MOST_MEGABYTES * 1024 * 1024 ? await readFile(path) : undefined;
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
      const path = join(this.path, file);
      const bytes = await bytesIn(path);
      if (!bytes) continue;
      const [text, { pod, excess }] = [isUtf8(bytes) ? bytes.toString() : undefined, await podIn(path)];
      found.push({ file, text, pod, excess, isOurs: pod?.metadata.annotations[REVISION_ANNOTATION] !== undefined });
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
