// The dashboard's server. The operator's credentials stay in this process, and the page can ask only for its views.
import { randomBytes } from 'node:crypto';
import { createServer, type IncomingMessage } from 'node:http';
import { listen } from '../../lib/net/listen.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { type Asset, loadAssets } from './assets.ts';
import { type Connect, Connection } from './connection.ts';
import { PROTECTIVE_HEADERS, type Refusal, refuseStranger, refuseWithout } from './guard.ts';
import { viewsOf } from './views.ts';

const HOST = '127.0.0.1';

export interface DashboardOptions {
  /** What the page calls the fleet. */
  readonly name: string;
  /** Called again after a failure that new credentials or a new address might cure. */
  readonly connect: Connect;
  /** @default any that is free */
  readonly port?: number;
  /** The least time between two reads of the fleet's status. @default 3000 */
  readonly intervalMs?: number;
}

export interface Dashboard extends AsyncDisposable {
  /** The secret is in its fragment, which a browser never sends. */
  readonly link: string;
}

type Answer = Asset & { readonly status?: number };

const json = (value: unknown): Answer => ({ type: 'application/json', body: JSON.stringify(value) });
const refused = ({ status, message }: Refusal): Answer => ({ status, ...json({ message }) });

export async function startDashboard(options: DashboardOptions): Promise<Dashboard> {
  const { name, connect, port = 0, intervalMs = 3000 } = options;
  const secret = randomBytes(24).toString('base64url');
  const assets = await loadAssets();
  const connection = await Connection.open(connect);
  const views = new Map(Object.entries(viewsOf(connection, name, intervalMs)));

  async function answer({ method, headers, url = '' }: IncomingMessage): Promise<Answer> {
    const stranger = refuseStranger(method, headers);
    if (stranger) return refused(stranger);
    const [path = '', query] = url.split('?', 2);
    const asset = assets.get(path);
    if (asset) return asset;
    const view = path.startsWith('/api/') && views.get(path.slice('/api/'.length));
    if (!view) return refused({ status: 404, message: 'The dashboard has no such page.' });
    const outsider = refuseWithout(secret, headers);
    return outsider ? refused(outsider) : json(await view(Object.fromEntries(new URLSearchParams(query))));
  }

  const server = createServer(async (request, response) => {
    const fault = (error: unknown): Answer => refused({ status: 500, message: messageOf(error) });
    const { status = 200, type, body } = await answer(request).catch(fault);
    response.writeHead(status, { ...PROTECTIVE_HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  const close = (): Promise<void> => {
    server.close().closeAllConnections();
    return connection[Symbol.asyncDispose]();
  };
  try {
    const bound = await listen(server, { host: HOST, port }, 'the dashboard');
    return { link: `http://${HOST}:${bound}/#/?key=${secret}`, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    throw error;
  }
}
