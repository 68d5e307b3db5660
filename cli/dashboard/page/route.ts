// Where the page is. All of it is in the URL's fragment, so every view, search and order can be linked to.
import { useEffect, useState } from 'preact/hooks';

export interface Route {
  readonly path: readonly string[];
  readonly query: URLSearchParams;
}

/** A parameter that is empty or undefined is left out. */
export type Params = Readonly<Record<string, string | undefined>>;

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function currentRoute(): Route {
  const [, path = '', query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { path: path.split('/').filter(Boolean).map(decoded), query: new URLSearchParams(query) };
}

export function queryText(params: Params): string {
  const query = new URLSearchParams(Object.entries(params).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return query.size > 0 ? `?${query}` : '';
}

export function href(path: readonly string[], params: Params = {}): string {
  return `#/${path.map(encodeURIComponent).join('/')}${queryText(params)}`;
}

export const poolHref = (cluster: string, pool: string): string => href(['pools', cluster, pool]);

/** Changes the current view's parameters, with no new entry in the browser's history. */
export function setParams(changes: Params): void {
  const { path, query } = currentRoute();
  history.replaceState(null, '', href(path, { ...Object.fromEntries(query), ...changes }));
  dispatchEvent(new Event('hashchange'));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
