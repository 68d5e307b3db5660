// A limit on the size of this process's files stands in for a full disk: LevelDB's own writes fail, halfway through.
import { execFileSync } from 'node:child_process';
import { cp } from 'node:fs/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { holdingId } from '../../../edge-agent/cache/holding.ts';
import { Vault } from '../../../edge-agent/cache/vault.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { listOf, objectOf, rowsOf, Story } from './story.ts';
import { openStore } from './test-store.ts';

function limitFiles(bytes: number | 'unlimited'): void {
  execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
}

function fillDisk(): void {
  onTestFinished(() => limitFiles('unlimited'));
  limitFiles(8000);
}

describe.runIf(process.platform === 'linux')('a full disk', () => {
  it('warns once, serves what it has, piles nothing up, and recovers', async () => {
    const dir = await scratchFolder();
    const warnings: string[] = [];
    const nodes = { owner: 'kubelet', question: listOf('nodes'), form: 'object' } as const;
    const nodesId = holdingId(nodes.owner, nodes.question, nodes.form);
    let versions: unknown;
    {
      await using store = await openStore(dir, warnings);
      const story = await Story.load(store);
      await story.holdings.keep(nodesId, nodes, rowsOf([objectOf('a', 1)]));
      await story.advance();
      await store.flushed();
      fillDisk();
      store.put('large', Buffer.alloc(20_000));
      await expect.poll(() => store.isWritable).toBe(false);

      for (let step = 0; step < 30; step++) {
        await story.advance();
        store.putJson(`outbox/${step}`, step);
        store.delete(`outbox/${step}`);
      }
      // A list that has changed is forgotten, since it could not be kept right.
      expect(await story.served()).toEqual([undefined, undefined, undefined, 31]);
      expect((await story.holdings.read(nodesId))?.rows.size).toBe(1);

      const write = vi.spyOn(Vault.prototype, 'write');
      onTestFinished(() => write.mockRestore());
      await expect.poll(() => write.mock.settledResults[0]?.type).toBe('rejected');
      const waiting = [...(write.mock.calls[0]?.[0] ?? [])];
      expect(waiting.filter(([key, value]) => value || /^(outbox|feed)/.test(key)).map(([key]) => key)).toEqual([
        'large',
      ]);

      limitFiles('unlimited');
      while (!store.isWritable) {
        expect((await story.holdings.read(nodesId))?.rows.size).toBe(1);
        await new Promise(setImmediate);
      }
      versions = await story.advance();
    }
    await using store = await openStore(dir, warnings);
    expect(await (await Story.load(store)).served()).toEqual(versions);
    expect(await store.get('large')).toHaveLength(20_000);
    expect(warnings).toEqual([expect.stringContaining('cannot write to the store; passing through')]);
  });

  it('does not let a right outlive a withdrawal that could not be written before a power cut', async () => {
    const [dir, afterCut] = [await scratchFolder(), await scratchFolder()];
    await using store = await openStore(dir);
    store.putJson('access/a', true);
    store.put('large', Buffer.alloc(20_000));
    await store.flushed();
    fillDisk();
    store.delete('access/a');
    await expect.poll(() => store.isWritable).toBe(false);
    limitFiles('unlimited');
    await cp(dir, afterCut, { recursive: true });

    await using restarted = await openStore(afterCut);
    expect(await restarted.get('access/a')).toBeUndefined();
    expect(await restarted.get('large')).toHaveLength(20_000);
  });

  it('lets the agent start, and keeps what was stored for when there is room', async () => {
    const dir = await scratchFolder();
    {
      await using store = await openStore(dir);
      store.put('large', Buffer.alloc(20_000));
    }
    fillDisk();
    await using store = await openStore(dir);
    expect(store.isWritable).toBe(false);
    limitFiles('unlimited');
    await expect.poll(() => store.isWritable).toBe(true);
    expect(await store.get('large')).toHaveLength(20_000);
    expect(store.damaged).toBe(false);
  });
});
