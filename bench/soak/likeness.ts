// Whether what an agent said is what the API server said.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type KubeObject, withoutManagedFields } from '../../lib/kube/object.ts';
import type { Objects } from './history.ts';

export type Likeness = (told: KubeObject, truth: KubeObject) => boolean;

const sliceSchema = z.looseObject({
  kind: z.literal('EndpointSlice'),
  endpoints: z.array(z.looseObject({ nodeName: z.string().optional(), targetRef: z.unknown().optional() })).nullish(),
});

export const isSame: Likeness = (told, truth) =>
  withoutManagedFields(told.json).equals(withoutManagedFields(truth.json));

/** An agent may correct the endpoints of its own site's pods, and give ports to a slice that had none. */
export function sameBeyond(site: readonly string[]): Likeness {
  const beyond = ({ json }: KubeObject) => {
    const slice = sliceSchema.safeParse(JSON.parse(withoutManagedFields(json).toString())).data;
    const endpoints = slice?.endpoints?.filter(
      ({ nodeName = '', targetRef }) => !targetRef || !site.includes(nodeName),
    );
    return slice && { ...slice, endpoints: endpoints ?? [], ports: slice.ports ?? [] };
  };
  return (told, truth) => {
    if (isSame(told, truth)) return true;
    const [given, real] = [beyond(told), beyond(truth)];
    if (!given || !real) return false;
    return isDeepStrictEqual(given, isDeepStrictEqual(real.ports, []) ? { ...real, ports: given.ports } : real);
  };
}

export function firstDifference(told: Objects, truth: Objects, isLike: Likeness): string | undefined {
  for (const [key, real] of truth) {
    const given = told.get(key);
    if (!given) return `lacks ${key}`;
    if (!isLike(given, real))
      return `has ${key} at ${given.resourceVersion}, unlike the one at ${real.resourceVersion}`;
  }
  const stray = [...told.keys()].find((key) => !truth.has(key));
  return stray && `has ${stray}, which the API server did not`;
}
