// Keeps the updater enrolled and its link running, with whatever settings and token the cluster holds now.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import {
  UPDATER_IDENTITY_NAME,
  UPDATER_IDENTITY_PATH,
  UPDATER_NAME,
  UPDATER_TOKEN_PATH,
} from '../../../lib/addons/updater-objects.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import { enrolClusterAgent } from '../../../lib/link/enrol.ts';
import { type Dial, dialDirectly, dialThrough } from '../../../lib/net/dial.ts';
import { createSigningRequest, generateKey } from '../../../lib/pki/certificates.ts';
import { clusterEnrolmentSchema } from '../../../lib/protocol/enrolment.ts';
import { parseJson } from '../../../lib/protocol/envelope.ts';
import { InputError, messageOf } from '../../../lib/runtime/errors.ts';
import { refuseNewer } from '../../../lib/runtime/file-format.ts';
import type { Logger } from '../../../lib/runtime/log.ts';
import { Backoff, monotonicNow, Scope, sleep } from '../../../lib/runtime/tasks.ts';
import { readSecret, readSettings } from '../settings.ts';
import type { CloudLink } from './link.ts';

export const identitySchema = z.object({
  format: z.literal(1),
  /** `token` is the digest of the one that it enrolled with. */
  current: z.object({ key: z.string(), token: z.string(), enrolment: clusterEnrolmentSchema }).optional(),
  /** It is stored before it is used, so that an enrolment whose answer is lost can be repeated. */
  nextKey: z.string().optional(),
});
type Identity = z.infer<typeof identitySchema>;

interface Papers {
  readonly cloud: { readonly url: string; readonly ca?: string };
  readonly token?: string;
  readonly proxy?: string;
  readonly identity: Identity;
}

export interface EnrolmentOptions {
  readonly client: KubeClient;
  readonly link: CloudLink;
  readonly log: Logger;
  /** Between looks at the settings and the token, while the link is down. @default 5 s */
  readonly lookMs?: number;
}

const LOOKS_SKIPPED_WHILE_CONNECTED = 6;

const fingerprint = (token: string): string => createHash('sha256').update(token).digest('hex');

function dialFor(proxy: string | undefined): Dial {
  if (!proxy) return dialDirectly;
  if (URL.canParse(proxy) && new URL(proxy).protocol === 'http:') return dialThrough(new URL(proxy));
  throw new InputError(`"proxy" in the Secret ${UPDATER_NAME} must be a URL such as http://proxy.example:3128`);
}

/** A missing or damaged one is begun again. A newer one is not, as that would overwrite the cluster's only key. */
export function identityIn(text = ''): Identity {
  refuseNewer(`The Secret ${UPDATER_IDENTITY_NAME}`, text);
  try {
    return parseJson(Buffer.from(text), identitySchema);
  } catch {
    return { format: 1 };
  }
}

export class Enrolment {
  #session: { readonly papers: string; readonly scope: Scope; readonly ended: Promise<void> } | undefined;
  #retry: { readonly token: string; readonly backoff: Backoff; at: number } | undefined;

  constructor(private readonly options: EnrolmentOptions) {}

  async run(signal: AbortSignal): Promise<void> {
    const { link, log, lookMs = 5000 } = this.options;
    let lastReason: string | undefined;
    while (!signal.aborted) {
      await this.#look(signal).catch((error: unknown) => {
        const reason = messageOf(error);
        if (reason !== lastReason && !signal.aborted) log.warn({ reason }, 'cannot enrol or connect');
        lastReason = reason;
      });
      await sleep(lookMs * (link.connected ? LOOKS_SKIPPED_WHILE_CONNECTED : 1) * (1 - Math.random() / 5), signal);
    }
    await this.#session?.ended;
  }

  async #look(signal: AbortSignal): Promise<void> {
    const papers = await this.#read(signal);
    const { token, identity } = papers;
    // A new token alone changes nothing: the identity gets its chance to connect first.
    const isShutOut = this.#session !== undefined && !this.options.link.connected;
    await this.#connect(papers, signal);
    if (!identity.current && !token) throw new InputError(`the Secret ${UPDATER_NAME} has no token to enrol with`);
    if (!token || (identity.current && !(isShutOut && identity.current.token !== fingerprint(token)))) return;

    if (this.#retry?.token !== token) this.#retry = { token, backoff: new Backoff(1000, 5 * 60_000), at: 0 };
    if (monotonicNow() < this.#retry.at) return;
    this.#retry.at = monotonicNow() + this.#retry.backoff.next();
    await this.#connect({ ...papers, identity: await this.#enrol(papers, token, signal) }, signal);
  }

  async #read(signal: AbortSignal): Promise<Papers> {
    const { client } = this.options;
    const [{ cloud }, { token, proxy }, stored] = await Promise.all([
      readSettings(client, signal),
      readSecret(client, UPDATER_TOKEN_PATH, signal),
      readSecret(client, UPDATER_IDENTITY_PATH, signal),
    ]);
    return { cloud, token: token?.trim(), proxy: proxy?.trim(), identity: identityIn(stored['identity.json']) };
  }

  async #enrol({ cloud, proxy, identity }: Papers, token: string, signal: AbortSignal): Promise<Identity> {
    const key = identity.nextKey ?? generateKey();
    if (!identity.nextKey) await this.#store({ ...identity, nextKey: key }, signal);
    const request = { token, signingRequest: await createSigningRequest(key, 'rockpool') };
    const route = { dial: dialFor(proxy), tls: { ca: cloud.ca } };
    const enrolment = await enrolClusterAgent(new URL(cloud.url), request, route, signal);
    const enrolled: Identity = { format: 1, current: { key, token: fingerprint(token), enrolment } };
    await this.#store(enrolled, signal);
    this.options.log.info({ cluster: enrolment.cluster, device: enrolment.device }, 'enrolled');
    return enrolled;
  }

  async #store(identity: Identity, signal: AbortSignal): Promise<void> {
    const members = { 'identity.json': JSON.stringify(identity), device: identity.current?.enrolment.device };
    const encoded = Object.entries(members).map(([name, text]) => [name, text && Buffer.from(text).toString('base64')]);
    const metadata = { name: UPDATER_IDENTITY_NAME };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata, data: Object.fromEntries(encoded) };
    const query = { fieldManager: UPDATER_NAME, force: true };
    await this.options.client.patch(UPDATER_IDENTITY_PATH, 'apply', secret, { query, signal });
  }

  /** Starts the session again if anything that it depends on has changed. */
  async #connect({ cloud: { ca }, proxy, identity: { current } }: Papers, signal: AbortSignal): Promise<void> {
    const papers = JSON.stringify([ca, proxy, current?.enrolment.certificate]);
    if (!current || papers === this.#session?.papers) return;
    const dial = dialFor(proxy);
    this.#session?.scope.abort();
    await this.#session?.ended;
    const scope = new Scope(signal);
    this.#session = { papers, scope, ended: this.options.link.connect({ ...current, ca, dial }, scope.signal) };
  }
}
