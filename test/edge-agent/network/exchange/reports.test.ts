import { networkInterfaces } from 'node:os';
import { expect, test, vi } from 'vitest';
import { reportOf } from '../../../../edge-agent/network/exchange/reports.ts';

vi.mock('node:os');

const PRIVATE = ['127.0.0.1', '192.168.1.11', '100.64.0.9', '169.254.2.1'];

test.each([
  ['auto', [...PRIVATE, '203.0.113.7'], '203.0.113.7'],
  ['auto', PRIVATE, undefined],
  ['198.51.100.9', ['203.0.113.7'], undefined],
])('with the setting %s, a node whose own links have %j reports the public address %s', (setting, held, wanted) => {
  vi.mocked(networkInterfaces).mockReturnValue({ eth0: held.map((address) => ({ family: 'IPv4', address })) });
  const link = {
    membership: { roster: { settings: { network: { publicAddresses: { hub: setting } } } } },
    identity: { enrolment: { node: 'hub' } },
  };
  expect(reportOf(link, { key: '', port: 1 }, { role: 'active', problems: [] }).publicAddress).toBe(wanted);
});
