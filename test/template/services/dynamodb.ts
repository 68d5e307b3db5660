// DynamoDB: dynalite, with the template's table.
import { text } from 'node:stream/consumers';
import dynalite from 'dynalite';
import { HttpOrigin } from '../../../lib/net/http.ts';
import { listen } from '../../../lib/net/listen.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import type { Deployment, Json } from '../deployment.ts';
import { type AwsRequest, jsonError, type Operation, type Reply, readTarget, type Service, viaKey } from './service.ts';

export class DynamoDb implements Service, AsyncDisposable {
  readonly refuse = jsonError;
  readonly #server = dynalite({ createTableMs: 0 });
  readonly #pending = new Set<Promise<Reply>>();
  readonly #lifetime = new Scope();
  #origin!: HttpOrigin;

  constructor(private readonly stack: Deployment) {}

  async start(): Promise<void> {
    this.#server.keepAliveTimeout = 0;
    const port = await listen(this.#server, { host: '127.0.0.1', port: 0 }, 'the table');
    this.#origin = new HttpOrigin(new URL(`http://127.0.0.1:${port}`), {});
    const { name: TableName, properties } = this.stack.only('AWS::DynamoDB::Table');
    const { AttributeDefinitions, KeySchema, BillingMode } = properties;
    await this.#send('CreateTable', { TableName, AttributeDefinitions, KeySchema, BillingMode });
    while (!(await this.#send('DescribeTable', { TableName })).body.includes('"ACTIVE"'));
  }

  /** Every item, as text. */
  async contents(): Promise<string[]> {
    return (await this.#scan()).map((item) => JSON.stringify(item));
  }

  /** Dates back each item that says when it was written, or when it happened. */
  async age(ms: number, field: 'writtenAt' | 'time' = 'writtenAt'): Promise<void> {
    for (const Item of await this.#scan()) {
      const when = Item.value?.M?.[field];
      if (!when) continue;
      if (when.N) when.N = String(Number(when.N) - ms);
      else when.S = new Date(Date.parse(when.S) - ms).toISOString();
      await this.#send('PutItem', { TableName: this.stack.only('AWS::DynamoDB::Table').name, Item });
    }
  }

  read(request: AwsRequest): Operation {
    const { operation, input } = readTarget(request);
    const key = this.stack.only('AWS::DynamoDB::Table').properties.SSESpecification?.KMSMasterKeyId;
    const paging = operation === 'Query' && { Limit: Math.min(input.Limit ?? request.pageSize, request.pageSize) };
    return {
      needs: [
        { action: `dynamodb:${operation}`, resource: this.stack.arn('dynamodb', `table/${input.TableName}`) },
        ...viaKey(this.stack, 'dynamodb', key, ['Decrypt']),
      ],
      run: () => this.#send(operation, { ...input, ...paging }),
    };
  }

  /** dynalite throws if it is closed in mid-request. */
  async [Symbol.asyncDispose](): Promise<void> {
    while (this.#pending.size > 0) await Promise.allSettled(this.#pending);
    this.#origin[Symbol.dispose]();
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #scan(): Promise<Json[]> {
    const { body } = await this.#send('Scan', { TableName: this.stack.only('AWS::DynamoDB::Table').name });
    return JSON.parse(String(body)).Items;
  }

  #send(operation: string, input: object): Promise<Reply> {
    const reply = this.#fetch(operation, input).finally(() => this.#pending.delete(reply));
    this.#pending.add(reply);
    return reply;
  }

  async #fetch(operation: string, input: object): Promise<Reply> {
    const headers = {
      'content-type': 'application/x-amz-json-1.0',
      'x-amz-target': `DynamoDB_20120810.${operation}`,
      'x-amz-date': '20260101T000000Z',
      authorization: 'AWS4-HMAC-SHA256 Credential=test, SignedHeaders=host, Signature=test',
    };
    const body = Buffer.from(JSON.stringify(input));
    const response = await this.#origin.send({
      method: 'POST',
      path: '/',
      headers,
      body,
      signal: this.#lifetime.signal,
    });
    return { status: response.status, body: await text(response.body) };
  }
}
