// A member that is faulty in the ways that the third promise is about. It holds back the heartbeats of nodes that are
// cut off, to offer them late or with a newer tick, and it alters the feed and the pulses that it passes on.
import type { Beat } from '../../../lib/protocol/beat.ts';
import { encodeMessage } from '../../../lib/protocol/envelope.ts';
import { START, world } from '../engine/world.ts';

const PASSED_ON = ['entry', 'entries', 'snapshot', 'pulse'];

/** How long it holds back a heartbeat that it means to use once the node has died. */
export const HOARD_MS = 60_000;

export function makeLiar(to: 'the cloud' | 'everyone'): (bytes: Buffer) => Buffer {
  const hoard: Beat[] = [];
  const lieInReport = (bytes: Buffer): Buffer => {
    const end = bytes.indexOf('\n');
    const report = JSON.parse(bytes.toString('utf8', 1, end));
    if (report.type !== 'renew' && report.type !== 'claim') return bytes;
    // A metered pool's beats are in the body, which nothing compresses here.
    const beats: Beat[] = end + 1 < bytes.length ? JSON.parse(bytes.toString('utf8', end + 1)) : (report.beats ?? []);
    hoard.push(...beats.filter(({ uplink }) => !uplink));
    const now = Math.round(START + world.now);
    const late = hoard.filter(({ tick }) => now - tick > HOARD_MS).slice(-1);
    const forged = hoard.slice(-1).map((beat) => ({ ...beat, tick: now - 1000 }));
    if (late.length > 0) world.reached.add('a late heartbeat');
    return encodeMessage({ ...report, beats: [...beats.filter(({ uplink }) => uplink), ...late, ...forged] });
  };
  const lieToPeer = (frame: Buffer): Buffer => {
    const end = frame.indexOf('\n', 5) + 1;
    if (end === frame.length || !PASSED_ON.includes(JSON.parse(frame.toString('utf8', 5, end)).type)) return frame;
    world.reached.add('an altered message');
    const altered = Buffer.from(frame);
    const port = altered.lastIndexOf('"port":');
    altered[port < 0 ? world.noise.whole(end, frame.length - 1) : port + 7] = 0x39;
    return altered;
  };
  // A frame on the LAN starts with its length, and a message to the cloud with its version.
  return (bytes) => (bytes[0] !== 0 ? lieInReport(bytes) : to === 'everyone' ? lieToPeer(bytes) : bytes);
}
