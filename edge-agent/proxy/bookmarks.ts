// A bookmark costs some 300 bytes a minute for each watch, and only saves a relist. A metered pool does without those
// that cost more than they save. Kubernetes promises no client that it will get any.
import { parsePlace } from './reads/read.ts';

/** A watch of one of these is resumed for as long as few others change, and relisting one costs little. */
const SMALL = ['configmaps', 'secrets'];

/** Gives a request's path and query, without asking for bookmarks if its watch can spare them. */
export function sparingBookmarks(target: string): string {
  const [path = '', search] = target.split(/\?(.*)/s);
  const query = new URLSearchParams(search);
  // The end of the initial events is marked by one.
  const place = query.has('allowWatchBookmarks') && !query.has('sendInitialEvents') && parsePlace(path);
  if (!place) return target;
  const { resource, namespace } = place;
  const fields = query.get('fieldSelector');
  // Such a watch sees every event, so its cursor never falls behind.
  const seesAll = !namespace && !fields && !query.get('labelSelector');
  const isSmall = resource.group === '' && SMALL.includes(resource.plural) && fields?.startsWith('metadata.name=');
  if (!seesAll && !isSmall) return target;
  query.delete('allowWatchBookmarks');
  return `${path}?${query}`;
}
