import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { anchorsIn, codeSpansIn, PAGES, REPOSITORY, read, relativeLinksIn } from './pages.ts';

function resolves(page: string, link: string): boolean {
  const [file, anchor] = link.split('#');
  const target = file ? join(dirname(page), file) : page;
  return existsSync(join(REPOSITORY, target)) && (!anchor || anchorsIn(read(target)).includes(anchor));
}

test.each(PAGES)('each link in %s leads to a file, and to its heading', (page) => {
  expect(relativeLinksIn(read(page)).filter((link) => !resolves(page, link))).toEqual([]);
});

test.each(PAGES)('each source file or folder that %s names exists', (page) => {
  const source =
    /^(bench|cdk|cli|cluster-agent|deploy|edge-agent|examples|functions|lib|local|scripts|test)\/[\w./-]+$/;
  const named = codeSpansIn(read(page)).filter((span) => source.test(span));
  expect(named.filter((path) => !existsSync(join(REPOSITORY, path)))).toEqual([]);
});

test('the README links to every page', () => {
  const linked = ['README.md', ...relativeLinksIn(read('README.md'))];
  expect(PAGES.filter((page) => !linked.includes(page))).toEqual([]);
});

test('a missing file or heading would be noticed', () => {
  const links = relativeLinksIn('[a](docs/gone.md), [b](docs/cli.md#gone), [c](#gone) and [d](docs/cli.md#pools)');
  expect(links.map((link) => resolves('README.md', link))).toEqual([false, false, false, true]);
});
