import { readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parseDump } from '../../../edge-agent/network/kernel/wireguard.ts';
import { keyPath, loadEndpoint } from '../../../edge-agent/network/key.ts';
import { withLivePeers } from '../../../edge-agent/network/learned.ts';
import { endpointSchema } from '../../../lib/protocol/network/map.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { mapOf } from './situations.ts';

describe("a node's WireGuard key", () => {
  it('is made once, for its owner alone, however many ask at the same time', async () => {
    const folder = await scratchFolder();
    const endpoints = await Promise.all([1, 2, 3].map(() => loadEndpoint(folder)));
    expect(endpoints).toEqual(Array(3).fill(endpointSchema.parse(await loadEndpoint(folder))));
    expect((await stat(keyPath(folder))).mode & 0o777).toBe(0o600);
    expect(await readdir(dirname(keyPath(folder)))).toEqual(['wireguard.key']);
    expect(await readFile(keyPath(folder), 'utf8')).not.toContain(endpoints[0]?.key);
  });

  it('is replaced when it is damaged', async () => {
    const folder = await scratchFolder();
    const old = await loadEndpoint(folder);
    await writeFile(keyPath(folder), '\0\0\0');
    const renewed = await loadEndpoint(folder);
    expect(renewed.key).not.toBe(old.key);
    expect(await loadEndpoint(folder)).toEqual(renewed);
  });

  it('is left out of what is read back from the tunnel', () => {
    const dump = 'SECRET\tpublic\t51871\toff\npeer\tSECRET\t198.18.0.1:5\t10.2.0.0/16,241.0.0.1/32\t990\t1\t2\t25\n';
    const reading = parseDump(dump, 1000);
    expect(JSON.stringify(reading)).not.toContain('SECRET');
    expect(reading).toMatchObject({ key: 'public', peers: [{ handshakeAge: 10, keepaliveSeconds: 25 }] });
  });
});

describe("a neighbour's LAN address", () => {
  const lan = { n2: '192.168.1.12', n3: '192.168.1.13' };

  it('is kept while its agent is away, and dropped when it leaves the map', () => {
    expect(withLivePeers({ ...lan, n9: '192.168.1.19' }, [], mapOf())).toEqual(lan);
  });

  it('is dropped when DHCP has given it to another node', () => {
    expect(withLivePeers(lan, [{ node: 'n2', address: '::ffff:192.168.1.13' }], mapOf())).toEqual({ n2: lan.n3 });
  });

  it('is not replaced by that of a connection that has just closed, which has none', () => {
    expect(withLivePeers(lan, [{ node: 'n2', address: '' }], mapOf())).toEqual(lan);
  });
});
