// What a part of the agent gets of the node's place in its pool, for as long as the node takes part.
import type { KubeClient } from '../../lib/kube/client.ts';
import type { CloudSession } from '../../lib/link/session.ts';
import type { Dial } from '../../lib/net/dial.ts';
import type { OriginOptions } from '../../lib/net/http.ts';
import type { BlobLink } from '../../lib/protocol/messages.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import type { Identity } from '../host/identity.ts';
import type { Peers } from '../peers/peers.ts';
import type { Membership } from './membership.ts';
import type { Notes } from './notes/notes.ts';
import type { Reporter } from './reporter.ts';

export interface MemberLink {
  readonly identity: Identity;
  readonly membership: Membership;
  readonly session: CloudSession;
  readonly peers: Peers;
  readonly reporter: Pick<Reporter, 'role' | 'on' | 'off'>;
  readonly notes: Notes;
  readonly asNode: KubeClient;
  /** What goes through this is counted in the pool's data use. */
  readonly cloud: OriginOptions & { readonly dial: Dial };
  readonly download: (link: BlobLink, signal: AbortSignal) => Promise<Buffer>;
  readonly timing: () => Timing;
  readonly log: Logger;
}

/** It is started before the first peer is found. If it throws, the node leaves its pool and joins it again. */
export interface PoolTask {
  run(link: MemberLink, signal: AbortSignal): Promise<void>;
}
