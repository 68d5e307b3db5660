// The manual's pages, as far as its tests read Markdown.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const REPOSITORY = join(import.meta.dirname, '../..');

export const PAGES = [
  'README.md',
  ...readdirSync(join(REPOSITORY, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export const read = (path: string): string => readFileSync(join(REPOSITORY, path), 'utf8');

const CODE_BLOCK = /^ *```(\w*)\n([\s\S]*?)^ *```$/gm;

export function blocksIn(markdown: string, wanted: string): string[] {
  return [...markdown.matchAll(CODE_BLOCK)].flatMap(([, language, code = '']) => (language === wanted ? [code] : []));
}

/** The section whose second-level heading starts with these words. */
export function sectionIn(markdown: string, heading: string): string {
  return markdown.split(/^## /m).find((section) => section.startsWith(heading)) ?? '';
}

/** What stands in backticks, outside code blocks. */
export function codeSpansIn(markdown: string): string[] {
  return (
    markdown
      .replace(CODE_BLOCK, '')
      .match(/`[^`\n]*`/g)
      ?.map((span) => span.slice(1, -1)) ?? []
  );
}

/** The targets of links and pictures that have no scheme. */
export function relativeLinksIn(markdown: string): string[] {
  const prose = markdown.replace(CODE_BLOCK, '').replace(/`[^`\n]*`/g, '');
  return [...prose.matchAll(/\]\((?![a-z]+:)([^)]+)\)/g)].map(([, target = '']) => target);
}

/** As GitHub makes them from headings. */
export function anchorsIn(markdown: string): string[] {
  return [...markdown.replace(CODE_BLOCK, '').matchAll(/^#+ (.+)$/gm)].map(([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}
