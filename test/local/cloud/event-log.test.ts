import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { EventLog, type LoggedEvent, readDomainEvents } from '../../../local/cloud/event-log.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';

const added = (index: number): LoggedEvent => ({ time: 'now', type: 'ClusterAdded', detail: { cluster: `c${index}` } });

test('the log keeps its latest events in order, and forgets the oldest', async () => {
  const dir = await scratchFolder();
  const log = new EventLog(dir, 1000);
  const events = Array.from({ length: 200 }, (_, index) => added(index));
  for (const event of events) log.append(event);

  const kept = await readDomainEvents(dir);
  expect(kept).toEqual(events.slice(-kept.length));
  expect(JSON.stringify(kept).length).toBeGreaterThan(1000);
  expect(JSON.stringify(kept).length).toBeLessThan(2200);
});

test('half a line left by a crash spoils no other', async () => {
  const dir = await scratchFolder();
  new EventLog(dir).append(added(1));
  await appendFile(join(dir, 'events.jsonl'), '{"time":"no');
  expect(await readDomainEvents(dir)).toEqual([added(1)]);

  new EventLog(dir).append(added(2));
  expect(await readDomainEvents(dir)).toEqual([added(1), added(2)]);
});
