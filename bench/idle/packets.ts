// Reads the IPv4 packets in a capture that tcpdump made of an Ethernet link on this machine.

export interface Segment {
  readonly sourcePort: number;
  readonly targetPort: number;
  readonly seq: number;
  readonly opens: boolean;
  readonly payload: Buffer;
}

export interface Packet {
  /** In milliseconds since 1970. */
  readonly at: number;
  readonly source: string;
  readonly target: string;
  /** From the IP header on, which is what a carrier counts. */
  readonly bytes: number;
  readonly tcp: Segment | undefined;
}

const [FILE_HEADER, RECORD_HEADER, ETHERNET_HEADER] = [24, 16, 14];
const [MAGIC, IPV4, TCP, SYN] = [0xa1b2c3d4, 0x0800, 6, 0x02];

function segmentOf(tcp: Buffer): Segment {
  return {
    sourcePort: tcp.readUInt16BE(0),
    targetPort: tcp.readUInt16BE(2),
    seq: tcp.readUInt32BE(4),
    opens: (tcp.readUInt8(13) & SYN) !== 0,
    payload: tcp.subarray(4 * (tcp.readUInt8(12) >> 4)),
  };
}

export function* readPackets(capture: Buffer): Generator<Packet> {
  if (capture.readUInt32LE(0) !== MAGIC) throw new Error('the capture is not a little-endian pcap file');
  for (let offset = FILE_HEADER; offset + RECORD_HEADER <= capture.length; ) {
    const at = 1000 * capture.readUInt32LE(offset) + capture.readUInt32LE(offset + 4) / 1000;
    const start = offset + RECORD_HEADER;
    offset = start + capture.readUInt32LE(offset + 8);
    if (offset > capture.length || capture.readUInt16BE(start + 12) !== IPV4) continue;
    const ip = capture.subarray(start + ETHERNET_HEADER, offset);
    const bytes = ip.readUInt16BE(2);
    const tcp = ip[9] === TCP ? segmentOf(ip.subarray(4 * (ip.readUInt8(0) & 0x0f), bytes)) : undefined;
    yield { at, source: ip.subarray(12, 16).join('.'), target: ip.subarray(16, 20).join('.'), bytes, tcp };
  }
}
