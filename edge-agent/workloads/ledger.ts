// What the agent has done with static pods, and is about to do. Each step is written here before it is taken, so that
// after a power cut the agent finishes it. `rockpool upgrade` reads this, and leaves approvals beside it.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { reportSchema } from '../../lib/protocol/workloads/offers.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { WORKLOADS_FOLDER } from './own-node.ts';

const candidateSchema = z.object({
  revision: z.string(),
  generation: z.number(),
  /** The manifest's name in kubelet's folder, and its content. */
  file: z.string(),
  text: z.string(),
  needsApproval: z.boolean(),
  changes: z.array(z.string()),
  minReadySeconds: z.number(),
  deadlineSeconds: z.number(),
});
export type Candidate = z.infer<typeof candidateSchema>;

const entrySchema = z.object({
  /** The last manifest that passed its health check. */
  good: candidateSchema.pick({ revision: true, file: true, text: true }).optional(),
  next: candidateSchema.optional(),
  /** Present from before `next` is put in place until it has passed, or `before` is back. */
  trial: z.object({ before: z.string().optional(), starts: z.number(), failure: z.string().optional() }).optional(),
  failed: z.array(z.object({ revision: z.string(), reason: z.string() })),
  report: reportSchema.optional(),
});
export type Entry = z.infer<typeof entrySchema>;

const fileSchema = z.object({ format: z.literal(1), sets: z.array(z.tuple([z.string(), entrySchema])) });

const ledgerPath = (stateDir: string): string => join(stateDir, WORKLOADS_FOLDER, 'static-pods.json');
export const approvalsFolder = (stateDir: string): string => join(stateDir, WORKLOADS_FOLDER, 'approvals');

export class Ledger {
  private constructor(
    private readonly stateDir: string,
    private sets: ReadonlyMap<string, Entry>,
    /** Nothing is lost for good then: the manifests say whose they are, and each is checked again. */
    readonly wasUnreadable = false,
  ) {}

  static async open(stateDir: string): Promise<Ledger> {
    const stored = await readIfPresent(ledgerPath(stateDir));
    try {
      return new Ledger(stateDir, new Map(stored ? fileSchema.parse(JSON.parse(stored.toString())).sets : []));
    } catch {
      return new Ledger(stateDir, new Map(), true);
    }
  }

  /** By the name of the set. */
  get entries(): ReadonlyMap<string, Entry> {
    return this.sets;
  }

  entry(name: string): Entry {
    return this.sets.get(name) ?? { failed: [] };
  }

  update(name: string, changes: Partial<Entry>): Promise<void> {
    return this.#save(new Map(this.sets).set(name, { ...this.entry(name), ...changes }));
  }

  async forget(name: string): Promise<void> {
    await this.spendApproval(name);
    await this.#save(new Map([...this.sets].filter(([other]) => other !== name)));
  }

  /** An approval is of one revision, so it cannot let a later one through. */
  approve(name: string, revision: string): Promise<void> {
    return writeAtomically(join(approvalsFolder(this.stateDir), name), revision);
  }

  async isApproved(name: string, revision: string): Promise<boolean> {
    return (await readIfPresent(join(approvalsFolder(this.stateDir), name)))?.toString() === revision;
  }

  spendApproval(name: string): Promise<void> {
    return rm(join(approvalsFolder(this.stateDir), name), { force: true });
  }

  async #save(sets: ReadonlyMap<string, Entry>): Promise<void> {
    if (JSON.stringify([...sets]) === JSON.stringify([...this.sets])) return;
    await writeAtomically(ledgerPath(this.stateDir), JSON.stringify({ format: 1, sets: [...sets] }));
    this.sets = sets;
  }
}
