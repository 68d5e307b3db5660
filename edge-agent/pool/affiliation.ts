// This node's tie to its pool, which may not exist yet: the proxy serves before the node has enrolled.

import { isMetered, type Roster } from '../../lib/protocol/roster.ts';
import { DEFAULT_GRACE_SECONDS, type Timing, timingFor } from '../../lib/protocol/timing.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import type { Membership } from './membership.ts';
import type { Pool } from './pool.ts';

export class Affiliation {
  readonly rosterChanged = new Notifier();
  pool: Pool | undefined;
  membership: Membership | undefined;

  readonly roster = (): Roster | undefined => this.membership?.roster;

  readonly timing = (): Timing => timingFor(this.roster()?.graceSeconds ?? DEFAULT_GRACE_SECONDS);

  readonly isMetered = (): boolean => {
    const settings = this.roster()?.settings;
    return settings !== undefined && isMetered(settings);
  };

  adopt(membership: Membership, signal: AbortSignal): Membership {
    this.membership = membership;
    membership.changed.subscribe(() => this.rosterChanged.notify(), signal);
    this.rosterChanged.notify();
    return membership;
  }
}
