// The real table adapter on dynalite's own checks and actions, called in this process. Signing each request and
// sending it over HTTP would take most of a handler test's time. The adapter's contract suite goes the whole way.
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { ConditionalCheckFailedException, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { z } from 'zod';
import { DynamoTable } from '../../functions/platform/dynamo-table.ts';
import type { Table } from '../../functions/platform/table.ts';
import { ensureTable, standInSettings } from '../../local/cloud/table.ts';

const require = createRequire(import.meta.url);
const { create } = require('dynalite/db');
const { checkTypes, checkValidations, toLowerFirst } = require('dynalite/validations');

const refusalSchema = z.object({ body: z.object({ __type: z.string(), message: z.string().optional() }) });

/** A copy in which each attribute of bytes has been through `convert`. On the wire they are base64. */
function withBytes<T>(value: unknown, convert: (bytes: T) => unknown, isBytes: (b: unknown) => b is T): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((member) => withBytes(member, convert, isBytes));
  const copy: Record<string, unknown> = {};
  for (const [name, member] of Object.entries(value)) {
    if (member === undefined) continue;
    copy[name] = name === 'B' && isBytes(member) ? convert(member) : withBytes(member, convert, isBytes);
  }
  return copy;
}

const toWire = (input: unknown): unknown =>
  withBytes(
    input,
    (bytes: Uint8Array) => Buffer.from(bytes).toString('base64'),
    (member) => member instanceof Uint8Array,
  );

const fromWire = (output: unknown): unknown =>
  withBytes(
    output,
    (text: string) => new Uint8Array(Buffer.from(text, 'base64')),
    (member) => typeof member === 'string',
  );

/** As the SDK would throw it. */
function errorFor(thrown: unknown): unknown {
  const { data } = refusalSchema.safeParse(thrown);
  if (!data) return thrown;
  const { __type: type, message = type } = data.body;
  const name = type.slice(type.indexOf('#') + 1);
  if (name === 'ConditionalCheckFailedException')
    return new ConditionalCheckFailedException({ message, $metadata: {} });
  return Object.assign(new Error(message), { name });
}

export async function openTestTable(): Promise<Table> {
  const store = create({ createTableMs: 0 });
  const call = async (command: string, input: unknown): Promise<unknown> => {
    const action = toLowerFirst(command.replace(/Command$/, ''));
    const { types, custom } = require(`dynalite/validations/${action}`);
    try {
      const request = checkTypes(toWire(input), types);
      checkValidations(request, types, custom, store);
      return fromWire(await promisify(require(`dynalite/actions/${action}`))(store, request));
    } catch (error) {
      throw errorFor(error);
    }
  };
  const client = new DynamoDBClient({ ...standInSettings('http://table.invalid'), cacheMiddleware: true });
  client.middlewareStack.add(
    (_next, { commandName = '' }) =>
      async ({ input }) => ({
        response: undefined,
        output: Object.assign({ $metadata: {} }, await call(commandName, input)),
      }),
    { step: 'initialize', priority: 'high' },
  );
  await ensureTable(client, 'rockpool');
  return new DynamoTable(client, 'rockpool');
}
