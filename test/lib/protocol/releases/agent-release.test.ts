import { describe, expect, it } from 'vitest';
import { openAgentList, runsOn, sealAgentList } from '../../../../lib/protocol/releases/agent-list.ts';
import {
  agentRefOf,
  openListedAgentRelease,
  readAgentRelease,
  sealAgentRelease,
} from '../../../../lib/protocol/releases/agent-release.ts';
import { createKey, rotateKey } from '../../../../lib/protocol/releases/keys.ts';
import { digestOf, sealBytes } from '../../../../lib/protocol/releases/signed-file.ts';
import { sealVersionList } from '../../../../lib/protocol/releases/version-list.ts';
import { deriveClusterKey } from '../../../../lib/protocol/signatures.ts';
import { openAgentOrders, packAgentOrders } from '../../../../lib/protocol/versions/agent-assignment.ts';

const key = createKey();
const release = {
  version: '0.2.0',
  node: '20.19.0',
  files: [
    { path: 'main.js', executable: true, content: Buffer.from('one\ntwo\n') },
    { path: 'empty', executable: false, content: Buffer.alloc(0) },
    { path: 'prebuilds/linux-x64/store.node', executable: false, content: Buffer.of(0, 10, 255) },
  ],
};
const bytes = sealAgentRelease(release, key);
const ref = agentRefOf(release, bytes);
const list = { sequence: 3, agents: { stable: { current: ref } } };

describe('an agent release', () => {
  it('opens to the same files through a list of a later key', () => {
    const { signers } = openAgentList(sealAgentList(list, rotateKey(key)), [key.publicKey]);
    expect(openListedAgentRelease(bytes, ref, signers)).toEqual(release);
  });

  it('is refused with other bytes, another signer or another version than the list says', () => {
    const signers = [key.publicKey];
    expect(() => openListedAgentRelease(bytes.subarray(1), ref, signers)).toThrow(/digest/);
    expect(() => openListedAgentRelease(bytes, ref, [createKey().publicKey])).toThrow(/unknown key/);
    expect(() => openListedAgentRelease(bytes, { ...ref, version: '0.3.0' }, signers)).toThrow(/listed as 0\.3\.0/);
  });

  const signedWith = (path: string, size = 0): Buffer => {
    const files = [
      { path: 'main.js', size: 0, executable: true },
      { path, size, executable: false },
    ];
    return sealBytes('agent release', Buffer.from(`${JSON.stringify({ ...release, files })}\n`), key, 1);
  };

  it.each(['../up', '/abs', 'a/../../up', 'a//b', 'a\\b', '', 'main.js', 'main.js/under'])(
    'is refused, though signed, with a second file at "%s"',
    (path) => expect(() => readAgentRelease(signedWith(path))).toThrow(/malformed/),
  );

  it('is refused if a file is shorter than listed', () => {
    expect(readAgentRelease(signedWith('short')).files).toHaveLength(2);
    expect(() => readAgentRelease(signedWith('short', 1))).toThrow(/listed sizes/);
  });

  it('runs on its Node.js and later ones', () => {
    const versions = ['18.20.9', '20.9.0', '20.19.0', '20.19.1', '22.0.0-pre'];
    expect(versions.map((version) => runsOn(ref, version))).toEqual([false, false, true, true, true]);
  });
});

describe("a pool's orders", () => {
  const clusterKey = deriveClusterKey('secret', 'uid');
  const signed = sealAgentList(list, key);
  const terms = { generation: 1, stamp: 1, channel: 'stable', take: 'current', attempt: 0 } as const;
  const orders = { assignment: { ...terms, pool: 'shop', list: digestOf(signed) }, list: signed };

  it('fit in a kilobyte', () => {
    expect(packAgentOrders(orders, clusterKey).length).toBeLessThan(1024);
  });

  it('hold only for their own cluster, pool and list', () => {
    const packed = packAgentOrders(orders, clusterKey);
    expect(openAgentOrders(packed, clusterKey, 'shop')).toEqual(orders);
    expect(() => openAgentOrders(packed, deriveClusterKey('secret', 'other'), 'shop')).toThrow(/signature/);
    expect(() => openAgentOrders(packed, clusterKey, 'other')).toThrow(/for pool "shop"/);
    const swapped = packAgentOrders({ ...orders, list: sealAgentList({ ...list, sequence: 2 }, key) }, clusterKey);
    expect(() => openAgentOrders(swapped, clusterKey, 'shop')).toThrow(/another list/);
  });

  it('name no agent unless a pinned key signed them as an agent list', () => {
    expect(() => openAgentList(signed, [createKey().publicKey])).toThrow(/never trusted/);
    const whole = sealVersionList({ ...list, channels: {}, common: [] }, key);
    expect(() => openAgentList(whole, [key.publicKey])).toThrow(/not a Rockpool agent list/);
  });
});
