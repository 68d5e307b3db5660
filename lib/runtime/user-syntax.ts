// Splits a text into YAML documents. The library has no limits of its own, so it is stopped as soon as one is passed.
import { Composer, CST, type Document, isScalar, Lexer, Parser, type ScalarTag, type YAMLError } from 'yaml';

/** Keys count as values. */
export const MAX_VALUES = 500_000;
export const MAX_DEPTH = 64;
const MAX_DOCUMENTS = 10_000;
/** Spaces, line breaks, comments and punctuation, which cost the parser as much memory as values do. */
const MAX_TOKENS = 3_000_000;
const MAX_BAD_DOCUMENTS = 100;

/** A fault at an offset in the text. */
export class DocumentError extends Error {
  override readonly name = 'DocumentError';

  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

/** What pasting leaves behind. The parser trips over these with words that do not name them. */
const STRAYS: readonly (readonly [RegExp, string])[] = [
  [/^ *```/m, 'this line is a Markdown fence. Remove it'],
  [/^[ \t]*\/[/*]/m, 'a comment starts with "#" here, not with "//" or "/*"'],
  [/^[^#\n]*\u00a0/m, 'this line has a no-break space. Type a plain space in its place'],
];

function syntaxError(text: string, { code, pos: [offset], message }: YAMLError): DocumentError {
  if (code === 'TAB_AS_INDENT') return new DocumentError(offset, 'YAML forbids tabs here. Indent with spaces');
  for (const [pattern, cause] of STRAYS) {
    const stray = pattern.exec(text);
    if (stray && stray.index <= offset) return new DocumentError(stray.index, cause);
  }
  // The parser quotes what it did not expect, which may be a secret.
  return new DocumentError(offset, `this is not valid YAML or JSON: ${message.replace(/: .{9,}/s, '')}`);
}

function tooMany(limit: number, what: string): DocumentError {
  return new DocumentError(0, `the file has over ${limit} ${what}. Split it`);
}

/** Counting takes no memory and a fraction of the time that parsing does, so it comes first. */
function checkLength(text: string): void {
  if (text.length <= MAX_VALUES) return;
  let [tokens, values] = [0, 0];
  for (const lexeme of new Lexer().lex(text)) {
    if (++tokens > MAX_TOKENS) throw tooMany(MAX_TOKENS, 'words, marks and spaces');
    if (CST.tokenType(lexeme)?.endsWith('scalar') && ++values > MAX_VALUES) throw tooMany(MAX_VALUES, 'values');
  }
}

/** Throws a `DocumentError` at the first limit that is passed. */
export function* tokensOf(text: string): Generator<CST.Token> {
  checkLength(text);
  const parser = new Parser();
  let documents = 0;
  let isAstray = false;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document' && ++documents >= MAX_DOCUMENTS) throw tooMany(MAX_DOCUMENTS, 'documents');
      // Only a document's first fault is shown, and each costs a stack trace.
      if (token.type !== 'error' || !isAstray) yield token;
      isAstray = token.type === 'error' || (isAstray && token.type !== 'document');
    }
    // The stack also holds the document, its root and a scalar. The library recurses over it.
    if (parser.stack.length > MAX_DEPTH + 3) {
      throw new DocumentError(parser.offset - lexeme.length, `this nests over ${MAX_DEPTH} deep. Is a bracket open?`);
    }
  }
  yield* parser.end();
}

/** Each document or its first fault, less the empty ones, such as a trailing `---`. Any text may follow `tags`. */
export function readDocuments(text: string, tags: readonly string[]): (Document.Parsed | DocumentError)[] {
  const customTags = tags.map((tag): ScalarTag => ({ tag, resolve: (source) => source }));
  const composer = new Composer({ customTags, uniqueKeys: false, logLevel: 'silent' });
  const found: (Document.Parsed | DocumentError)[] = [];
  let faults = 0;
  try {
    for (const document of composer.compose(tokensOf(text), true, text.length)) {
      const { errors, warnings, contents } = document;
      const fault = errors[0] ?? warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
      if (fault) found.push(syntaxError(text, fault));
      else if (contents && !(isScalar(contents) && contents.value === null)) found.push(document);
      if (fault && ++faults === MAX_BAD_DOCUMENTS) break;
    }
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    found.push(error);
  }
  return found;
}
