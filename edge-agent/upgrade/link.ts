// What upgrades need of the node's place in its pool.
import type { Pulse } from '../../lib/protocol/pulse.ts';
import type { Identity } from '../host/identity.ts';
import type { Role } from '../pool/election.ts';
import type { MemberLink } from '../pool/link.ts';

type Subscription = (event: 'pulse', listener: (pulse: Pulse, issuedAt: number) => void) => unknown;

export interface UpgradeLink extends Pick<MemberLink, 'peers' | 'cloud' | 'timing' | 'log'> {
  readonly identity: Pick<Identity, 'clusterKey' | 'enrolment'>;
  readonly membership: Pick<MemberLink['membership'], 'roster'>;
  readonly session: Pick<MemberLink['session'], 'connected' | 'ask'>;
  readonly reporter: { readonly role: Role; readonly on: Subscription; readonly off: Subscription };
}
