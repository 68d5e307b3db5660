// Finds a context's cluster and user in one or more kubeconfigs. As with kubectl, other contexts may be unfinished.
import { stat } from 'node:fs/promises';
import { delimiter, dirname, resolve } from 'node:path';
import type { Cluster, User } from '@kubernetes/client-node';
import { z } from 'zod';
import { kubeConnectionSchema } from '../../kube/client.ts';
import { codeOf, InputError } from '../../runtime/errors.ts';
import { nearestName } from '../../runtime/spelling.ts';
import { type Located, readLocatedFile } from '../../runtime/user-file.ts';
import { readUserText } from '../../runtime/user-text.ts';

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

type File = Located<z.infer<typeof fileSchema>> & { readonly folder: string };

/** As kubectl does, it passes over those of several files that are missing or empty. */
async function readFiles(paths: readonly string[]): Promise<[File, ...File[]]> {
  const files: File[] = [];
  for (const path of paths) {
    const isVoid = await stat(path).then(
      (stats) => stats.isFile() && stats.size === 0,
      (error: unknown) => codeOf(error) === 'ENOENT',
    );
    if (!isVoid || paths.length === 1)
      files.push({ ...(await readLocatedFile(path, fileSchema)), folder: dirname(path) });
  }
  const [first, ...rest] = files;
  if (!first) throw new InputError(`${paths.join(delimiter)}: each of these files is missing or empty.`);
  return [first, ...rest];
}

function refuseIn({ placeOf }: File, ...start: Path): Refuse {
  return (keys, cause) => new InputError(`${placeOf([...start, ...keys])}: ${cause}`);
}

/** The first entry of that name, whole: kubectl does not merge the entries of two files. */
function find<K extends 'contexts' | 'clusters' | 'users'>(files: readonly File[], list: K, name: string | undefined) {
  for (const file of files) {
    const index = file.value[list].findIndex((entry) => entry.name === name);
    const entry: File['value'][K][number] | undefined = file.value[list][index];
    if (entry) return { entry, file, at: [list, index] };
  }
  return undefined;
}

/** Uses the first current context of the files, unless one is named. Paths in a file count from its own folder. */
export async function readContext(paths: readonly string[], named: string | undefined): Promise<ChosenContext> {
  const files = await readFiles(paths);
  const current = files.find(({ value }) => value['current-context']) ?? files[0];
  const refuse = refuseIn(current);
  const names = [...new Set(files.flatMap(({ value }) => value.contexts.map((context) => context.name)))];
  if (names.length === 0) throw refuse([], 'it has no contexts. Is it a kubeconfig?');
  const chosen = named || current.value['current-context'] || (names.length === 1 ? names[0] : undefined);
  const context = find(files, 'contexts', chosen);
  if (!context) {
    const missing = chosen ? `context "${chosen}"` : 'current context';
    throw refuse([named ? 'contexts' : 'current-context'], `it has no ${missing}. Choose from: ${names.join(', ')}`);
  }

  const wanted = context.entry.context;
  const [cluster, user] = [find(files, 'clusters', wanted?.cluster), find(files, 'users', wanted?.user)];
  if (!cluster || !user) {
    const [part, where] = [cluster ? 'user' : 'cluster', files.length > 1 ? 'any of the files' : 'the file'];
    throw refuseIn(context.file, ...context.at)(
      ['context', part],
      `context "${chosen}" names no ${part} that ${where} defines`,
    );
  }
  const [inCluster, inUser] = [
    refuseIn(cluster.file, ...cluster.at, 'cluster'),
    refuseIn(user.file, ...user.at, 'user'),
  ];
  return {
    cluster: { name: cluster.entry.name, ...clusterOf(cluster.entry.cluster, cluster.file.folder, inCluster) },
    user: { name: user.entry.name, ...(await userOf(user.entry.user, user.file.folder, inUser)) },
    plugin: user.entry.user.exec,
    place: user.file.placeOf(user.at),
  };
}
