// Parses YAML or JSON into a tree that remembers where each value stands, and how it was spelled.
import { type Alias, type Document, isAlias, isMap, isScalar, isSeq, type Node, type Scalar, visit } from 'yaml';
import { DocumentError, MAX_DEPTH, MAX_VALUES, readDocuments } from './user-syntax.ts';

/** With the limits on values and depth, this bounds what aliases can expand to, a circular one included. */
const MAX_CHARACTERS = 32 * 1024 * 1024;

export type Written = { readonly offset: number } & (
  | { readonly kind: 'scalar'; readonly text: string; value: unknown }
  | { readonly kind: 'list'; readonly items: Written[] }
  | { readonly kind: 'map'; readonly entries: Map<string, Written> }
);

/** The points on which readers of YAML differ. */
export interface Dialect {
  /** Tags to accept whatever text follows them. `scalar` gives them their meaning. */
  readonly tags: readonly string[];
  scalar(node: Scalar, offset: number): unknown;
  key(text: string, value: unknown, offset: number): string;
  /** Whether `<<` overrides the keys above it. */
  readonly mergeOverrides: boolean;
}

const YAML_1_2: Dialect = { tags: [], scalar: ({ value }) => value, key: (text) => text, mergeOverrides: false };

export function plainValueOf(written: Written): unknown {
  if (written.kind === 'scalar') return written.value;
  if (written.kind === 'list') return written.items.map(plainValueOf);
  const entries = [...written.entries].map(([key, entry]) => [key, plainValueOf(entry)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function childOf(written: Written, key: PropertyKey): Written | undefined {
  if (written.kind === 'map') return written.entries.get(String(key));
  return written.kind === 'list' ? written.items[Number(key)] : undefined;
}

/** The value at a path, or the nearest one around it if it is missing. */
export function locate(root: Written, path: readonly PropertyKey[]): { readonly at: Written; readonly found: boolean } {
  let at = root;
  for (const key of path) {
    const child = childOf(at, key);
    if (!child) return { at, found: false };
    at = child;
  }
  return { at, found: true };
}

function tooLarge(offset: number): DocumentError {
  return new DocumentError(offset, 'this nests or expands too far. Look for aliases that repeat one another');
}

/** Builds the documents of one file, which share the limits. */
class TreeBuilder {
  readonly #targets = new Map<Alias, Node | undefined>();
  #values = 0;
  #characters = 0;

  constructor(private readonly dialect: Dialect) {}

  get isSpent(): boolean {
    return this.#values > MAX_VALUES || this.#characters > MAX_CHARACTERS;
  }

  root(document: Document): Written {
    // The library's own way to resolve an alias walks the whole document each time.
    const anchors = new Map<string, Node>();
    visit(document, {
      Alias: (_, alias) => void this.#targets.set(alias, anchors.get(alias.source)),
      Value: (_, node) => void (node.anchor && anchors.set(node.anchor, node)),
    });
    return this.build(document.contents, startOf(document.contents) ?? 0, 0);
  }

  private build(node: unknown, offset: number, depth: number): Written {
    this.#values++;
    if (this.isSpent || depth > MAX_DEPTH) throw tooLarge(offset);
    if (isAlias(node)) {
      const target = this.#targets.get(node);
      if (!target) throw new DocumentError(offset, `no anchor &${node.source} comes before this alias`);
      return this.build(target, offset, depth + 1);
    }
    if (isSeq(node)) {
      const items = node.items.map((item) => this.build(item, startOf(item) ?? offset, depth + 1));
      return { kind: 'list', offset, items };
    }
    if (isMap(node)) return { kind: 'map', offset, entries: this.#entries(node.items, offset, depth + 1) };
    const { source: text = '' } = isScalar(node) ? node : {};
    this.#characters += text.length;
    if (this.isSpent) throw tooLarge(offset);
    if (text.includes('\uFFFD')) throw new DocumentError(offset, 'this is not UTF-8 text. Save the file as UTF-8');
    return { kind: 'scalar', offset, value: isScalar(node) ? this.dialect.scalar(node, offset) : null, text };
  }

  #entries(pairs: readonly { key: unknown; value: unknown }[], start: number, depth: number): Map<string, Written> {
    const entries = new Map<string, Written>();
    const given = new Set<string>();
    for (const pair of pairs) {
      const offset = startOf(pair.key) ?? start;
      const key = this.build(pair.key, offset, depth);
      if (key.kind !== 'scalar') throw new DocumentError(offset, 'a key must be plain text. Is a template unfilled?');
      if (key.text === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        this.#merge(entries, this.build(pair.value, offset, depth));
        continue;
      }
      const name = this.dialect.key(key.text, key.value, offset);
      if (given.has(name)) {
        throw new DocumentError(offset, `the key ${JSON.stringify(name)} is given twice. Remove one`);
      }
      given.add(name);
      entries.set(name, this.build(pair.value, offset, depth));
    }
    return entries;
  }

  #merge(entries: Map<string, Written>, merged: Written): void {
    const settled = new Set(this.dialect.mergeOverrides ? [] : entries.keys());
    for (const source of merged.kind === 'list' ? merged.items : [merged]) {
      if (source.kind !== 'map') throw new DocumentError(source.offset, '"<<" can merge only maps');
      for (const [key, entry] of source.entries) {
        if (!settled.has(key)) entries.set(key, entry);
        settled.add(key);
      }
    }
  }
}

function startOf(node: unknown): number | undefined {
  return isScalar(node) || isMap(node) || isSeq(node) || isAlias(node) ? node.range?.[0] : undefined;
}

/** The text's one document. */
export function parseDocument(text: string): Written {
  const [first, second] = readDocuments(text, YAML_1_2.tags).map((document) => {
    if (document instanceof DocumentError) throw document;
    return document;
  });
  if (!first) throw new DocumentError(0, 'the file is empty, or holds only comments');
  if (second) throw new DocumentError(second.range[0], 'a second document starts here. Merge it into the first');
  return new TreeBuilder(YAML_1_2).root(first);
}

/** Each document of the text, or its first fault. */
export function parseDocuments(text: string, dialect: Dialect): (Written | DocumentError)[] {
  const builder = new TreeBuilder(dialect);
  return readDocuments(text, dialect.tags).flatMap((document) => {
    if (builder.isSpent) return [];
    try {
      return [document instanceof DocumentError ? document : builder.root(document)];
    } catch (error) {
      if (error instanceof DocumentError) return [error];
      throw error;
    }
  });
}
