// The dashboard's way to the operator API, over a run that may outlast a set of credentials or a dev fleet.
import { type OperatorClient, OperatorError } from '../../lib/operator/client.ts';

export type Connect = () => Promise<OperatorClient>;

/** Only a refusal of the credentials, or no answer at all, can be cured by connecting again. */
function isCurable(error: unknown): boolean {
  return !(error instanceof OperatorError) || [undefined, 401, 403].includes(error.status);
}

export class Connection implements AsyncDisposable {
  #client?: Promise<OperatorClient>;
  #isClosed = false;

  private constructor(private readonly connect: Connect) {}

  /** Fails as any command would if there is no such fleet. */
  static async open(connect: Connect): Promise<Connection> {
    const connection = new Connection(connect);
    await connection.use(async () => {});
    return connection;
  }

  async use<T>(read: (operator: OperatorClient) => Promise<T>): Promise<T> {
    if (this.#isClosed) throw new Error('The dashboard is stopping.');
    this.#client ??= this.connect();
    const client = this.#client;
    try {
      return await read(await client);
    } catch (error) {
      if (isCurable(error) && this.#client === client) await this.#drop();
      throw error;
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    return this.#drop();
  }

  async #drop(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    (await client?.catch(() => undefined))?.[Symbol.dispose]();
  }
}
