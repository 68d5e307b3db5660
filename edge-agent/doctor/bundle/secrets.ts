// The values that must not be in a bundle, wherever they turn up.
import { readFile } from 'node:fs/promises';
import { containersOf, referencesOf } from '../../../lib/kube/pod-needs.ts';
import { readUserText } from '../../../lib/runtime/user-text.ts';
import { readLocalTrust } from '../../host/local-trust.ts';
import { dataSchema } from '../checks/pods.ts';
import type { Evidence } from '../evidence.ts';

export interface KnownSecrets {
  readonly values: readonly string[];
  /** Why the pods may have others. */
  readonly gap: string | undefined;
}

async function ofAgent(evidence: Evidence): Promise<string[]> {
  const config = await evidence.config();
  const { cloud, proxy, apiServer, store, metrics } = config;
  const password = proxy ? new URL(proxy).password : '';
  return [
    cloud.joinToken ?? '',
    ...[password, new URLSearchParams(`_=${password.replace(/[+&]/g, encodeURIComponent)}`).get('_') ?? ''],
    ...(apiServer.exec?.env.map(({ value }) => value) ?? []),
    ...(apiServer.exec?.args.filter(({ length }) => length >= 8) ?? []),
    (await readLocalTrust(config).catch(() => undefined))?.kubeletToken ?? '',
    await readFile(store.keyFile, 'utf8').catch(() => ''),
    metrics.tokenFile ? await readUserText(metrics.tokenFile).catch(() => '') : '',
  ];
}

/** An error may quote a configuration that cannot be parsed, and then no value of it is known to be harmless. */
async function ofBrokenConfig({ configFile }: Evidence): Promise<string[]> {
  const text = await readFile(configFile, 'utf8').catch(() => '');
  return text.match(/(?<![^\s"'[{,])[^\s"',[\]{}]{7,}[^\s"',[\]{}:](?![^\s"',\]}])/g) ?? [];
}

async function ofPods(evidence: Evidence): Promise<KnownSecrets> {
  const { pods, answer, isDamaged } = await evidence.records();
  if (!pods) return { values: [], gap: "the store does not have this node's pods" };
  const values = pods.flatMap(containersOf).flatMap(({ env }) => env.flatMap(({ value }) => value ?? []));
  let gap = isDamaged ? 'the store is damaged' : undefined;
  for (const pod of pods) {
    const { namespace } = pod.metadata;
    for (const { name } of referencesOf(pod).filter(({ plural }) => plural === 'secrets')) {
      const secret = answer('secrets', name, namespace);
      if (secret.state === 'unread') gap ??= `Secret ${namespace}/${name} is not in the store`;
      const encoded = secret.state === 'held' ? Object.values(dataSchema.parse(secret.object).data ?? {}) : [];
      values.push(...encoded.flatMap((value) => [value, Buffer.from(value, 'base64').toString()]));
    }
  }
  return { values, gap };
}

export async function knownSecrets(evidence: Evidence): Promise<KnownSecrets> {
  const own = await ofAgent(evidence).catch(() => ofBrokenConfig(evidence));
  const { values, gap } = await ofPods(evidence).catch(() => ({ values: [], gap: 'the store could not be read' }));
  return { values: [...own, ...values], gap };
}
