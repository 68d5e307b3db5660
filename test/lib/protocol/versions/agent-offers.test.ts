import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { onChannel } from '../../../../lib/protocol/releases/agent-list.ts';
import { agentSideOf, withPreviousAgents } from '../../../../lib/protocol/versions/agent-offers.ts';
import { agentRef } from '../../../functions/rollouts/agent-story.ts';

const CHANNELS = ['stable', 'candidate', 'constructor'];
const sides = fc.dictionary(fc.constantFrom(...CHANNELS), fc.constantFrom('0.1.0', '0.2.0', '0.3.0').map(agentRef));

describe("a list's agents", () => {
  it('move each channel from what it had to what is wanted, and leave it there if nothing is', () => {
    fc.assert(
      fc.property(sides, sides, (wanted, baseline) => {
        const offers = withPreviousAgents(wanted, baseline) ?? {};
        for (const channel of CHANNELS) {
          const had = onChannel(baseline, channel);
          expect(onChannel(offers, channel)?.previous).toEqual(had);
          expect(onChannel(offers, channel)?.current).toEqual(onChannel(wanted, channel) ?? had);
        }
      }),
    );
  });

  it('come out the same when the cloud works them out again', () => {
    fc.assert(
      fc.property(sides, sides, (wanted, baseline) => {
        const offers = withPreviousAgents(wanted, baseline);
        expect(withPreviousAgents(agentSideOf(offers, 'current'), baseline)).toEqual(offers);
      }),
    );
  });
});
