// A Kubernetes object as its author wrote it. No field is dropped, known to us or not.
import { z } from 'zod';
import { isJsonObject, type Json, type JsonObject, type Path, valueAt, withValueAt } from './json.ts';

export type Manifest = JsonObject & {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: JsonObject & { readonly name: string; readonly namespace?: string };
};

export function isManifest(value: unknown): value is Manifest {
  if (!isJsonObject(value) || !isJsonObject(value.metadata)) return false;
  const { name, namespace = '' } = value.metadata;
  return [value.apiVersion, value.kind, name, namespace].every((field) => typeof field === 'string');
}

export const manifestSchema = z.custom<Manifest>(isManifest, { error: 'needs an apiVersion, a kind and a name' });

/** Such as `Deployment.apps`, or `Service` in the core group. */
export function groupKindOf({ apiVersion, kind }: Pick<Manifest, 'apiVersion' | 'kind'>): string {
  const slash = apiVersion.indexOf('/');
  return slash < 0 ? kind : `${kind}.${apiVersion.slice(0, slash)}`;
}

/** Equal for two manifests exactly if they are about the same object. It reads well in a message, too. */
export function identityOf(manifest: Manifest): string {
  const { name, namespace } = manifest.metadata;
  return `${groupKindOf(manifest)} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function annotationOf(manifest: Manifest, key: string): Json | undefined {
  return valueAt(manifest, ['metadata', 'annotations', key]);
}

export function withField(manifest: Manifest, path: Path, value: Json): Manifest {
  const changed = withValueAt(manifest, path, value);
  if (!isManifest(changed)) throw new Error(`${identityOf(manifest)} cannot have that as its ${path.join('.')}`);
  return changed;
}
