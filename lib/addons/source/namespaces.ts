// Gives each object its namespace, and keeps add-ons out of those that are not theirs.
import { valueAt } from '../../protocol/releases/json.ts';
import { groupKindOf, type Manifest, withField } from '../../protocol/releases/manifest.ts';
import { lookUp } from '../../runtime/records.ts';
import { isBuiltInClusterScoped, kindDefinedBy } from '../kinds.ts';
import type { Draft } from './draft.ts';
import type { SourceObject } from './manifests.ts';
import type { Mistakes } from './mistakes.ts';
import { refuseOwnObject } from './own-objects.ts';

const FORBIDDEN: Readonly<Record<string, string>> = {
  default: "is for users' workloads",
  'rockpool-system': 'is for the updater and the manager, which a release must not be able to break',
};

export function isKubernetesNamespace(name: string | undefined): boolean {
  return /^kube-(system|public|node-lease)$/.test(name ?? '');
}

export function namespaceDefinedBy(manifest: Manifest): string | undefined {
  return groupKindOf(manifest) === 'Namespace' ? manifest.metadata.name : undefined;
}

/** The one that it names, or else the only one that it defines, or else one named after it. */
export function ownNamespace({ name, file, objects }: Draft<SourceObject>): string {
  const [only, another] = objects.flatMap(({ manifest }) => namespaceDefinedBy(manifest) ?? []);
  return file.value.namespace ?? (only && !another ? only : `rockpool-${name}`);
}

/** Tells whether an object has no namespace. A custom kind is taken to have one unless its CRD is among these. */
export function scopeAmong(objects: readonly SourceObject[]): (manifest: Manifest) => boolean {
  const definitions = objects.filter(({ manifest }) => valueAt(manifest, ['spec', 'scope']) === 'Cluster');
  const kinds = new Set(definitions.map(({ manifest }) => kindDefinedBy(manifest)));
  return (manifest) => isBuiltInClusterScoped(manifest) || kinds.has(groupKindOf(manifest));
}

/** As the API server would, this drops a namespace from an object that cannot have one. */
export function withoutNamespace(manifest: Manifest): Manifest {
  const { namespace: _, ...metadata } = manifest.metadata;
  return { ...manifest, metadata };
}

function refuseForbidden({ manifest, placeOf }: SourceObject, mistakes: Mistakes): void {
  const namespace = manifest.metadata.namespace ?? namespaceDefinedBy(manifest) ?? '';
  const reason = lookUp(FORBIDDEN, namespace);
  if (!reason) return;
  mistakes.add(
    placeOf(['metadata', manifest.metadata.namespace ? 'namespace' : 'name']),
    `the namespace "${namespace}" ${reason}. Name another, or none to get the add-on's own`,
  );
}

/** An add-on also gets a Namespace object for its own namespace, if it needs one that the release does not define. */
export function placeInNamespaces(drafts: readonly Draft<SourceObject>[], mistakes: Mistakes): Draft<SourceObject>[] {
  const all = drafts.flatMap(({ objects }) => objects);
  const isClusterScoped = scopeAmong(all);
  const defined = new Set(all.map(({ manifest }) => namespaceDefinedBy(manifest)));
  return drafts.map((draft) => {
    const own = ownNamespace(draft);
    const objects = draft.objects.map(({ manifest, placeOf }): SourceObject => {
      if (isClusterScoped(manifest)) return { manifest: withoutNamespace(manifest), placeOf };
      return { manifest: withField(manifest, ['metadata', 'namespace'], manifest.metadata.namespace ?? own), placeOf };
    });
    const isUsed = objects.some(({ manifest }) => manifest.metadata.namespace === own);
    if (isUsed && !defined.has(own) && !isKubernetesNamespace(own)) {
      const manifest = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: own } };
      objects.unshift({ manifest, placeOf: () => draft.file.placeOf(['namespace']) });
    }
    for (const object of objects) {
      refuseForbidden(object, mistakes);
      refuseOwnObject(object, mistakes);
    }
    return { ...draft, file: { ...draft.file, value: { ...draft.file.value, namespace: own } }, objects };
  });
}
