// Reads the pages of a status. A large fleet is cut into ranges of clusters, and a few are read at once.
import { z } from 'zod';
import type { Query } from '../../kube/client.ts';
import { forEachLimited } from '../../runtime/tasks.ts';
import { type FleetStatus, joinPages, type StatusScope, statusPageSchema } from '../status.ts';

const MOST_RANGES = 16;
/** Each takes an instance of the function, which may have to start. */
const RANGES_AT_ONCE = 3;

type Page = z.infer<typeof statusPageSchema>;
type Range = { readonly after: string; readonly through?: string };

/** Together they hold every key after the first, even those of a cluster that is not among these. */
function rangesAfter(first: string, clusters: readonly string[]): Range[] {
  const starts = clusters.map((name) => `${name}/`).filter((start) => start > first);
  const step = Math.ceil((starts.length + 1) / MOST_RANGES);
  const cuts = starts.sort().filter((_, index) => (index + 1) % step === 0);
  return [first, ...cuts].map((after, index) => ({ after, through: cuts[index] }));
}

export async function readStatusPages(
  scope: StatusScope,
  get: (query: Query, schema: z.ZodType<Page>) => Promise<Page>,
): Promise<FleetStatus> {
  const first = await get(scope, statusPageSchema);
  if (!first.next) return joinPages([first]);

  const schema = z.compile(statusPageSchema);
  const names = first.clusters.map(({ name }) => name);
  const reads = rangesAfter(first.next, names).map((range): Range & { pages: Page[] } => ({ ...range, pages: [] }));
  const failures: unknown[] = [];
  await forEachLimited(reads, RANGES_AT_ONCE, async ({ after, through, pages }) => {
    try {
      for (let next: string | undefined = after; next && failures.length === 0; next = pages.at(-1)?.next) {
        pages.push(await get({ ...scope, after: next, through }, schema));
      }
    } catch (error) {
      failures.push(error);
    }
  });
  // Ranges fail together, for one cause.
  if (failures.length > 0) throw failures[0];
  return joinPages([first, ...reads.flatMap(({ pages }) => pages)]);
}
