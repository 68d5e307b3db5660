// The values that must not be in a bundle, wherever they turn up.
import { readFile } from 'node:fs/promises';
import { containersOf, referencesOf } from '../../../lib/kube/pod-needs.ts';
import { readUserText } from '../../../lib/runtime/user-text.ts';
import { readLocalTrust } from '../../host/local-trust.ts';
import { dataSchema } from '../checks/pods.ts';
import type { Evidence } from '../evidence.ts';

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

async function ofPods(evidence: Evidence): Promise<string[]> {
  const { pods = [], answer } = await evidence.records();
  return pods.flatMap((pod) => [
    ...containersOf(pod).flatMap(({ env }) => env.flatMap(({ value }) => value ?? [])),
    ...referencesOf(pod).flatMap(({ plural, name }) => {
      const secret = plural === 'secrets' && answer(plural, name, pod.metadata.namespace);
      const encoded =
        secret && secret.state === 'held' ? Object.values(dataSchema.parse(secret.object).data ?? {}) : [];
      return encoded.flatMap((value) => [value, Buffer.from(value, 'base64').toString()]);
    }),
  ]);
}

/** Those of a store that cannot be read are left to their shapes. */
export async function knownSecrets(evidence: Evidence): Promise<string[]> {
  return [
    ...(await ofAgent(evidence).catch(() => ofBrokenConfig(evidence))),
    ...(await ofPods(evidence).catch(() => [])),
  ];
}
