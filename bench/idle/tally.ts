// Shares out every byte on one router's uplink among the purposes that it served. A packet's headers go with what it
// carried, and an acknowledgement with what it acknowledged.
import { sum } from '../figures.ts';
import type { Recording } from './exchange.ts';
import type { Packet, Segment } from './packets.ts';
import { type Dissector, type Errand, http2, mqtt, type Part, PING_FRAME_BYTES, type Purpose } from './purposes.ts';
import { Frames, Reassembly } from './streams.ts';
import { Eavesdropper, type KeyLog, measureRecord, parseKeyLog, RECORD_OVERHEAD, type Side } from './tls.ts';

export interface Tally {
  readonly total: number;
  readonly byPurpose: Partial<Record<Purpose, number>>;
}

/** An empty packet that follows no data this closely is TCP's own. */
const ACK_WITHIN_MS = 1000;

function direction() {
  return { bytes: new Reassembly(), records: new Frames(measureRecord), owed: 0 };
}

class Conversation {
  readonly charges: Part[] = [];
  readonly #sides = { client: direction(), server: direction() };
  readonly #tls: Eavesdropper;
  #last: Errand = { purpose: 'TLS handshakes' };
  #lastAt = 0;

  constructor(
    keys: KeyLog,
    private readonly dissect: Dissector | undefined,
  ) {
    this.#tls = new Eavesdropper(keys);
  }

  /** `cost` is 0 outside the window, where a packet is still needed to make sense of later ones. */
  hear(side: Side, segment: Segment, at: number, cost: number): void {
    const own = this.#sides[side];
    const bytes = own.bytes.push(segment);
    if (segment.opens || segment.payload.length > 0) this.#lastAt = at;
    if (bytes.length === 0) {
      const errand: Errand = at - this.#lastAt < ACK_WITHIN_MS ? this.#last : { purpose: 'TCP keep-alives' };
      this.charges.push({ errand, bytes: cost });
      return;
    }
    own.owed += cost;
    const parts = [...own.records.push(bytes)].flatMap((record) => this.#partsOf(side, record));
    const size = sum(parts.map((part) => part.bytes));
    for (const { errand, bytes } of parts) {
      this.charges.push({ errand, bytes: (own.owed * bytes) / size });
      this.#last = errand;
    }
    if (size > 0) own.owed = 0;
  }

  #partsOf(side: Side, record: Buffer): Part[] {
    const whole = (purpose: Purpose): Part[] => [{ errand: { purpose }, bytes: record.length }];
    const contents = this.#tls.open(side, record);
    if (contents === 'handshake') return whole('TLS handshakes');
    // kubelet and its kin log no keys, but their pings have a size of their own.
    if (contents === 'sealed')
      return whole(record.length === RECORD_OVERHEAD + PING_FRAME_BYTES ? 'HTTP/2 pings' : 'not read');
    return this.dissect?.(side, contents) ?? whole('not read');
  }
}

export function tally(packets: Iterable<Packet>, router: string, recording: Omit<Recording, 'routers'>): Tally {
  const { window, ports } = recording;
  const keys = parseKeyLog(recording.keys);
  const protocols = new Map([
    [ports.apiServer, http2],
    [ports.broker, mqtt],
  ]);
  const open = new Map<string, Conversation>();
  const conversations: Conversation[] = [];
  let total = 0;
  for (const { at, source, target, bytes, tcp } of packets) {
    if (source !== router && target !== router) continue;
    const cost = at >= window.from && at < window.until ? bytes : 0;
    total += cost;
    if (!tcp) continue;
    const side = source === router ? 'client' : 'server';
    const [near, far] = side === 'client' ? [tcp.sourcePort, tcp.targetPort] : [tcp.targetPort, tcp.sourcePort];
    if (tcp.opens && side === 'client') {
      const conversation = new Conversation(keys, protocols.get(far)?.());
      open.set(`${near} ${far}`, conversation);
      conversations.push(conversation);
    }
    open.get(`${near} ${far}`)?.hear(side, tcp, at, cost);
  }

  const byPurpose: Tally['byPurpose'] = {};
  for (const { errand, bytes } of conversations.flatMap(({ charges }) => charges))
    if (errand.purpose !== 'not read') byPurpose[errand.purpose] = (byPurpose[errand.purpose] ?? 0) + bytes;
  return { total, byPurpose: { ...byPurpose, 'not read': total - sum(Object.values(byPurpose)) } };
}
