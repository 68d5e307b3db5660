// For edge-agent/cache/vault.ts: a disk in memory, which outlives the process. A write is whole or absent.
import type { Range } from '../../../edge-agent/cache/keys.ts';
import { world } from '../engine/world.ts';

export class Disk {
  readonly values = new Map<string, Buffer>();
  isFull = false;
}

/** By the store's path. */
export const disks = new Map<string, Disk>();

export class Vault {
  readonly #disk: Disk;

  constructor(path: string) {
    this.#disk = disks.get(path) ?? new Disk();
  }

  async open(): Promise<void> {}

  async read({ gte, lt }: Range): Promise<Map<string, Buffer>> {
    return new Map([...this.#disk.values].filter(([key]) => key >= gte && key < lt));
  }

  async keys(range: Range): Promise<string[]> {
    return [...(await this.read(range)).keys()];
  }

  mayHave(key: string): boolean {
    return this.#disk.values.has(key);
  }

  async write(writes: ReadonlyMap<string, Buffer | undefined>): Promise<void> {
    await world.sleep(world.noise.between(1, 200));
    if (this.#disk.isFull) throw new Error('no space left on the device');
    if (!world.current.step()) return;
    for (const [key, value] of writes) {
      if (value) this.#disk.values.set(key, value);
      else this.#disk.values.delete(key);
    }
  }

  distrust(): void {}
}
