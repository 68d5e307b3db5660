// Who this device is: its key, which never leaves it, and what enrolment gave it.
import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Enrolment, enrolmentSchema } from '../../lib/protocol/enrolment.ts';
import { importPublicKey } from '../../lib/protocol/signatures.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { refuseNewer, stampedText } from '../../lib/runtime/file-format.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import type { AgentConfig } from './config.ts';

const KEY_FILE = 'device.key';
/** There from the start of a rotation until its end. The certificate tells which of the two keys is in use. */
const NEXT_KEY_FILE = 'device-next.key';
const ENROLMENT_FILE = 'enrolment.json';

/** A key is always stored before it is shown to the cloud, so that a request whose answer is lost can be repeated. */
export class DeviceFiles {
  constructor(private readonly stateDir: string) {}

  /** The key, and the next one if a rotation is under way. */
  async keys(): Promise<string[]> {
    return (await Promise.all([this.#read(KEY_FILE), this.nextKey()])).filter((key) => key !== undefined);
  }

  nextKey(): Promise<string | undefined> {
    return this.#read(NEXT_KEY_FILE);
  }

  ensureKey(): Promise<string> {
    return this.#ensure(KEY_FILE);
  }

  ensureNextKey(): Promise<string> {
    return this.#ensure(NEXT_KEY_FILE);
  }

  async promote(nextKey: string): Promise<void> {
    await writeAtomically(join(this.stateDir, KEY_FILE), nextKey);
    await rm(join(this.stateDir, NEXT_KEY_FILE), { force: true });
  }

  enrolment(): Promise<string | undefined> {
    return this.#read(ENROLMENT_FILE);
  }

  /** Parsing drops whatever else the answer held, such as a bootstrap token. */
  store(enrolment: Enrolment): Promise<void> {
    return writeAtomically(join(this.stateDir, ENROLMENT_FILE), stampedText(enrolmentSchema.parse(enrolment)));
  }

  async erase(): Promise<void> {
    for (const file of [ENROLMENT_FILE, NEXT_KEY_FILE, KEY_FILE]) await rm(join(this.stateDir, file), { force: true });
  }

  async #read(file: string): Promise<string | undefined> {
    return (await readIfPresent(join(this.stateDir, file)))?.toString();
  }

  async #ensure(file: string): Promise<string> {
    const stored = await this.#read(file);
    if (stored) return stored;
    // Loaded late, because it would slow every start of the agent.
    const key = (await import('../../lib/pki/certificates.ts')).generateKey();
    await writeAtomically(join(this.stateDir, file), key);
    return key;
  }
}

/** Its key and certificate change when they are rotated, so read them at each use. */
export class Identity {
  readonly changed = new Notifier();
  readonly clusterKey: KeyObject;
  #held: { readonly enrolment: Enrolment; readonly key: string; readonly signingKey: KeyObject };

  constructor(
    readonly files: DeviceFiles,
    enrolment: Enrolment,
    key: string,
  ) {
    this.#held = { enrolment, key, signingKey: createPrivateKey(key) };
    this.clusterKey = importPublicKey(enrolment.clusterKey);
  }

  get enrolment(): Enrolment {
    return this.#held.enrolment;
  }

  /** PEM, for TLS. */
  get key(): string {
    return this.#held.key;
  }

  get signingKey(): KeyObject {
    return this.#held.signingKey;
  }

  async adopt(enrolment: Enrolment, key: string): Promise<void> {
    await this.files.store(enrolment);
    this.#held = { enrolment, key, signingKey: createPrivateKey(key) };
    this.changed.notify();
  }
}

function isKeyOf(certificate: X509Certificate, key: string): boolean {
  try {
    return certificate.checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

/** Undefined until the node has enrolled. */
export async function findIdentity(stateDir: string): Promise<Identity | undefined> {
  const files = new DeviceFiles(stateDir);
  const stored = await files.enrolment();
  if (stored === undefined) return undefined;
  refuseNewer(join(stateDir, ENROLMENT_FILE), stored);
  try {
    const enrolment = enrolmentSchema.parse(JSON.parse(stored));
    const certificate = new X509Certificate(enrolment.certificate);
    return new Identity(files, enrolment, (await files.keys()).find((key) => isKeyOf(certificate, key)) ?? '');
  } catch {
    throw new InputError(
      `${ENROLMENT_FILE} or ${KEY_FILE} in ${stateDir} is damaged. If the key is sound, delete ${ENROLMENT_FILE} ` +
        'and set cloud.joinToken, and the node will enrol again.',
    );
  }
}

/** Undefined until the node has enrolled, which it then must be able to do. */
export async function readIdentity({ stateDir, node, cloud }: AgentConfig): Promise<Identity | undefined> {
  const identity = await findIdentity(stateDir);
  if (!identity && !cloud.joinToken) {
    throw new InputError(`${node} has not enrolled yet. Set cloud.joinToken to a token from "rockpool token create".`);
  }
  if (!identity || identity.enrolment.node === node) return identity;
  throw new InputError(
    `${stateDir} belongs to node "${identity.enrolment.node}", but the configuration says "${node}". ` +
      'Correct the name, or give this node a stateDir of its own.',
  );
}
