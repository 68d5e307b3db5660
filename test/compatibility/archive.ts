// The committed samples: a folder for each release, a file for each group of formats, a line for each sample.
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };

const ROOT = join(import.meta.dirname, 'samples');

export const THIS_RELEASE = manifest.version;
export const IS_RECORDING = process.env.ROCKPOOL_RECORD === '1';
export const HOW_TO_RECORD = 'run ROCKPOOL_RECORD=1 npx vitest run test/compatibility, and commit what it adds';

export function releases(): string[] {
  return existsSync(ROOT) ? readdirSync(ROOT) : [];
}

export function linesOf(release: string, file: string): string[] {
  const path = join(ROOT, release, file);
  return existsSync(path) ? readFileSync(path, 'utf8').split(/\r?\n/).filter(Boolean) : [];
}

/** It only adds, and only to this release, so recording can never excuse a break. */
export function record(file: string, lines: readonly string[]): void {
  const path = join(ROOT, THIS_RELEASE, file);
  mkdirSync(dirname(path), { recursive: true });
  appendFileSync(path, lines.map((line) => `${line}\n`).join(''));
}
