// Seeded property tests, and the inputs that several of them share.
import { randomInt } from 'node:crypto';
import fc from 'fast-check';

const { ROCKPOOL_FUZZ_SECONDS, ROCKPOOL_FUZZ_SEED } = process.env;

function report<T>(run: fc.RunDetails<T>): void {
  if (run.failed) throw new Error(fc.defaultReportMessage(run), { cause: run.errorInstance });
  console.log(`fuzzed ${run.numRuns} cases with seed ${run.seed}`);
}

/** The same cases on every run, so that a failure is never luck. */
export function seeded(numRuns = 200): { readonly seed: number; readonly numRuns: number } {
  return { seed: 20_240_229, numRuns };
}

/** For a parser: seeded, but in `npm run fuzz` new cases until the time is up. */
export function fuzzed<T>(numRuns?: number): fc.Parameters<T> {
  if (!ROCKPOOL_FUZZ_SECONDS) return seeded(numRuns);
  return {
    seed: Number(ROCKPOOL_FUZZ_SEED || randomInt(2 ** 31)),
    numRuns: Number.MAX_SAFE_INTEGER,
    interruptAfterTimeLimit: Number(ROCKPOOL_FUZZ_SECONDS) * 1000,
    reporter: report,
  };
}

/** Text full of what a JSON scanner could mistake for structure. */
export const awkwardText: fc.Arbitrary<string> = fc.string({
  unit: fc.constantFrom(...'{}[]",:\\\n a', 'é', '海', '🦀', '\\"', '"metadata":'),
  maxLength: 12,
});

export const awkwardJson: fc.Arbitrary<unknown> = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(awkwardText, fc.integer(), fc.boolean(), fc.constant(null)),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(awkwardText, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  ),
})).value;

/** Ways to cut bytes into chunks, some of them empty. */
export const cuts: fc.Arbitrary<number[]> = fc.array(fc.nat(), { maxLength: 12 });

export function cutUp(bytes: Buffer, places: readonly number[]): Buffer[] {
  const ends = [...places.map((place) => place % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}

export function withBitFlipped(bytes: Buffer, bit: number): Buffer {
  const altered = Buffer.from(bytes);
  const at = (bit >> 3) % bytes.length;
  altered.writeUInt8(altered.readUInt8(at) ^ (1 << (bit % 8)), at);
  return altered;
}

/** What is likely to matter to a parser: its marks, and the largest numbers in text and in binary. */
const splinters = fc.oneof(
  fc.uint8Array({ maxLength: 4 }).map((bytes) => Buffer.from(bytes)),
  fc
    .constantFrom(
      ...'{}[]()"\'\\,:=!&*#-$|%/.0 \t\n\0',
      '\n---\n',
      '<<: ',
      'null',
      '__proto__',
      '-1',
      '1e999',
      '9'.repeat(20),
    )
    .map((text) => Buffer.from(text)),
  fc.constantFrom('ffffffff', 'ffffffff0f', 'ffffffffffffffffff01', '00000000').map((hex) => Buffer.from(hex, 'hex')),
);

/** A good sample with a few pieces cut out, put in or repeated. Random bytes seldom get past a parser's first check. */
export function damaged(sample: Buffer | string): fc.Arbitrary<Buffer> {
  const whole = Buffer.from(sample);
  const place = fc.noBias(fc.nat(whole.length));
  const repeat = fc.tuple(place, fc.nat(40)).map(([from, length]) => whole.subarray(from, from + length));
  const edit = fc.tuple(place, fc.oneof(fc.nat(1), fc.nat(12)), fc.oneof(splinters, repeat));
  return fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) =>
      edits.reduce(
        (bytes, [at, cut, put]) => Buffer.concat([bytes.subarray(0, at), put, bytes.subarray(at + cut)]),
        whole,
      ),
    );
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
