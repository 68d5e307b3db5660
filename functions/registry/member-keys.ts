// Stores members' keys beside their pool and not in it. They are most of its size, and a status reads none of them.
import { z } from 'zod';
import type { Member } from '../../lib/protocol/roster.ts';

/** The pool's own schema checks them once they are joined. */
const halvesSchema = z.array(z.custom<object>());
const outlineSchema = z.looseObject({ members: halvesSchema });

export const memberKeys = {
  split(pool: { readonly members: readonly Member[] }): [outline: unknown, keys: unknown] {
    const members = pool.members.map(({ key: _key, nextKey: _next, rotateAt: _at, ...member }) => member);
    return [{ ...pool, members }, pool.members.map(({ key, nextKey, rotateAt }) => ({ key, nextKey, rotateAt }))];
  },
  join(outline: unknown, stored: unknown): unknown {
    const [pool, keys] = [outlineSchema.parse(outline), halvesSchema.parse(stored)];
    return { ...pool, members: pool.members.map((member, at) => ({ ...member, ...keys[at] })) };
  },
};
