// The node's client certificate on disk: the one that the configuration names, and the one that the agent renewed.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { NODE_USER_PREFIX } from '../../lib/kube/certificates.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import { Turns } from '../../lib/runtime/turns.ts';
import { type AgentConfig, readPem } from './config.ts';

/** The certificate and its key share a file, so that a power cut cannot part them. */
const RENEWED_FILE = 'node-client.pem';

export function renewedCertificatePath({ stateDir }: AgentConfig): string {
  return join(stateDir, RENEWED_FILE);
}

export interface NodeCertificate {
  readonly cert: string;
  readonly key: string;
  /** Who it says the holder is. */
  readonly user: string;
  readonly fingerprint: string;
  readonly notBefore: number;
  readonly notAfter: number;
}

/** Throws if either is unreadable, or if they do not belong together. */
export function readCertificate(cert: string, key: string): NodeCertificate {
  const parsed = new X509Certificate(cert);
  if (!parsed.checkPrivateKey(createPrivateKey(key))) throw new Error("the key is not the certificate's");
  const user = /^CN=(.*)$/m.exec(parsed.subject)?.[1] ?? '';
  const [notBefore, notAfter] = [Date.parse(parsed.validFrom), Date.parse(parsed.validTo)];
  return { cert, key, user, fingerprint: parsed.fingerprint256, notBefore, notAfter };
}

async function readConfigured({ node, apiServer }: AgentConfig): Promise<NodeCertificate> {
  const cert = await readPem(apiServer.certFile ?? '', 'apiServer.certFile');
  const key = await readPem(apiServer.keyFile ?? '', 'apiServer.keyFile');
  let certificate: NodeCertificate;
  try {
    certificate = readCertificate(cert, key);
  } catch (error) {
    throw new InputError(
      `Cannot use apiServer.certFile with apiServer.keyFile: ${messageOf(error)}. ` +
        "Name the node's client certificate and its unencrypted key.",
    );
  }
  const { user } = certificate;
  if (!user.startsWith(NODE_USER_PREFIX) || user === NODE_USER_PREFIX + node) return certificate;
  throw new InputError(`apiServer.certFile is for ${user}, but the configuration says "${node}". Correct one of them.`);
}

async function readRenewed(config: AgentConfig): Promise<NodeCertificate | undefined> {
  const pem = (await readIfPresent(renewedCertificatePath(config)))?.toString();
  const certificate = pem === undefined ? undefined : readCertificate(pem, pem);
  return certificate?.user === NODE_USER_PREFIX + config.node ? certificate : undefined;
}

async function readNewest(config: AgentConfig, log: Logger): Promise<NodeCertificate> {
  const renewed = await readRenewed(config).catch(
    (error: unknown) => void log.warn({ reason: messageOf(error) }, `ignoring ${RENEWED_FILE}, which is damaged`),
  );
  // Once there is a renewed certificate, nothing depends on the configured one being kept.
  const configured = await readConfigured(config).catch((error: unknown) => renewed ?? Promise.reject(error));
  return renewed && renewed.notBefore >= configured.notBefore ? renewed : configured;
}

export class CertificateFiles {
  /** When another certificate has become the current one. */
  readonly changed = new Notifier();
  /** Reads take turns, so that a slow one cannot bring back what a later one replaced. */
  readonly #reads = new Turns();

  private constructor(
    private readonly config: AgentConfig,
    private readonly log: Logger,
    private inUse: NodeCertificate,
  ) {}

  static async load(config: AgentConfig, log: Logger): Promise<CertificateFiles> {
    return new CertificateFiles(config, log, await readNewest(config, log));
  }

  /** Reads the files again. While someone is halfway through replacing them, the last sound pair stays in use. */
  async current(): Promise<NodeCertificate> {
    await this.#reads.take(() => this.#reread());
    return this.inUse;
  }

  async store({ cert, key }: NodeCertificate): Promise<void> {
    await writeAtomically(renewedCertificatePath(this.config), `${cert.trim()}\n${key}`);
    await this.current();
  }

  async #reread(): Promise<void> {
    try {
      const newest = await readNewest(this.config, this.log);
      if (newest.fingerprint === this.inUse.fingerprint) return;
      this.inUse = newest;
      this.log.info({ expires: new Date(newest.notAfter).toISOString() }, 'using a new node certificate');
      this.changed.notify();
    } catch (error) {
      this.log.warn({ reason: messageOf(error) }, "could not read the node's certificate again");
    }
  }
}
