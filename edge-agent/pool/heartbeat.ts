// This node's own heartbeat: whether it needs carrying, and what it says.
import type { KeyObject } from 'node:crypto';
import { type Beat, signBeat } from '../../lib/protocol/beat.ts';
import type { Pulse } from '../../lib/protocol/pulse.ts';

export interface Vitals {
  /** kubelet has tried to renew its Lease lately. */
  readonly alive: boolean;
  /** Its last renewal did not reach the API server. */
  readonly unheard: boolean;
  /** The cloud may renew its Lease for it, though it could do so itself. */
  readonly mayRide: boolean;
  readonly uplink: boolean;
  readonly ready: boolean | undefined;
}

export class Heartbeat {
  #last: Beat | undefined;

  constructor(
    private readonly node: string,
    private readonly signer: { readonly signingKey: KeyObject },
  ) {}

  /** The same beat comes back until the tick or the vitals change, so that the cloud can tell a replay. */
  current(vitals: Vitals, pulse: Pulse | undefined): Beat | undefined {
    const { alive, unheard, mayRide, uplink } = vitals;
    // A node that is back says so in its own signed words, until the cloud has heard.
    const needed = unheard || !uplink || pulse?.relayed?.includes(this.node);
    if (!alive || !pulse || !(needed || mayRide)) return undefined;
    // A kubelet that reaches the API server writes its own status.
    const ready = needed ? vitals.ready : undefined;
    const last = this.#last;
    if (last?.tick === pulse.tick && last.uplink === uplink && last.ready === ready) return last;
    const count = last?.tick === pulse.tick ? last.count + 1 : 0;
    this.#last = signBeat({ node: this.node, tick: pulse.tick, count, uplink, ready }, this.signer.signingKey);
    return this.#last;
  }
}
