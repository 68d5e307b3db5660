// Carries out `rockpool dev` commands on a fleet that runs in this process.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { readBody } from '../../lib/net/http.ts';
import { listen } from '../../lib/net/listen.ts';
import { isSameToken } from '../../lib/net/tokens.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { forEachLimited, Scope, sleep } from '../../lib/runtime/tasks.ts';
import { LOOPBACK } from '../cluster/ports.ts';
import { CLOUD, type ControlAddress, commandSchema, MAX_MESSAGE_BYTES, type NodeVerb } from './control-protocol.ts';
import type { DevFleet } from './dev-fleet.ts';
import { layoutOf } from './layout.ts';

const FOLDER_CHECK_MS = 1000;

function actionOn(fleet: DevFleet, verb: NodeVerb, name: string): () => unknown {
  if (name === CLOUD && verb === 'kill') return () => fleet.stopCloud();
  if (name === CLOUD && verb === 'start') return () => fleet.startCloud();
  const node = fleet.node(name);
  return verb === 'cut' || verb === 'restore' ? () => node.uplink[verb]() : () => node[verb]();
}

export class ControlServer {
  /** Until this is set, only `down` is accepted. */
  fleet: DevFleet | undefined;
  readonly #token = randomBytes(32).toString('hex');
  readonly #server = createServer((request, response) => void this.#serve(request, response));
  readonly #lifetime = new Scope();
  readonly #answers = new Set<Promise<unknown>>();

  private constructor(
    private readonly file: string,
    private readonly down: () => Promise<void>,
  ) {}

  /** `down` stops the fleet, and resolves when nothing of it is left. */
  static async open(dir: string, down: () => Promise<void>): Promise<ControlServer> {
    const control = new ControlServer(layoutOf(dir).control, down);
    const port = await listen(control.#server, { host: LOOPBACK, port: 0 }, 'the control channel');
    const address: ControlAddress = { port, token: control.#token, pid: process.pid };
    await writeAtomically(control.file, JSON.stringify(address)).catch((error: unknown) => {
      control.#server.close();
      throw error;
    });
    void control.#stopIfUnreachable();
    return control;
  }

  /** Lets the commands in progress send their answers first. */
  async close(): Promise<void> {
    this.#lifetime.abort();
    // The fleet's next run may have written its own address already.
    if ((await readIfPresent(this.file))?.includes(this.#token)) await rm(this.file, { force: true });
    this.#server.close();
    await Promise.allSettled(this.#answers);
    this.#server.closeAllConnections();
  }

  /** Once someone has removed the folder, no command could ever stop the fleet. */
  async #stopIfUnreachable(): Promise<void> {
    const { signal } = this.#lifetime;
    while (!signal.aborted && existsSync(this.file)) await sleep(FOLDER_CHECK_MS, signal);
    // The fleet's owner learns of a failure when it disposes of the fleet.
    if (!signal.aborted) await this.down().catch(() => {});
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!isSameToken(request.headers.authorization ?? '', `Bearer ${this.#token}`)) {
      response.writeHead(401, { connection: 'close' }).end();
      return;
    }
    const answered = once(response, 'close').catch(() => {});
    this.#answers.add(answered);
    const error = await this.#carryOut(request).then(() => null, messageOf);
    response.writeHead(200, { connection: 'close' }).end(JSON.stringify({ error }));
    await answered;
    this.#answers.delete(answered);
  }

  async #carryOut(request: IncomingMessage): Promise<void> {
    const command = commandSchema.parse(JSON.parse((await readBody(request, MAX_MESSAGE_BYTES)).toString()));
    if (command.verb === 'down') return this.down();
    const { fleet } = this;
    if (!fleet) throw new InputError('The fleet is still starting. Try again when "rockpool dev up" says it is ready.');
    // Every name is looked up first, so that a command with a wrong one does nothing.
    const actions = command.names.map((name) => actionOn(fleet, command.verb, name));
    await forEachLimited(actions, actions.length, async (action) => action());
  }
}
