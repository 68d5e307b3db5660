import { expect, test } from 'vitest';
import { OutageNotes, watch } from '../../cli/watch.ts';
import { OperatorClient, OperatorError } from '../../lib/operator/client.ts';
import { Scope } from '../../lib/runtime/tasks.ts';

/** Watches reads that end in these ways, and gives what the operator was told. */
async function told(...outcomes: (Error | 'ok')[]): Promise<string[]> {
  const said: string[] = [];
  const outage = new OutageNotes((text) => said.push(text));
  using scope = new Scope();
  const connect = async () => OperatorClient.withToken({ url: 'http://127.0.0.1:1', token: 'never sent' });
  const read = async (): Promise<void> => {
    const outcome = outcomes.shift();
    if (outcome instanceof Error) throw outcome;
    outage.worked();
    if (outcomes.length === 0) scope.abort();
  };
  await watch({ connect, read, failed: (message) => outage.failed(message) }, scope.signal, 1);
  return said;
}

test('a watch outlasts an outage, and tells of its start and its end once', async () => {
  const down = new Error('No route.');
  expect(await told('ok', down, down, down, 'ok')).toEqual(['No route. Trying again.', 'The fleet answers again.']);
});

test('a watch ends if it never worked, or if what it watches is removed', async () => {
  await expect(told(new Error('No rights.'), 'ok')).rejects.toThrow('No rights.');
  await expect(told('ok', new OperatorError(404, 'No such pool.'), 'ok')).rejects.toThrow('No such pool.');
});
