// This release opens what every earlier one wrote, and copes with what a later one may write.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HOW_TO_RECORD, IS_RECORDING, linesOf, record, releases, THIS_RELEASE } from './archive.ts';
import { withNewFields } from './examples.ts';
import type { Format } from './format.ts';
import { agentFiles } from './formats/agent-files.ts';
import { agentStore, storeMarks } from './formats/agent-store.ts';
import { annotations } from './formats/annotations.ts';
import { blobs } from './formats/blobs.ts';
import { messages } from './formats/messages.ts';
import { networkFiles } from './formats/network-files.ts';
import { secrets } from './formats/secrets.ts';
import { items, PARTITIONS } from './formats/table.ts';

const GROUPS: Record<string, Format[]> = {
  ...{ messages, items, blobs, secrets, annotations },
  node: [agentStore, storeMarks, ...agentFiles, ...networkFiles],
};

interface Sample {
  readonly format: string;
  readonly content: unknown;
  readonly base64: string;
}

const samplesOf = (group: string, release: string): Sample[] =>
  linesOf(release, `${group}.jsonl`).map((line) => JSON.parse(line));

/** As JSON can hold it, and wrapped, since toMatchObject takes only objects. */
function plain(content: unknown): { content: unknown } {
  const text = JSON.stringify({ content }, function (this: Record<string, unknown>, name, value) {
    const original = this[name];
    return original instanceof Uint8Array ? `bytes:${Buffer.from(original).toString('hex')}` : value;
  });
  return JSON.parse(text);
}

/** The path of each field, and the value of each that says what something is. */
function traitsOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => traitsOf(item, `${path}[]`));
  if (typeof value !== 'object' || !value) return [/\.(type|kind|state)$/.test(path) ? `${path}=${value}` : path];
  return Object.entries(value).flatMap(([name, field]) => traitsOf(field, `${path}.${name}`));
}

describe.each(Object.entries(GROUPS))('%s', (group, formats) => {
  const kept = (name: string, from = releases()): Sample[] =>
    from.flatMap((release) => samplesOf(group, release)).filter(({ format }) => format === name);

  test('no format that has samples has lost its reader', () => {
    const sampled = releases().flatMap((release) => samplesOf(group, release).map(({ format }) => format));
    expect(sampled.filter((name) => !formats.some((format) => format.name === name))).toEqual([]);
  });

  describe.each(formats.map((format) => [format.name, format] as const))('%s', (name, format) => {
    const { examples, next, closed } = format;
    const unsampled = (example: unknown, from?: string[]): string[] => {
      const held = new Set(kept(name, from).flatMap(({ content }) => traitsOf(content)));
      return traitsOf(plain(example).content).filter((trait) => !held.has(trait));
    };

    test('has a sample of each of its types and fields', async () => {
      const isNewRelease = kept(name, [THIS_RELEASE]).length === 0;
      for (const example of IS_RECORDING ? examples : []) {
        if (!isNewRelease && unsampled(example, [THIS_RELEASE]).length === 0) continue;
        const base64 = (await format.write(example)).toString('base64');
        record(`${group}.jsonl`, [JSON.stringify({ format: name, ...plain(example), base64 })]);
      }
      expect(
        examples.flatMap((example) => unsampled(example, [THIS_RELEASE])),
        HOW_TO_RECORD,
      ).toEqual([]);
    });

    test('opens whole as each release wrote it', async () => {
      expect.hasAssertions();
      for (const { content, base64 } of kept(name)) {
        expect(plain(await format.read(Buffer.from(base64, 'base64')))).toMatchObject({ content });
      }
    });

    if (!closed) {
      test('is still read with a new field in each of its objects', async () => {
        for (const example of examples) {
          expect(plain(await format.read(await format.write(withNewFields(example))))).toMatchObject(plain(example));
        }
      });
    }

    if (next && 'takenFor' in next) {
      test('is not misread in a newer version', async () => {
        expect(await format.read(await next.from(await format.write(examples[0])))).toEqual(next.takenFor);
      });
    }

    if (next && 'refusal' in next) {
      test('is refused in a newer version, with the reason', async () => {
        const bytes = await next.from(await format.write(examples[0]));
        await expect(async () => format.read(bytes)).rejects.toThrow(next.refusal);
      });
    }
  });
});

/** The first group of each match in the source under these folders. */
function findInSource(folders: readonly string[], pattern: RegExp): string[] {
  const files = folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)),
  );
  const texts = files.filter((file) => file.endsWith('.ts')).map((file) => readFileSync(file, 'utf8'));
  return [...new Set(texts.flatMap((text) => [...text.matchAll(pattern)].map(([, found = '']) => found)))].sort();
}

describe('the list of formats', () => {
  test('has every kind of item that the functions declare', () => {
    const declared = findInSource(['functions'], /\bname: ['`]([a-z-]+)[^\n]*,\s+schema\b/g);
    expect(PARTITIONS.map(({ name }) => name.split('/')[0]).sort()).toEqual(declared);
  });

  test('has every Secret that the cluster agent declares', () => {
    const listed = secrets.flatMap(({ name }) => /^Secret (.*)/.exec(name)?.[1] ?? []);
    expect(listed.sort()).toEqual(findInSource(['cluster-agent'], /new StoredDocument\('([^']+)'/g));
  });

  test('has every type of message that the protocol and the peers declare', () => {
    const folders = ['lib/protocol', 'edge-agent/peers', 'edge-agent/pool', 'edge-agent/upgrade'];
    const declared = findInSource(folders, /\btype: z\.literal\('([^']+)'\)/g);
    const traits = [...messages, ...blobs].flatMap(({ examples }) => traitsOf(plain(examples)));
    expect(declared).toContain('pulse');
    expect(declared.filter((type) => !traits.some((trait) => trait.endsWith(`.type=${type}`)))).toEqual([]);
  });
});
