// Talks to a person at a terminal, in text that cannot steer it.
import { createInterface } from 'node:readline/promises';

/** Control characters, and those that reorder the text around them. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** The escapes are JSON's, so JSON stays valid and means the same. */
export function printableLine(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** Keeps line breaks. */
export function printable(text: string): string {
  return text.split('\n').map(printableLine).join('\n');
}

export async function askYesOrNo(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D close the prompt without an answer.
  const answer = await new Promise<string>((resolve) => {
    terminal.once('close', () => resolve(''));
    terminal.question(`${question} [y/N] `).then(resolve, () => resolve(''));
  });
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
