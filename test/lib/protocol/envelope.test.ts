import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  decodeMessage,
  encodeMessage,
  joinParts,
  PartReader,
  ProtocolError,
  splitParts,
} from '../../../lib/protocol/envelope.ts';
import { cloudMessageSchema, encodeCloudMessage, type Report, reportSchema } from '../../../lib/protocol/messages.ts';
import { MAX_POOL_SIZE } from '../../../lib/protocol/names.ts';
import { MAX_MESSAGE_BYTES } from '../../../lib/protocol/topics.ts';
import { awkwardText, cuts, cutUp, fuzzed, withBitFlipped } from '../../support/properties.ts';

const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));

describe('a message', () => {
  it('comes back with any text and any body', () => {
    fc.assert(
      fc.property(awkwardText, bytes, (reason, body) => {
        const encoded = encodeCloudMessage({ type: 'refusal', reason }, body);
        expect(decodeMessage(encoded, cloudMessageSchema)).toEqual({ type: 'refusal', reason, body });
      }),
      fuzzed(),
    );
  });

  it("is read without a newer release's fields", () => {
    const newer = { type: 'head', seq: 3, colour: 'red' };
    expect(decodeMessage(encodeMessage(newer), cloudMessageSchema)).toEqual({
      type: 'head',
      seq: 3,
      body: Buffer.of(),
    });
  });

  it('is refused when cut short, and fails in no other way when damaged', () => {
    const whole = encodeCloudMessage({ type: 'pulse', re: 12 });
    for (let end = 0; end < whole.length; end++) {
      expect(() => decodeMessage(whole.subarray(0, end), cloudMessageSchema)).toThrow(ProtocolError);
    }
    for (let bit = 0; bit < whole.length * 8; bit++) {
      try {
        decodeMessage(withBitFlipped(whole, bit), cloudMessageSchema);
      } catch (error) {
        expect(error).toBeInstanceOf(ProtocolError);
      }
    }
  });

  it('fits the broker as the largest report that there can be', () => {
    const [node, most] = ['n'.repeat(253), Number.MAX_SAFE_INTEGER];
    const beat = { node, tick: most, count: most, uplink: false, ready: false, signature: 'A'.repeat(88) };
    const lists = { gone: Array(MAX_POOL_SIZE).fill(node), beats: Array(MAX_POOL_SIZE).fill(beat) };
    const report: Report = { type: 'renew', id: most, epoch: most, roster: most, ...lists };
    expect(encodeMessage(report).length).toBeLessThan(MAX_MESSAGE_BYTES);
    expect(decodeMessage(encodeMessage(report), reportSchema)).toMatchObject(report);
  });
});

describe('parts', () => {
  it('come back whole and in order wherever they are cut', () => {
    fc.assert(
      fc.property(fc.array(bytes), cuts, (parts, places) => {
        const reader = new PartReader(40);
        expect(cutUp(joinParts(parts), places).flatMap((chunk) => reader.push(chunk))).toEqual(parts);
        expect(splitParts(joinParts(parts))).toEqual(parts);
      }),
      fuzzed(),
    );
  });

  it('are refused when they end early', () => {
    const whole = joinParts([Buffer.from('abcdef')]);
    for (let end = 1; end < whole.length; end++)
      expect(() => splitParts(whole.subarray(0, end))).toThrow(ProtocolError);
  });

  it('are refused by their stated length, before they are held', () => {
    expect(() => new PartReader(1024).push(Buffer.of(255, 255, 255, 255))).toThrow('over the limit of 1024');
  });
});
