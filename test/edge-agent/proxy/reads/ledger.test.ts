import { expect, it, onTestFinished, vi } from 'vitest';
import { Ledger } from '../../../../edge-agent/proxy/reads/ledger.ts';
import { scratchFolder } from '../../../support/scratch-folder.ts';
import { openStore } from '../../cache/test-store.ts';

it('lets a client that saw something altered resume once, where it stopped and with the same stages', async () => {
  await using store = await openStore(await scratchFolder());
  const ledger = await Ledger.load(store);
  await ledger.noteAltered('a');
  for (const version of ['1', '2', '3', '4']) ledger.noteEnd('a', version, 'stages');
  ledger.noteEnd('a', '3', 'other stages');
  expect(ledger.resume('a', '1', 'stages')).toBe('in-step');
  expect(ledger.resume('a', '1', 'stages')).toBe('lost');
  expect(ledger.resume('a', '2', 'other stages')).toBe('lost');
  expect(ledger.resume('a', '3', 'other stages')).toBe('lost');
  expect(ledger.resume('b', '4', 'stages')).toBe('plain');

  const later = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 6 * 60_000);
  onTestFinished(() => later.mockRestore());
  expect(ledger.resume('a', '4', 'stages')).toBe('lost');
});

it('remembers across a restart who saw something altered, until they have listed plainly', async () => {
  const dir = await scratchFolder();
  {
    await using store = await openStore(dir);
    const ledger = await Ledger.load(store);
    for (const client of ['a', 'b']) await ledger.noteAltered(client);
    ledger.noteEnd('a', '1', 'stages');
    ledger.notePlain('b');
  }
  await using store = await openStore(dir);
  const ledger = await Ledger.load(store);
  expect(['a', 'b'].map((client) => ledger.resume(client, '1', 'stages'))).toEqual(['lost', 'plain']);
});
