// The store's files: encrypted values in LevelDB, under a seal. It does one thing at a time, so that no read meets a
// LevelDB that is being reopened.
import { constants, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Turns } from '../../lib/runtime/turns.ts';
import type { Cipher } from './cipher.ts';
import { FORMAT_KEY, isCorruption, type Level, openLevel, replaceLevel, requireRoom } from './disk.ts';
import { bulkRangesOf, isBulk, type Range, SEALED_RANGES } from './keys.ts';
import { reclaim } from './reclaim.ts';
import { Seal, type Writes } from './seal.ts';

const STAMP_KEY = 'stamp';
/** A copy of the latest stamp outside LevelDB, which cannot tell by itself that the end of its log is gone. */
const WITNESS_FILE = 'WITNESS';
const REBUILD_BATCH_BYTES = 1024 * 1024;
const RECLAIM_EVERY = 64;
const PAGE = { entries: 1000, bytes: 512 * 1024 };

export interface Findings {
  damaged(key: string, reason: unknown): void;
  /** The value is unsound, or in doubt, and is to be deleted. */
  unwanted(key: string): void;
}

export class Vault implements AsyncDisposable {
  #level: Level | undefined;
  /** Undefined until the files have been opened once. */
  #seal: Seal | undefined;
  /** Why the last write failed. */
  #failure: unknown;
  #isDistrusted = false;
  readonly #turns = new Turns();

  constructor(
    private readonly path: string,
    private readonly cipher: Cipher,
    private readonly findings: Findings,
  ) {}

  open(): Promise<void> {
    return this.#turns.take(async () => {
      if (!this.#level) await this.#reopen(false);
      this.#seal ??= await this.#audit();
    });
  }

  /** Damage can put LevelDB's keys out of order, which hides later writes too. So the next write goes to new files. */
  distrust(): void {
    this.#isDistrusted = true;
  }

  /** False only for a key that is known not to be on disk. */
  mayHave(key: string): boolean {
    return isBulk(key) || !this.#seal || this.#seal.has(key);
  }

  /** The values that are as they were last written. */
  read(range: Range): Promise<Map<string, Buffer>> {
    return this.#turns.take(async () => {
      const values = await this.#decrypted(range);
      for (const [key, value] of values) {
        if (this.#seal?.vouchesFor(key, value)) continue;
        values.delete(key);
        this.findings.damaged(key, 'a value is not the last that was written');
      }
      return values;
    });
  }

  keys(range: Range): Promise<string[]> {
    return this.#turns.take(async () => {
      const keys = new Set<string>();
      await this.#scan(range, false, (key) => keys.add(key));
      return [...keys];
    });
  }

  /** All of them or none. Once it has returned, they survive a power cut. */
  write(writes: Writes): Promise<void> {
    return this.#turns.take(async () => {
      const seal = this.#seal;
      if (!seal) throw new Error('the store is not open');
      const stamp = seal.stampAfter(writes);
      try {
        await this.#recover();
        const all = new Map([...writes, [STAMP_KEY, stamp]]);
        if (!this.#isDistrusted || !(await this.#rebuild(all)))
          await this.#put(this.#level ?? (await this.#reopen(false)), all);
        seal.commit(writes, stamp);
        this.#failure = undefined;
      } catch (error) {
        this.#failure = error;
        throw error;
      } finally {
        // In place, so that even a full disk notes that it has missed a withdrawal. Not synced: it may lag, harmlessly.
        const flag = constants.O_WRONLY | constants.O_CREAT;
        await writeFile(join(this.path, WITNESS_FILE), this.cipher.encrypt(STAMP_KEY, stamp), { flag }).catch(() => {});
      }
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#turns.take(() => this.#close());
  }

  #put(level: Level, writes: Writes): Promise<void> {
    const batch = level.batch();
    for (const [key, value] of writes) {
      if (value) batch.put(key, this.cipher.encrypt(key, value));
      else batch.del(key);
      if (batch.length % RECLAIM_EVERY === 0) reclaim.young();
    }
    return batch.write({ sync: true });
  }

  /** Copies what is sound, and adds the writes. Returns false if there is no room for that. */
  async #rebuild(writes: Writes): Promise<boolean> {
    const fill = async (fresh: Level): Promise<void> => {
      let batch = await this.#sealedValues();
      for (const range of bulkRangesOf([...batch.keys()])) {
        for (const [key, value] of await this.#decrypted(range)) batch.set(key, value);
        if ([...batch.values()].reduce((sum, { length }) => sum + length, 0) < REBUILD_BATCH_BYTES) continue;
        await this.#put(fresh, batch);
        batch = new Map();
      }
      await this.#put(fresh, new Map([...batch, ...writes]));
    };
    const isReplaced = await replaceLevel(this.path, fill, () => this.#close());
    this.#isDistrusted = false;
    if (isReplaced) await this.#reopen(false);
    return isReplaced;
  }

  async #close(): Promise<void> {
    const level = this.#level;
    this.#level = undefined;
    await level?.close();
  }

  /** After a failed write, LevelDB's log may end in a torn record, and it would lose whatever came behind that. */
  async #recover(): Promise<void> {
    if (this.#failure === undefined) return;
    if (isCorruption(this.#failure)) this.findings.damaged(this.path, this.#failure);
    await this.#reopen(isCorruption(this.#failure));
  }

  async #reopen(repair: boolean): Promise<Level> {
    // Opening writes too. Until there is room for that, the open store at least serves what it has.
    if (this.#level) await requireRoom(this.path);
    await this.#close();
    this.#level = await openLevel(this.path, (damage) => this.findings.damaged(this.path, damage), repair);
    return this.#level;
  }

  async #sealedValues(): Promise<Map<string, Buffer>> {
    const values = new Map<string, Buffer>();
    for (const range of SEALED_RANGES) for (const [key, value] of await this.#decrypted(range)) values.set(key, value);
    return values;
  }

  async #audit(): Promise<Seal> {
    const values = await this.#sealedValues();
    const stamp = values.get(STAMP_KEY);
    values.delete(STAMP_KEY);
    const witness = await readFile(join(this.path, WITNESS_FILE)).catch(() => undefined);
    const witnessed = witness && this.cipher.decrypt(STAMP_KEY, witness);
    if (witness?.length && !witnessed && !stamp) {
      this.findings.damaged(this.path, 'it was written with another key than the one in store.keyFile');
    }
    const { seal, isIntact, doubtedRights } = Seal.check(values, [stamp, witnessed]);
    if (isIntact) return seal;
    const dropped = `${doubtedRights.length} remembered rights might have been withdrawn, and are dropped`;
    this.findings.damaged(this.path, `some writes are lost, so answers may be older or missing; ${dropped}`);
    for (const key of doubtedRights) this.findings.unwanted(key);
    // Writing anything renews the stamp, so that the same damage is not reported at every start.
    this.findings.unwanted(STAMP_KEY);
    return seal;
  }

  async #decrypted(range: Range): Promise<Map<string, Buffer>> {
    const values = new Map<string, Buffer>();
    // Even one key is read by an iterator: after a repair, LevelDB's own `get` can give an older value.
    await this.#scan(range, true, (key, stored) => {
      const value = this.cipher.decrypt(key, stored);
      if (value) values.set(key, value);
      else if (key !== FORMAT_KEY) this.findings.unwanted(key);
      if (!value && this.#seal?.has(key)) this.findings.damaged(key, 'a value is not as it was written');
    });
    return values;
  }

  /** A page at a time, so that a large range is not in memory twice. After damage, an entry may be visited again. */
  async #scan(range: Range, values: boolean, visit: (key: string, stored: Buffer) => void): Promise<void> {
    const iterator = this.#level?.iterator({ ...range, values, highWaterMarkBytes: PAGE.bytes });
    try {
      for (let page = await iterator?.nextv(PAGE.entries); page?.length; page = await iterator?.nextv(PAGE.entries)) {
        for (const [key, stored] of page) visit(key, stored);
        reclaim.young();
      }
    } catch (error) {
      this.findings.damaged(range.gte, error);
      this.distrust();
      for (const [key, stored] of await this.#salvage(range)) visit(key, stored);
    } finally {
      await iterator?.close();
    }
  }

  /** LevelDB steps over what it cannot read, and fails only at the end. One entry at a time, that loses nothing more. */
  async #salvage(range: Range): Promise<[string, Buffer][]> {
    const entries: [string, Buffer][] = [];
    try {
      for await (const entry of this.#level?.iterator({ ...range, highWaterMarkBytes: 0 }) ?? []) entries.push(entry);
    } catch {
      // It is the failure that has just been reported.
    }
    return entries;
  }
}
