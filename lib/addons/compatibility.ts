// What a patch release must keep of those before it, so that no cluster loses an add-on or a setting by a routine update.
import semver from 'semver';
import { z } from 'zod';
import type { Release } from '../protocol/releases/bundle.ts';
import { isPrerelease, minorOf, releaseVersionSchema } from '../protocol/releases/versions.ts';
import { lookUp } from '../runtime/records.ts';

/** All that the check needs of a release: for each add-on, its parameters' types. It is small enough to store. */
export const outlineSchema = z.object({
  version: releaseVersionSchema,
  addons: z.record(z.string(), z.record(z.string(), z.string())),
});
export type Outline = z.infer<typeof outlineSchema>;

export interface Breach {
  readonly addon: string;
  readonly message: string;
}

export function outlineOf({ version, addons }: Release): Outline {
  const entries = addons.map(({ name, parameters }) => [
    name,
    Object.fromEntries(Object.entries(parameters).map(([parameter, { type }]) => [parameter, type])),
  ]);
  return { version, addons: Object.fromEntries(entries) };
}

/**
 * What `next` takes away from `earlier`. Any two releases may be given: only a lower version of the same minor binds,
 * and a pre-release promises nothing.
 */
export function checkSuccession(earlier: Outline, next: Outline): Breach[] {
  const isPatch = minorOf(earlier.version) === minorOf(next.version) && semver.lt(earlier.version, next.version);
  if (!isPatch || isPrerelease(earlier.version)) return [];
  const rule = `A patch release cannot do that: keep it as in ${earlier.version} until the next Kubernetes minor`;
  return Object.entries(earlier.addons).flatMap(([addon, parameters]) => {
    const breach = (change: string): Breach[] => [{ addon, message: `${next.version} ${change}. ${rule}` }];
    const kept = lookUp(next.addons, addon);
    if (!kept) return breach(`removes add-on "${addon}"`);
    return Object.entries(parameters).flatMap(([name, type]) => {
      const now = lookUp(kept, name);
      if (now === type) return [];
      return breach(`${now ? 'changes the type of' : 'removes'} parameter "${name}" of add-on "${addon}"`);
    });
  });
}
