import { expect, it } from 'vitest';
import { lostBetween, switchedOffIn } from '../../../cli/pool/losses.ts';
import { withDefaults } from '../../../lib/operator/pool-spec.ts';

it('names what a change switches off, and nothing that it leaves alone', () => {
  const settings = { heartbeatRelay: false, keepPodsWhileDark: '0s', network: { enabled: false } };
  expect(switchedOffIn({ settings })).toEqual(['the network', 'the heartbeat relay', 'the keeping of pods while dark']);
  expect(switchedOffIn({ settings: { metered: false, keepPodsWhileDark: '12h', network: { mtu: 1300 } } })).toEqual([]);
});

it('takes a network that a file leaves out for lost, and not what was off before', () => {
  const before = withDefaults({ settings: { heartbeatRelay: false, network: { enabled: true } } });
  const after = withDefaults({ settings: { heartbeatRelay: false } });
  expect(lostBetween(before, after)).toEqual(['the network']);
  expect([lostBetween(after, after), lostBetween(after, before)]).toEqual([[], []]);
});
