import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { isWindowOpen } from '../../../../lib/protocol/versions/agent-assignment.ts';
import { checkedWindowSchema, openingAt } from '../../../../lib/protocol/versions/window-times.ts';
import { fuzzed } from '../../../support/properties.ts';

function opening(window: string, time: string): string {
  const { opensAt = 0, closesAt = 0 } = openingAt(window, Date.parse(`2026-${time}Z`)) ?? {};
  return [opensAt, closesAt].map((at) => new Date(at).toISOString().slice(5, 16)).join(' ');
}

describe('a maintenance window', () => {
  it.each([
    ['opens later today', '02:00-04:00 UTC', '01-05T01:59', '01-05T02:00 01-05T04:00'],
    ['is over at its closing minute', '02:00-04:00 UTC', '01-05T04:00', '01-06T02:00 01-06T04:00'],
    ['belongs to the day on which it opens', 'Fri 22:00-04:00 UTC', '01-10T03:00', '01-09T22:00 01-10T04:00'],
    ['waits a week', 'monday 2:00-4:00 utc', '01-05T05:00', '01-12T02:00 01-12T04:00'],
    ['runs through the weekend', 'Sat-Mon,Wed 00:00-24:00 UTC', '01-06T05:00', '01-07T00:00 01-08T00:00'],
    ["follows the zone's weekday", 'Tue 01:00-02:00 Pacific/Auckland', '01-05T00:00', '01-05T12:00 01-05T13:00'],
    ['follows an odd offset', '01:00-02:00 Asia/Kathmandu', '01-05T00:00', '01-05T19:15 01-05T20:15'],
    ['is shorter in spring', '22:00-04:00 Europe/Berlin', '03-28T12:00', '03-28T21:00 03-29T02:00'],
    ['is longer in autumn', '22:00-04:00 Europe/Berlin', '10-24T12:00', '10-24T20:00 10-25T03:00'],
    ['still opens in a skipped hour', '02:00-03:00 America/New_York', '03-08T00:00', '03-08T07:00 03-08T08:00'],
    ['opens once in a repeated hour', '01:15-01:45 America/New_York', '11-01T05:50', '11-02T06:15 11-02T06:45'],
  ])('%s', (_name, window, time, expected) => {
    expect(opening(window, time)).toBe(expected);
  });

  it("is open exactly when the zone's clocks show a time in it", () => {
    const zones = fc.constantFrom('America/Santiago', 'Australia/Lord_Howe', 'Europe/London', 'Pacific/Kiritimati');
    const ticks = fc.integer({ min: Date.parse('2026-01-01'), max: Date.parse('2030-01-01') });
    const holds = (timeZone: string, tick: number): void => {
      const shown = new Date(tick).toLocaleString('en-GB', { timeZone, weekday: 'short', hour: '2-digit' });
      const window = openingAt(`Fri-Sun 06:00-20:00 ${timeZone}`, tick);
      expect(window?.closesAt).toBeGreaterThan(tick);
      expect(isWindowOpen({ window }, tick)).toBe(/(Fri|Sat|Sun),? (0[6-9]|1\d)/.test(shown));
    };
    fc.assert(fc.property(zones, ticks, holds), fuzzed(300));
  });

  it.each([
    ['22:00-04:00', /times and a zone/],
    ['Mo-Fr 22:00-04:00 UTC', /the days "Mo-Fr"/],
    ['Mon, 22:00-04:00 UTC', /the days/],
    ['22:00-25:00 UTC', /close by 24:00/],
    ['22:60-23:00 UTC', /between 00:00 and 23:59/],
    ['02:00-02:00 UTC', /00:00-24:00/],
    ['02:00-03:00 Europe/Berln', /unknown time zone "Europe\/Berln"/],
    [1320, /must be text/],
  ])('cannot be %s', (text, message) => {
    expect(checkedWindowSchema.safeParse(text).error?.issues.map((issue) => issue.message)).toEqual([
      expect.stringMatching(message),
    ]);
  });
});
