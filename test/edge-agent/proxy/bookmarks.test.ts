import { describe, expect, it } from 'vitest';
import { sparingBookmarks } from '../../../edge-agent/proxy/bookmarks.ts';

const asking = (target: string): string => `${target}&allowWatchBookmarks=true`;

describe('a metered watch', () => {
  it.each([
    '/apis/storage.k8s.io/v1/csidrivers?resourceVersion=7&watch=true',
    '/api/v1/namespaces?watch=true',
    '/api/v1/namespaces/shop/configmaps?fieldSelector=metadata.name%3Dtill&watch=true',
  ])('asks for no bookmarks at %s', (target) => {
    expect(sparingBookmarks(asking(target))).toBe(target);
  });

  it.each([
    '/api/v1/pods?fieldSelector=spec.nodeName%3Da&watch=true',
    '/api/v1/nodes?fieldSelector=metadata.name%3Da&watch=true',
    '/api/v1/namespaces?labelSelector=a+in+(b)&watch=true',
    '/api/v1/namespaces/shop/configmaps?watch=true',
    '/api/v1/namespaces?sendInitialEvents=true&watch=true',
    '/healthz?verbose',
  ])('is left as it is at %s', (target) => {
    expect(sparingBookmarks(asking(target))).toBe(asking(target));
  });
});
