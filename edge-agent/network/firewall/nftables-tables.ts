// Reads nftables a table at a time, so that kube-proxy's, with a chain for every endpoint, is never listed.
import { z } from 'zod';
import { command, unlessMissing } from '../kernel/command.ts';

const nameSchema = z.string().regex(/^[\w.-]+$/);

const tableSchema = z.object({ family: z.enum(['ip', 'inet']), name: nameSchema });
export type Table = z.infer<typeof tableSchema>;

const ruleSchema = z.object({
  chain: z.string(),
  handle: z.int(),
  comment: z.string().optional(),
  expr: z.array(z.record(z.string(), z.unknown())),
});
export type Rule = z.infer<typeof ruleSchema>;

const chainSchema = z.object({
  name: nameSchema,
  type: z.string().optional(),
  hook: z.string().optional(),
  prio: z.int().optional(),
  policy: z.string().optional(),
});

export interface Chain extends z.infer<typeof chainSchema> {
  /** With its family, such as `inet filter`. */
  readonly table: string;
  readonly rules: readonly Rule[];
}

const listingSchema = z.object({ nftables: z.array(z.record(z.string(), z.unknown())) });
type Listing = z.infer<typeof listingSchema>['nftables'];

async function list(what: readonly string[], signal: AbortSignal): Promise<Listing> {
  return listingSchema.parse(JSON.parse(await command('nft', ['--json', '--terse', 'list', ...what], { signal })))
    .nftables;
}

function pick<T>(listing: Listing, kind: string, schema: z.ZodType<T>): T[] {
  return listing.flatMap((each) => (kind in each ? (schema.safeParse(each[kind]).data ?? []) : []));
}

/** Undefined on a host without nftables. */
export async function readTables(signal: AbortSignal): Promise<Table[] | undefined> {
  try {
    return pick(await list(['tables'], signal), 'table', tableSchema);
  } catch (error) {
    return error instanceof Error && /not supported/.test(error.message) ? undefined : unlessMissing(error);
  }
}

export async function readChains(table: Table, signal: AbortSignal): Promise<Chain[]> {
  const listing = await list(['table', table.family, table.name], signal);
  const rules = pick(listing, 'rule', ruleSchema);
  // Only a chain with a hook can be ours, or need an opening.
  return pick(listing, 'chain', chainSchema)
    .filter(({ hook }) => hook)
    .map((chain) => ({
      ...chain,
      table: `${table.family} ${table.name}`,
      rules: rules.filter((rule) => rule.chain === chain.name),
    }));
}
