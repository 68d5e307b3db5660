// Where a cluster's updater and manager keep their state, the cloud its clusters' credentials, and the operator a key.
import { join } from 'node:path';
import { Readable } from 'node:stream';
import type { z } from 'zod';
import { entrySchema, Inventory } from '../../../cluster-agent/manager/objects/inventory.ts';
import { BlobStore } from '../../../cluster-agent/state/blobs.ts';
import { decodeDocument, encodeDocument, SECRETS_PATH, writeBytes } from '../../../cluster-agent/state/secrets.ts';
import { STATUS, statusSchema } from '../../../cluster-agent/state/status.ts';
import { TARGET, targetSchema } from '../../../cluster-agent/state/target.ts';
import { identityIn, identitySchema } from '../../../cluster-agent/updater/cloud/enrolment.ts';
import { trustSchema } from '../../../cluster-agent/updater/cloud/trust.ts';
import { MEMORY, TRUST } from '../../../cluster-agent/updater/kube-cluster.ts';
import { memorySchema } from '../../../cluster-agent/updater/machine/memory.ts';
import { credentialsIn, credentialsText } from '../../../functions/registry/cluster-access.ts';
import { createKeyFile, publicPathOf, readPublicKeys, readSigningKey } from '../../../lib/addons/key-file.ts';
import { updaterSettingsSchema } from '../../../lib/addons/updater-objects.ts';
import { KubeClient, kubeConnectionSchema } from '../../../lib/kube/client.ts';
import { keysOf, rotateKey } from '../../../lib/protocol/releases/keys.ts';
import { examplesOf } from '../examples.ts';
import { type Format, format, NEWER, packFolder, restamped, restampedIn, unpackFolder } from '../format.ts';
import { RELEASE_KEY } from '../keys.ts';
import { json } from './messages.ts';

function document<T extends object>({ name }: { name: string }, schema: z.ZodType<T>): Format {
  const read = (bytes: Buffer): T => decodeDocument(name, bytes, schema);
  return format({
    name: `Secret ${name}`,
    examples: examplesOf(schema),
    write: encodeDocument,
    read,
    next: { from: (bytes) => encodeDocument({ ...read(bytes), format: 99 }), refusal: /cannot be read: format/ },
  });
}

const never = new AbortController().signal;
const ROTATED_KEY = rotateKey(RELEASE_KEY);

/** An API server that has only Secrets, by path, and lists them all. */
function clientOver(held: Record<string, unknown>): KubeClient {
  return new KubeClient(async ({ method, path, body }) => {
    const [place = ''] = path.split('?');
    if (method === 'PATCH') held[place] = JSON.parse(`${body}`);
    const answer = place === SECRETS_PATH ? { metadata: {}, items: Object.values(held) } : held[place];
    return {
      status: answer ? 200 : 404,
      headers: {},
      body: Readable.from([Buffer.from(JSON.stringify(answer ?? {}))]),
    };
  });
}

async function secretsLeftBy(write: (client: KubeClient) => Promise<unknown>): Promise<Buffer> {
  const held = {};
  await write(clientOver(held));
  return Buffer.from(JSON.stringify(held));
}

export const secrets: Format[] = [
  document(MEMORY, memorySchema),
  document(TRUST, trustSchema),
  document(TARGET, targetSchema),
  document(STATUS, statusSchema),
  json("updater's settings", updaterSettingsSchema),
  format({
    name: "cluster's credentials",
    examples: examplesOf(kubeConnectionSchema),
    write: (connection) => Buffer.from(credentialsText(connection)),
    read: (bytes) => credentialsIn(`${bytes}`),
    next: { from: restamped, refusal: NEWER },
  }),
  format({
    name: "updater's identity",
    examples: examplesOf(identitySchema),
    write: (identity) => Buffer.from(JSON.stringify(identity)),
    read: (bytes) => identityIn(`${bytes}`),
    next: { from: restamped, refusal: NEWER },
  }),
  format({
    name: "manager's inventory",
    examples: examplesOf(entrySchema),
    write: (entry) =>
      secretsLeftBy(async (client) => {
        const inventory = await Inventory.load(client, 'addons', never);
        inventory.set(entry);
        await inventory.save(never);
      }),
    read: async (bytes) => (await Inventory.load(clientOver(JSON.parse(`${bytes}`)), 'addons', never)).entries[0],
    next: {
      from: () =>
        secretsLeftBy((client) =>
          writeBytes(client, { name: 'inventory-addons-0', bytes: encodeDocument({ format: 99 }) }),
        ),
      refusal: /has format 99, which needs a newer manager/,
    },
    closed: 'its writer drops the fields that it does not know',
  }),
  format({
    name: 'stored file',
    examples: [Buffer.from('a bundle')],
    write: (file) => secretsLeftBy((client) => new BlobStore(client).put(file)),
    async read(bytes) {
      const store = new BlobStore(clientOver(JSON.parse(`${bytes}`)));
      return store.get((await store.list())[0] ?? '');
    },
    closed: 'it is bytes, named by their digest',
  }),
  format({
    name: 'signing key file',
    examples: [{ chain: keysOf(ROTATED_KEY), published: [ROTATED_KEY.publicKey] }],
    write: () => packFolder((dir) => createKeyFile(join(dir, 'key'), ROTATED_KEY)),
    async read(bytes) {
      const path = join(await unpackFolder(bytes), 'key');
      return { chain: keysOf(await readSigningKey(path)), published: await readPublicKeys(publicPathOf(path)) };
    },
    next: { from: restampedIn('key'), refusal: NEWER },
    closed: 'its writer drops the fields that it does not know',
  }),
];
