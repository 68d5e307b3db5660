// The tunnel: the kernel's WireGuard where there is one, and wireguard-go otherwise. `wg` speaks to both.
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { keyPath, loadEndpoint, readPublicKey } from '../key.ts';
import { TUNNEL_LINK } from '../names.ts';
import type { Difference, Driver, Tunnel, TunnelPeer } from '../state.ts';
import { command, NoAnswer } from './command.ts';
import { inTurn, NO_DIFFERENCE } from './difference.ts';
import { deleteLink, type Link, readLink, setUpLink } from './links.ts';
import { endWireguardGo, startWireguardGo } from './wireguard-go.ts';

/** WireGuard gives up a session that is older than this. */
const SESSION_SECONDS = 180;
/** A wireguard-go that takes longer to list its peers has hung. */
const ANSWER_MS = 10_000;
/** Hundreds of peers are too many for a command line. This is in memory, so that a full disk stops no failover. */
const PEERS_FILE = `/run/wireguard/${TUNNEL_LINK}.peers`;

export const MAKE_TUNNEL = `ip link add ${TUNNEL_LINK} type wireguard, or else start wireguard-go`;

export interface PeerReading {
  readonly key: string;
  readonly endpoint: string | undefined;
  readonly ranges: readonly string[];
  readonly keepaliveSeconds: number;
  /** Seconds since the last handshake. Undefined if there was none. */
  readonly handshakeAge: number | undefined;
  readonly received: number;
  readonly sent: number;
}

export interface TunnelReading {
  readonly key: string;
  readonly port: number;
  readonly peers: readonly PeerReading[];
}

export function hasSession({ handshakeAge }: PeerReading): boolean {
  return handshakeAge !== undefined && handshakeAge < SESSION_SECONDS;
}

/** The dump starts with the private key, which goes no further than this. */
export function parseDump(dump: string, nowSeconds: number): TunnelReading {
  const [own = [], ...peers] = dump
    .trim()
    .split('\n')
    .map((line) => line.split('\t').map((field) => (field === '(none)' || field === 'off' ? undefined : field)));
  return {
    key: own[1] ?? '',
    port: Number(own[2]),
    peers: peers.map(([key = '', , endpoint, ranges, handshake, received, sent, keepalive]) => ({
      ...{ key, endpoint, received: Number(received), sent: Number(sent) },
      ranges: ranges?.split(',') ?? [],
      keepaliveSeconds: Number(keepalive ?? 0),
      handshakeAge: Number(handshake) > 0 ? Math.max(0, nowSeconds - Number(handshake)) : undefined,
    })),
  };
}

/** Undefined when there is no tunnel, or nothing behind its link. */
export async function readTunnel(signal?: AbortSignal): Promise<TunnelReading | undefined> {
  try {
    const dump = await command('wg', ['show', TUNNEL_LINK, 'dump'], { signal, timeoutMs: ANSWER_MS });
    return parseDump(dump, Math.floor(Date.now() / 1000));
  } catch (error) {
    if (error instanceof Error && /No such device|not supported/.test(error.message)) return undefined;
    throw error;
  }
}

const isInUserspace = ({ linkinfo }: Link): boolean => linkinfo?.info_kind === 'tun';

/** Undefined too if wireguard-go has hung, so that the tunnel is made anew. */
function readUnlessHung(link: Link, signal: AbortSignal): Promise<TunnelReading | undefined> {
  return readTunnel(signal).catch((error: unknown) => {
    if (error instanceof NoAnswer && isInUserspace(link)) return undefined;
    throw error;
  });
}

function removeLink(link: Link | undefined): Difference {
  const { changes, apply } = deleteLink(link);
  return { changes, apply: link && isInUserspace(link) ? () => apply().then(() => endWireguardGo()) : apply };
}

const makeLink: Difference = {
  changes: [MAKE_TUNNEL],
  async apply() {
    await command('ip', ['link', 'add', TUNNEL_LINK, 'type', 'wireguard']).catch(startWireguardGo);
  },
};

/** The lines of a peer's section that differ. WireGuard follows a peer that moves, and is not overruled while it works. */
function settingsFor(peer: TunnelPeer, found: PeerReading | undefined): string[] {
  const endpoint = found && hasSession(found) ? found.endpoint : (peer.endpoint ?? found?.endpoint ?? peer.lastSeenAt);
  const held = new Set(found?.ranges);
  const isSame =
    endpoint === found?.endpoint &&
    peer.keepaliveSeconds === found?.keepaliveSeconds &&
    peer.ranges.length === held.size &&
    peer.ranges.every((range) => held.has(range));
  if (isSame) return [];
  return [
    `PublicKey=${peer.key}`,
    ...(endpoint && endpoint !== found?.endpoint ? [`Endpoint=${endpoint}`] : []),
    `PersistentKeepalive=${peer.keepaliveSeconds}`,
    ...peer.ranges.map((range) => `AllowedIPs=${range}`),
  ];
}

async function removePeers(keys: readonly string[]): Promise<void> {
  if (keys.length > 0) await command('wg', ['set', TUNNEL_LINK, ...keys.flatMap((key) => ['peer', key, 'remove'])]);
}

function configurePeers(tunnel: Tunnel, found: TunnelReading | undefined): Difference {
  const held = new Map(found?.peers.map((peer) => [peer.key, peer]));
  const wanted = new Set(tunnel.peers.map(({ key }) => key));
  const gone = [...held.keys()].filter((key) => !wanted.has(key));
  // An endpoint cannot be unset, so a peer that is no longer to be dialled is made anew.
  const undialled = tunnel.peers.filter(({ key, endpoint }) => !endpoint && held.get(key)?.keepaliveSeconds);
  for (const { key } of undialled) held.delete(key);
  // A peer that gains a range takes it from its last holder in one step, so those that gain go first.
  const gain = ({ key, ranges }: TunnelPeer): number => ranges.length - (held.get(key)?.ranges.length ?? 0);
  const changed = tunnel.peers
    .map((peer) => ({ peer, settings: settingsFor(peer, held.get(peer.key)) }))
    .filter(({ settings }) => settings.length > 0)
    .sort((a, b) => gain(b.peer) - gain(a.peer));
  return {
    changes: [
      ...changed.map(({ peer }) => `wg peer ${peer.key} at ${peer.endpoint ?? 'any address'} for ${peer.ranges}`),
      ...gone.map((key) => `wg peer ${key} remove`),
    ],
    async apply() {
      await mkdir(dirname(PEERS_FILE), { recursive: true });
      await writeFile(PEERS_FILE, changed.map(({ settings }) => `[Peer]\n${settings.join('\n')}\n`).join(''));
      await removePeers(undialled.map(({ key }) => key));
      await command('wg', ['addconf', TUNNEL_LINK, PEERS_FILE]).finally(() => rm(PEERS_FILE, { force: true }));
      await removePeers(gone);
    },
  };
}

async function identify({ port }: Tunnel, found: TunnelReading | undefined, stateDir: string): Promise<Difference> {
  if (found?.port === port && found.key === (await readPublicKey(stateDir))) return NO_DIFFERENCE;
  const settings = ['set', TUNNEL_LINK, 'listen-port', `${port}`, 'private-key', keyPath(stateDir)];
  return {
    changes: [`wg ${settings.join(' ')}`],
    async apply() {
      await loadEndpoint(stateDir);
      await command('wg', settings);
    },
  };
}

export function tunnelDriver(stateDir: string): Driver {
  return {
    name: 'tunnel',
    concern: ({ tunnel }) => tunnel,
    async compare({ tunnel }, signal) {
      const link = await readLink(TUNNEL_LINK, signal);
      if (!tunnel) return removeLink(link);
      const found = link && (await readUnlessHung(link, signal));
      return inTurn(
        found ? NO_DIFFERENCE : inTurn(deleteLink(link), makeLink),
        await identify(tunnel, found, stateDir),
        await setUpLink(TUNNEL_LINK, tunnel.mtu, found && link),
        configurePeers(tunnel, found),
      );
    },
  };
}
