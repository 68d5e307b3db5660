// Writes the support archive.
import { open, rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar/header';
import { codeOf, InputError, messageOf } from '../../../lib/runtime/errors.ts';
import type { Evidence } from '../evidence.ts';
import type { Diagnosis } from '../finding.ts';
import { contentsOf, mayQuoteSecrets } from './contents.ts';
import { type Redact, redactor } from './redact.ts';
import { type KnownSecrets, knownSecrets } from './secrets.ts';

const FOLDER = 'rockpool-support';
const BLOCK_BYTES = 512;

/** JSON is redacted string by string, so that it stays JSON. */
function textOf(content: string | object, redact: Redact): string {
  if (typeof content === 'string') return redact(content);
  return `${JSON.stringify(content, (_, value) => (typeof value === 'string' ? redact(value) : value), 2)}\n`;
}

const whyLeftOut = (gap: string): string => `left out, since ${gap}, so the pods' secrets could not be redacted`;

async function collect(
  evidence: Evidence,
  diagnosis: Diagnosis,
  { values, gap }: KnownSecrets,
): Promise<Map<string, string>> {
  const redact = redactor(values);
  const files = new Map<string, string>();
  const missing: string[] = [];
  for (const [name, content] of Object.entries(await contentsOf(evidence, diagnosis))) {
    try {
      if (gap && mayQuoteSecrets(name)) missing.push(`${name}: ${redact(whyLeftOut(gap))}\n`);
      else files.set(name, textOf(await content(), redact));
    } catch (error) {
      missing.push(`${name}: ${redact(messageOf(error))}\n`);
    }
  }
  return missing.length > 0 ? files.set('missing.txt', missing.join('')) : files;
}

/** Made in memory, since the disk may be what is wrong. */
function archiveOf(files: ReadonlyMap<string, string>): Buffer {
  const blocks = [...files].flatMap(([name, text]) => {
    const [body, header] = [Buffer.from(text), Buffer.alloc(BLOCK_BYTES)];
    new Header({ path: `${FOLDER}/${name}`, type: 'File', mode: 0o600, size: body.length, mtime: new Date() }).encode(
      header,
    );
    return [header, body, Buffer.alloc((BLOCK_BYTES - (body.length % BLOCK_BYTES)) % BLOCK_BYTES)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK_BYTES)]));
}

export interface Bundle {
  readonly path: string;
  readonly warning: string | undefined;
}

/** It never replaces a file. */
export async function writeBundle(evidence: Evidence, diagnosis: Diagnosis, given?: string): Promise<Bundle> {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  const path = resolve(given ?? `rockpool-${diagnosis.node?.slice(0, 100) ?? 'node'}-${time}.tar.gz`);
  const secrets = await knownSecrets(evidence);
  const archive = archiveOf(await collect(evidence, diagnosis, secrets));
  const refuse = (error: unknown): never => {
    const why = codeOf(error) === 'EEXIST' ? `${path} exists already` : `Cannot write ${path}: ${messageOf(error)}`;
    throw new InputError(`${why}. Give --bundle another file.`);
  };
  const file = await open(path, 'wx', 0o600).catch(refuse);
  await file
    .writeFile(archive)
    .finally(() => file.close())
    .catch(async (error: unknown) => rm(path).then(() => refuse(error)));
  return { path, warning: secrets.gap && `The logs and the agent's status are ${whyLeftOut(secrets.gap)}.` };
}
