// Finds a context's cluster and user in a kubeconfig. As with kubectl, other contexts may be unfinished.
import { dirname, resolve } from 'node:path';
import type { Cluster, User } from '@kubernetes/client-node';
import { z } from 'zod';
import { kubeConnectionSchema } from '../kube/client.ts';
import { InputError } from '../runtime/errors.ts';
import { nearestName } from '../runtime/spelling.ts';
import { readLocatedFile } from '../runtime/user-file.ts';
import { readUserText } from '../runtime/user-text.ts';

/** kubectl writes what is unset as `null` or as `""`. */
const text = z
  .string()
  .nullish()
  .transform((given) => given || undefined);

const clusterSchema = z.looseObject({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'tls-server-name': text,
  'proxy-url': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
});

const pluginSchema = z.looseObject({
  command: z.string(),
  args: z.array(z.string()).default([]),
  env: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
});

const userSchema = z.looseObject({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  exec: pluginSchema.optional(),
  'auth-provider': z.unknown().optional(),
});

const name = z.string();
const fileSchema = z.object({
  'current-context': text,
  contexts: z.array(z.object({ name, context: z.object({ cluster: text, user: text }).optional() })).default([]),
  clusters: z.array(z.object({ name, cluster: clusterSchema.prefault({}) })).default([]),
  users: z.array(z.object({ name, user: userSchema.prefault({}) })).default([]),
});

type Path = readonly PropertyKey[];
type Refuse = (keys: Path, cause: string) => InputError;

export interface ChosenContext {
  readonly cluster: Cluster;
  readonly user: User;
  readonly plugin: z.infer<typeof pluginSchema> | undefined;
  /** The user's file and line. */
  readonly place: string;
}

/** Kubernetes adds keys, so an unknown one is a fault only if it looks like a slip. */
function checkSpelling(entry: object, { shape }: z.ZodObject, refuse: Refuse): void {
  for (const key of Object.keys(entry).filter((given) => !Object.hasOwn(shape, given))) {
    const nearest = nearestName(key, Object.keys(shape));
    if (nearest) throw refuse([key], `${key}: unknown key. Did you mean "${nearest}"?`);
  }
}

function clusterOf(given: z.infer<typeof clusterSchema>, folder: string, refuse: Refuse): Omit<Cluster, 'name'> {
  checkSpelling(given, clusterSchema, refuse);
  const { server = '', 'certificate-authority': caFile } = given;
  if (!kubeConnectionSchema.safeParse({ server }).success) throw refuse(['server'], 'server must be an https:// URL');
  if (given['insecure-skip-tls-verify']) {
    throw refuse(['insecure-skip-tls-verify'], "insecure-skip-tls-verify is set. Give the cluster's CA instead");
  }
  if (given['proxy-url'])
    throw refuse(['proxy-url'], 'proxy-url is set, and Rockpool must reach the API server directly');
  return {
    server: server.replace(/\/$/, ''),
    skipTLSVerify: false,
    caFile: caFile && resolve(folder, caFile),
    caData: given['certificate-authority-data'],
    tlsServerName: given['tls-server-name'],
  };
}

async function userOf(given: z.infer<typeof userSchema>, folder: string, refuse: Refuse): Promise<Omit<User, 'name'>> {
  checkSpelling(given, userSchema, refuse);
  // Ignoring it would act with more rights than kubectl does.
  if (given.as) throw refuse(['as'], 'Rockpool does not impersonate. Use a context whose user has no "as"');
  const { exec, tokenFile, 'client-certificate': certFile, 'client-key': keyFile } = given;
  return {
    certFile: certFile && resolve(folder, certFile),
    certData: given['client-certificate-data'],
    keyFile: keyFile && resolve(folder, keyFile),
    keyData: given['client-key-data'],
    token: tokenFile ? (await readUserText(resolve(folder, tokenFile))).trim() : given.token,
    exec: exec && { ...exec, command: exec.command.includes('/') ? resolve(folder, exec.command) : exec.command },
    authProvider: given['auth-provider'],
  };
}

/** Uses the file's current context unless one is named. Paths in the file count from its own folder. */
export async function readContext(path: string, named: string | undefined): Promise<ChosenContext> {
  const { value: file, placeOf } = await readLocatedFile(path, fileSchema);
  const under =
    (...start: Path): Refuse =>
    (keys, cause) =>
      new InputError(`${placeOf([...start, ...keys])}: ${cause}`);
  const refuse = under();

  const names = file.contexts.map((context) => context.name);
  if (names.length === 0) throw refuse([], 'it has no contexts. Is it a kubeconfig?');
  const chosen = named || file['current-context'] || (names.length === 1 ? names[0] : undefined);
  const index = chosen === undefined ? -1 : names.indexOf(chosen);
  if (index < 0) {
    const missing = chosen ? `context "${chosen}"` : 'current context';
    throw refuse([named ? 'contexts' : 'current-context'], `it has no ${missing}. Choose from: ${names.join(', ')}`);
  }

  const wanted = file.contexts[index]?.context;
  const clusterAt = file.clusters.findIndex((entry) => entry.name === wanted?.cluster);
  const userAt = file.users.findIndex((entry) => entry.name === wanted?.user);
  const [cluster, user] = [file.clusters[clusterAt], file.users[userAt]];
  if (!cluster || !user) {
    const part = cluster ? 'user' : 'cluster';
    throw refuse(['contexts', index, 'context', part], `context "${chosen}" names no ${part} that the file defines`);
  }
  const folder = dirname(path);
  return {
    cluster: { name: cluster.name, ...clusterOf(cluster.cluster, folder, under('clusters', clusterAt, 'cluster')) },
    user: { name: user.name, ...(await userOf(user.user, folder, under('users', userAt, 'user'))) },
    plugin: user.user.exec,
    place: placeOf(['users', userAt]),
  };
}
