import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { messagesIn } from '../../../../edge-agent/network/ovn/ovsdb.ts';
import { northboundOf } from '../../../../edge-agent/network/ovn/servers.ts';
import { discoverZone, zoneFile, zoneOf } from '../../../../edge-agent/network/ovn/zone.ts';
import { writeAtomically } from '../../../../lib/runtime/files.ts';
import { fuzzed } from '../../../support/properties.ts';

const subnets = (value: unknown) => ({ 'k8s.ovn.org/node-subnets': JSON.stringify({ default: value }) });
const SUBNET = subnets(['fd00:10:244:1::/64', '10.1.1.0/24']);
const TRANSIT = { 'k8s.ovn.org/node-transit-switch-port-ifaddr': '{"ipv4":"100.88.0.2/16"}' };
const { signal } = new AbortController();

it.each([
  ['one zone, from before zones had names', subnets('10.1.1.0/24'), 'global', false],
  ['one zone', { ...SUBNET, 'k8s.ovn.org/zone-name': 'global' }, 'global', false],
  ['named zones', { ...SUBNET, ...TRANSIT, 'k8s.ovn.org/zone-name': 'east' }, 'east', true],
  ['a zone for each node', { ...SUBNET, ...TRANSIT }, 'n1', true],
])('discovers %s', (_layout, annotations, name, isOneOfMany) => {
  expect(zoneOf('n1', annotations)).toMatchObject({ name, isOneOfMany, subnet: '10.1.1.0/24' });
});

it.each([{}, subnets(['fd00::/64']), subnets(7), { 'k8s.ovn.org/node-subnets': '{' }])('refuses %j', (annotations) => {
  expect(() => zoneOf('n1', annotations)).toThrow(/no IPv4 subnet/);
});

it('goes by what it remembers when the Node cannot be read, and refuses a map that disagrees', async () => {
  const stateDir = await mkdtemp(join(tmpdir(), 'rockpool-ovn-'));
  onTestFinished(() => rm(stateDir, { recursive: true }));
  const offline = (pods: string) =>
    discoverZone({ node: 'n1', stateDir }, [pods], () => Promise.reject(new Error('no uplink')), signal);
  await expect(offline('10.1.1.0/24')).rejects.toThrow(/no uplink.*reach the API server once/);
  await writeAtomically(zoneFile(stateDir), JSON.stringify(zoneOf('n1', SUBNET)));
  expect(await offline('10.1.1.0/24')).toEqual(zoneOf('n1', SUBNET));
  await expect(offline('10.1.2.0/24')).rejects.toThrow(/10\.1\.1\.0\/24, but other pools send it 10\.1\.2\.0\/24/);
});

it.each([
  ['tcp:172.18.0.2:6642', ['tcp:172.18.0.2:6641']],
  ['ssl:10.0.0.1:9642, ssl:10.0.0.2:9642', ['ssl:10.0.0.1:9641', 'ssl:10.0.0.2:9641']],
  ['ssl:ovnkube-db.openshift-ovn-kubernetes.svc.cluster.local:9642', []],
  ['unix:/var/run/ovn/ovnsb_db.sock', []],
  ['', []],
])('finds the northbound servers beside the southbound "%s"', (southbound, northbound) => {
  expect(northboundOf(southbound)).toEqual(northbound);
});

it('tells messages apart wherever the stream is cut, whatever their strings hold', async () => {
  const text = fc.string({ unit: fc.constantFrom('{', '}', '"', '\\', 'a') });
  const anyMessages = fc.array(fc.dictionary(text, fc.oneof(text, fc.dictionary(text, text))));
  await fc.assert(
    fc.asyncProperty(anyMessages, fc.integer({ min: 1, max: 9 }), async (messages, size) => {
      const stream = messages.map((message) => JSON.stringify(message)).join('');
      const chunks = Readable.from(stream.match(new RegExp(`.{1,${size}}`, 'g')) ?? []);
      expect(await Readable.from(messagesIn(chunks)).toArray()).toEqual(messages);
    }),
    fuzzed(40),
  );
});
