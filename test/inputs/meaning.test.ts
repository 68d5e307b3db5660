// What is written comes back from its parser, for the small languages that have no property test beside their source.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Document, visit } from 'yaml';
import { expandCommand, readService } from '../../edge-agent/install/unit-file.ts';
import { continueToken, parseRead } from '../../edge-agent/proxy/reads/read.ts';
import { amountOf } from '../../lib/addons/declarations.ts';
import { SERVICES } from '../../lib/kube/resources.ts';
import { generateToken, parseToken } from '../../lib/operator/join-token.ts';
import { mergeRanges, numberToAddress, spanOf, subtractRanges } from '../../lib/protocol/network/ranges.ts';
import { readAgentRelease, sealAgentRelease } from '../../lib/protocol/releases/agent-release.ts';
import { createKey } from '../../lib/protocol/releases/keys.ts';
import { parseUplinkTopic, uplinkTopic } from '../../lib/protocol/topics.ts';
import { parseWindow } from '../../lib/protocol/versions/window.ts';
import { parseDuration } from '../../lib/runtime/duration.ts';
import { parseSize } from '../../lib/runtime/size.ts';
import { sizeText } from '../../lib/runtime/size-text.ts';
import { parseDocument, plainValueOf } from '../../lib/runtime/user-document.ts';
import { awkwardJson, awkwardText, fuzzed } from '../support/properties.ts';

const name = fc.stringMatching(/^[a-z0-9]([-a-z0-9]{0,8}[a-z0-9])?$/);

/** Left to itself, the library writes " \n" as a block, which in YAML means "\n". */
function yamlOf(value) {
  const document = new Document(value);
  visit(document, {
    Scalar(_, scalar) {
      if (String(scalar.value).trim() === '') scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString();
}

it('a document means the same as YAML, as JSON and as indented JSON', () => {
  fc.assert(
    fc.property(awkwardJson, (value) => {
      for (const text of [yamlOf({ value }), JSON.stringify({ value }), JSON.stringify({ value }, null, '\t')]) {
        expect(plainValueOf(parseDocument(text))).toEqual({ value });
      }
    }),
    fuzzed(100),
  );
});

it('a duration is the sum of its parts', () => {
  const amount = fc.nat(999_999_999);
  fc.assert(
    fc.property(amount, amount, amount, amount, (d, h, m, s) => {
      expect(parseDuration(`${d}d${h}h${m}m${s}s`)).toBe(((d * 24 + h) * 60 + m) * 60 + s);
      expect(parseDuration(`${d}d${h}`)).toBeUndefined();
    }),
    fuzzed(),
  );
});

it('a size that is shown can be typed back, to three figures', () => {
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 1e15 }), (bytes) => {
      expect(parseSize(sizeText(bytes))).toBe(Number(bytes.toPrecision(3)));
    }),
    fuzzed(),
  );
});

it('a quantity is the same in any unit', () => {
  fc.assert(
    fc.property(fc.nat(), (n) => {
      expect([`${n * 1000}m`, `${n}e0`, `${n}.0`].map(amountOf)).toEqual([n, n, n]);
      expect([`${n}Mi`, `${n}M`].map(amountOf)).toEqual([`${n * 1024}Ki`, `${n * 1000}k`].map(amountOf));
    }),
    fuzzed(),
  );
});

it('a window opens on its days, and closes within a day', () => {
  const DAYS = ['Sun', 'monday', 'TUE', 'Wed', 'Thursday', 'fri', 'Sat'];
  const clock = (minutes: number): string => `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, '0')}`;
  const lengths = fc.integer({ min: 1, max: 1439 });
  fc.assert(
    fc.property(fc.uniqueArray(fc.nat(6), { minLength: 1 }), fc.nat(1439), lengths, (days, opens, length) => {
      const text = `${days.map((day) => DAYS[day]).join(', ')} ${clock(opens)}-${clock((opens + length) % 1440)} UTC`;
      expect(parseWindow(text)).toEqual({ days: new Set(days), opens, closes: opens + length, zone: 'UTC' });
    }),
    fuzzed(),
  );
});

it('address ranges merge and subtract as sets do', () => {
  const range = fc.tuple(fc.nat(255), fc.nat(6)).map(([at, bits]) => `10.0.0.${(at >> bits) << bits}/${32 - bits}`);
  const addressesIn = (ranges: readonly string[]): string[] =>
    ranges
      .map(spanOf)
      .flatMap(([start, end]) => Array.from({ length: end - start }, (_, n) => numberToAddress(start + n)));
  fc.assert(
    fc.property(fc.array(range), fc.array(range), (ranges, holes) => {
      const [all, gone] = [[...new Set(addressesIn(ranges))].sort(), new Set(addressesIn(holes))];
      expect(addressesIn(mergeRanges(ranges)).sort()).toEqual(all);
      expect(addressesIn(subtractRanges(ranges, holes)).sort()).toEqual(all.filter((each) => !gone.has(each)));
    }),
    fuzzed(100),
  );
});

it('a topic and a join token give back their names', () => {
  fc.assert(
    fc.property(fc.record({ fleet: name, cluster: name, pool: name, device: name }), (address) => {
      const { cluster, pool } = address;
      const { id, text } = generateToken(cluster, pool);
      expect(parseUplinkTopic(uplinkTopic(address, 'feed'))).toEqual(address);
      expect(parseToken(text)).toEqual({ cluster, pool, id });
    }),
    fuzzed(100),
  );
});

it('a continue token leads on from just after its key', () => {
  fc.assert(
    fc.property(name, name, fc.boolean(), fc.nat(), (namespace, last, isScoped, version) => {
      const place = { resource: SERVICES, namespace: isScoped ? namespace : undefined };
      const token = continueToken(place, String(version), `${namespace}/${last}`);
      expect(parseRead(place, new URLSearchParams({ continue: token }))).toMatchObject({
        currency: { kind: 'exactly', version: String(version) },
        continued: { fromKey: `${namespace}/${last}\0` },
      });
    }),
    fuzzed(100),
  );
});

it("a unit's quoted arguments arrive whole", () => {
  const word = awkwardText.map((text) => text.replaceAll('\n', "'"));
  fc.assert(
    fc.property(fc.array(word, { minLength: 1 }), (words) => {
      const line = words.map((each) => `"${each.replace(/["\\]/g, '\\$&')}"`).join(' \\\r\n  ');
      const { execStart } = readService([`[Service]\r\nExecStart=${line}\r\n`]);
      expect(execStart.map((command) => expandCommand(command, {}))).toEqual([words]);
    }),
    fuzzed(),
  );
});

it('an agent release gives back any files', () => {
  const key = createKey();
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.uint8Array(), fc.boolean()), { minLength: 1 }), (contents) => {
      const files = contents.map(([bytes, executable], index) => ({
        path: index === 0 ? 'main.js' : `lib/${index}`,
        executable,
        content: Buffer.from(bytes),
      }));
      const release = { version: '0.2.0', node: '20.19.0', files };
      expect(readAgentRelease(sealAgentRelease(release, key, 0))).toEqual(release);
    }),
    fuzzed(50),
  );
});
