// One call to the operator API, and how a route reads it.
import { z } from 'zod';
import type { Outcome } from '../../lib/operator/api.ts';
import { clusterNameSchema, poolNameSchema } from '../../lib/protocol/names.ts';
import { json, parseInput } from '../platform/http.ts';
import type { HttpEvent, HttpResult } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import { type PoolName, requireCluster } from '../registry/lookup.ts';
import type { PageRequest } from './pages.ts';

export interface Call {
  readonly platform: Platform;
  readonly event: HttpEvent;
  /** The path's segments that stand for names, by the names in the route. */
  readonly params: Readonly<Record<string, string>>;
  readonly signal: AbortSignal;
}

/** By path, in which `:name` stands for one segment, and then by method. */
export type Routes = Readonly<Record<string, Readonly<Record<string, (call: Call) => Promise<HttpResult>>>>>;

export const pagingSchema = z.strictObject({ after: z.string().min(1).max(200).optional() });
export const filterSchema = pagingSchema.extend({ cluster: clusterNameSchema.optional() });
export const forceSchema = z.strictObject({ force: z.stringbool().default(false) });

export function queryOf<T>(schema: z.ZodType<T>, { event }: Call): T {
  return parseInput(schema, Object.fromEntries(new URLSearchParams(event.rawQueryString)));
}

export function clusterOf({ params }: Call): string {
  return parseInput(clusterNameSchema, params.cluster);
}

export function poolOf(call: Call): PoolName {
  return { cluster: clusterOf(call), name: parseInput(poolNameSchema, call.params.pool) };
}

/** A misspelt cluster is refused, where it would otherwise look empty. */
export async function filterOf(call: Call): Promise<PageRequest> {
  const filter = queryOf(filterSchema, call);
  if (filter.cluster) await requireCluster(call.platform.table, filter.cluster);
  return filter;
}

export function written(result: { readonly outcome: Outcome }): HttpResult {
  return json(result.outcome === 'created' ? 201 : 200, result);
}
