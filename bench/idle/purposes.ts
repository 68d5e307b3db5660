// Says what each frame of HTTP/2 or MQTT was for.
import { Frames, type Measure } from './streams.ts';
import type { Side } from './tls.ts';

export const PURPOSES = [
  'Leases',
  'Node status',
  'bookmarks',
  'other watch events',
  'watch re-opens',
  'access reviews',
  'other requests',
  'HTTP/2 pings',
  'reports',
  'pulses',
  'notes',
  'other messages',
  'MQTT keep-alives',
  'TCP keep-alives',
  'TLS handshakes',
  'not read',
] as const;
export type Purpose = (typeof PURPOSES)[number];

/** A request's purpose may show only in its answer, so it is read once the capture has been. */
export interface Errand {
  purpose: Purpose;
}

export interface Part {
  readonly errand: Errand;
  readonly bytes: number;
}

/** Gives the frames that these bytes complete. */
export type Dissector = (side: Side, bytes: Buffer) => Part[];

function dissector(measure: Measure, errandOf: (frame: Buffer) => Errand): Dissector {
  const frames = { client: new Frames(measure), server: new Frames(measure) };
  return (side, bytes) =>
    [...frames[side].push(bytes)].map((frame) => ({ errand: errandOf(frame), bytes: frame.length }));
}

function firstMatch(signs: readonly (readonly [RegExp, Purpose])[], bytes: Buffer): Purpose | undefined {
  const text = bytes.toString('latin1', 0, 256);
  return signs.find(([sign]) => sign.test(text))?.[1];
}

const PREFACE = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n';
const [FRAME_HEADER, DATA, PING] = [9, 0, 6];
export const PING_FRAME_BYTES = FRAME_HEADER + 8;

const EVENTS = [
  [/^\{"type":"BOOKMARK"/, 'bookmarks'],
  [/^\{"type":"[A-Z]+"/, 'other watch events'],
] as const;
const BODIES = [
  [/coordination\.k8s\.io/, 'Leases'],
  [/SubjectAccessReview|resourceAttributes/, 'access reviews'],
  [/^\{"kind":"Node"/, 'Node status'],
] as const;

/** Headers are compressed against all that came before, so a request is known by its bodies. */
export function http2(): Dissector {
  const isPreface = (bytes: Buffer): boolean => bytes.toString('latin1', 0, 3) === 'PRI';
  const measure: Measure = (bytes) => {
    if (bytes.length < FRAME_HEADER) return undefined;
    return isPreface(bytes) ? PREFACE.length : FRAME_HEADER + bytes.readUIntBE(0, 3);
  };
  const streams = new Map<number, { readonly request: Errand; event?: Errand }>();
  let last: Errand = { purpose: 'TLS handshakes' };
  const errandOf = (frame: Buffer): Errand => {
    if (frame[3] === PING) return { purpose: 'HTTP/2 pings' };
    const id = isPreface(frame) ? 0 : frame.readUInt32BE(5);
    if (id === 0) return last;
    // Only a watch can have no body either way.
    const stream = streams.get(id) ?? { request: { purpose: 'watch re-opens' } };
    streams.set(id, stream);
    const body = frame.subarray(FRAME_HEADER);
    if (frame[3] !== DATA || body.length === 0) return stream.request;
    const event = firstMatch(EVENTS, body);
    if (event) stream.event = { purpose: event };
    if (stream.event) return stream.event;
    const { request } = stream;
    request.purpose =
      firstMatch(BODIES, body) ?? (request.purpose === 'watch re-opens' ? 'other requests' : request.purpose);
    return request;
  };
  return dissector(measure, (frame) => {
    const errand = errandOf(frame);
    if (frame[3] !== PING) last = errand;
    return errand;
  });
}

const [PINGREQ, PINGRESP] = [0xc0, 0xd0];
const MESSAGES = [
  [/\{"type":"(renew|claim|poll)"/, 'reports'],
  [/\{"type":"pulse"/, 'pulses'],
  [/\{"type":"note[sd]"/, 'notes'],
] as const;

const measureMqtt: Measure = (bytes) => {
  let length = 0;
  for (const [index, byte] of bytes.subarray(1, 5).entries()) {
    length += (byte & 0x7f) << (7 * index);
    if (byte < 0x80) return 2 + index + length;
  }
  return undefined;
};

export function mqtt(): Dissector {
  return dissector(measureMqtt, (frame) => {
    if (frame[0] === PINGREQ || frame[0] === PINGRESP) return { purpose: 'MQTT keep-alives' };
    return { purpose: firstMatch(MESSAGES, frame) ?? 'other messages' };
  });
}
