// Which of kubelet's holdings its pods still need. kubelet soon stops watching a ConfigMap or Secret that is immutable,
// or that only fills an environment, and yet cannot start the pod again without it.
import { podSchema, referencesOf } from '../../lib/kube/pod-needs.ts';
import { PODS } from '../../lib/kube/resources.ts';
import { KUBELET_ID } from '../proxy/caller.ts';
import { type Holding, onlyNameOf } from './holding.ts';
import type { Holdings } from './holdings.ts';

export async function namedByPods(holdings: Holdings): Promise<(holding: Holding) => boolean> {
  const list = holdings
    .find(KUBELET_ID, PODS)
    .find(
      ({ meta }) =>
        meta.form === 'object' && !meta.refusal && meta.question.fieldSelector?.startsWith('spec.nodeName='),
    );
  const named = new Set<string>();
  for (const row of (list && (await holdings.read(list.id)))?.rows.values() ?? []) {
    const pod = podSchema.safeParse(JSON.parse(row.toString())).data;
    if (!pod) continue;
    for (const { plural, name } of referencesOf(pod)) named.add(`${plural}/${pod.metadata.namespace}/${name}`);
  }
  return ({ owner, question }) =>
    owner === KUBELET_ID && named.has(`${question.resource.plural}/${question.namespace}/${onlyNameOf(question)}`);
}
