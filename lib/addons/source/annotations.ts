// The annotations by which an author tells Rockpool how to treat one object.
import { isJsonObject } from '../../protocol/releases/json.ts';
import { lookUp } from '../../runtime/records.ts';
import { suggestion } from '../names.ts';
import type { SourceObject } from './manifests.ts';
import type { Mistakes } from './mistakes.ts';

export const SHARED_ANNOTATION = 'rockpool.dev/shared';

const CHOICES: Readonly<Record<string, readonly string[]>> = {
  'rockpool.dev/apply': ['create-only'],
  'rockpool.dev/recreate': ['true', 'false'],
  'rockpool.dev/prune': ['true', 'false'],
  'rockpool.dev/health': ['ignore'],
  'rockpool.dev/bound': ['true', 'false'],
  [SHARED_ANNOTATION]: ['true', 'false'],
};

export function checkAnnotations({ manifest, placeOf }: SourceObject, mistakes: Mistakes): void {
  const { annotations } = manifest.metadata;
  for (const [key, value] of Object.entries(isJsonObject(annotations) ? annotations : {})) {
    if (!key.startsWith('rockpool.dev/')) continue;
    const choices = lookUp(CHOICES, key);
    if (choices?.includes(String(value))) continue;
    mistakes.add(
      placeOf(['metadata', 'annotations', key]),
      choices
        ? `${key} must be ${choices.map((choice) => `"${choice}"`).join(' or ')}`
        : `unknown annotation ${key}. ${suggestion(key, Object.keys(CHOICES))}`,
    );
  }
}
