// Finds and checks the objects that a version list gives every cluster.
import { stat } from 'node:fs/promises';
import { identityOf, type Manifest } from '../../protocol/releases/manifest.ts';
import { forEachScalar } from '../kinds.ts';
import { filesUnder, isYamlOrJson } from './folders.ts';
import { hasPlaceholder } from './holes.ts';
import type { SourceObject } from './manifests.ts';
import type { Mistakes } from './mistakes.ts';
import { scopeAmong, withoutNamespace } from './namespaces.ts';
import { refuseOwnObject } from './own-objects.ts';

export async function manifestFiles(path: string): Promise<string[]> {
  const found = await stat(path).catch(() => undefined);
  return found?.isFile() ? [path] : (await filesUnder(path)).filter(isYamlOrJson);
}

export function checkCommon(objects: readonly SourceObject[], mistakes: Mistakes): Manifest[] {
  const isClusterScoped = scopeAmong(objects);
  const seen = new Map<string, SourceObject>();
  return objects.map((object) => {
    const { manifest: written, placeOf } = object;
    const manifest = isClusterScoped(written) ? withoutNamespace(written) : written;
    const identity = identityOf(manifest);
    const earlier = seen.get(identity);
    seen.set(identity, object);
    if (earlier) mistakes.add(placeOf(), `${identity} is already defined at ${earlier.placeOf()}. Remove one`);
    refuseOwnObject({ manifest, placeOf }, mistakes);
    // Only a cluster can tell whether a custom kind needs one.
    const isBuiltIn = /^([a-z]+\/|[a-z.]+(?<!gateway\.networking|snapshot\.storage)\.k8s\.io\/)?v\w+$/.test(
      manifest.apiVersion,
    );
    if (isBuiltIn && !isClusterScoped(manifest) && !manifest.metadata.namespace) {
      mistakes.add(placeOf(), `${identity} names no namespace. A common manifest has none of its own, so give it one`);
    }
    forEachScalar(manifest, (value, path) => {
      if (hasPlaceholder(value)) mistakes.add(placeOf(path), 'common manifests are no templates. Make this an add-on');
    });
    return manifest;
  });
}
