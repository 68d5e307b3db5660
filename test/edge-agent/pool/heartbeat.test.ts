import { createPrivateKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { Heartbeat, type Vitals } from '../../../edge-agent/pool/heartbeat.ts';
import { gatherTidings, isNews, reportFields } from '../../../edge-agent/pool/tidings.ts';
import { generateKey } from '../../../lib/pki/certificates.ts';
import { type Beat, isGenuine, signBeat } from '../../../lib/protocol/beat.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';

const key = createPrivateKey(generateKey());
const pulse = { pool: 'leeds', tick: 1000, epoch: 1 };
const connected: Vitals = { alive: true, unheard: false, mayRide: false, uplink: true, ready: true };
const cut: Vitals = { ...connected, unheard: true, uplink: false };

describe('a heartbeat', () => {
  it('is made only for a live kubelet that is not heard, or that the cloud still takes for cut off', () => {
    const heartbeat = new Heartbeat('a', { signingKey: key });
    expect(heartbeat.current(connected, pulse)).toBeUndefined();
    expect(heartbeat.current({ ...cut, alive: false }, pulse)).toBeUndefined();
    expect(heartbeat.current(cut, undefined)).toBeUndefined();
    expect(heartbeat.current(cut, pulse)).toSatisfy((beat: Beat) => !beat.uplink && isGenuine(beat, key));
    expect(heartbeat.current(connected, { ...pulse, relayed: ['a'] })).toMatchObject({ uplink: true });
  });

  it('rides for a connected kubelet only while that lives, and leaves its status to it', () => {
    const heartbeat = new Heartbeat('a', { signingKey: key });
    const riding = { ...connected, mayRide: true };
    expect(heartbeat.current(riding, pulse)).toMatchObject({ uplink: true, ready: undefined });
    expect(heartbeat.current({ ...riding, uplink: false }, pulse)).toMatchObject({ uplink: false, ready: true });
    expect(heartbeat.current({ ...riding, alive: false }, pulse)).toBeUndefined();
  });

  it('is the same until there is something new, and then is later', () => {
    const heartbeat = new Heartbeat('a', { signingKey: key });
    expect(heartbeat.current(cut, pulse)).toBe(heartbeat.current(cut, pulse));
    expect(heartbeat.current({ ...cut, ready: false }, pulse)).toMatchObject({ tick: 1000, count: 1, ready: false });
    expect(heartbeat.current(cut, { ...pulse, tick: 2000 })).toMatchObject({ tick: 2000, count: 0 });
  });
});

describe('tidings', () => {
  const beat = signBeat({ node: 'a', tick: 0, count: 0, uplink: false, ready: true }, key);

  it("count a silent kubelet as gone, and carry no peer's beat for another", () => {
    const present = [
      { node: 'a', kubelet: true, beat },
      { node: 'b', kubelet: true, beat },
      { node: 'c', kubelet: false, beat: { ...beat, node: 'c' } },
    ];
    expect(gatherTidings(['a', 'b', 'c', 'd'], present)).toEqual({ gone: ['c', 'd'], beats: [beat] });
    expect(JSON.stringify(reportFields({ gone: [], beats: [] }))).toBe('{}');
  });

  it.each<[string, string[], Beat[], boolean]>([
    ['the next tick', [], [{ ...beat, tick: 10_000 }], false],
    ['a beat that has stopped', [], [], false],
    ['a member that is gone', ['b'], [beat], true],
    ['a first beat', [], [beat, { ...beat, node: 'b' }], true],
    ['an uplink that is back', [], [{ ...beat, uplink: true }], true],
    ['a change of readiness', [], [{ ...beat, ready: false }], true],
    ['a tick after a long silence', [], [{ ...beat, tick: 60_000 }], true],
  ])('tell whether %s is news', (_, gone, beats, news) => {
    expect(isNews({ gone, beats }, { gone: [], beats: [beat] }, timingFor(50))).toBe(news);
  });
});
