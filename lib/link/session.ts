// A node's session with the cloud: its pool's reports and its cluster's feed, at the pace of its cluster.
import type { Received } from '../protocol/envelope.ts';
import { type CatchUp, type CloudMessage, cloudMessageSchema, type Report } from '../protocol/messages.ts';
import type { Timing } from '../protocol/timing.ts';
import { feedTopic } from '../protocol/topics.ts';
import { DeviceSession, type DeviceSessionOptions, type Pace } from './device-session.ts';

export interface SessionOptions extends Omit<DeviceSessionOptions<CloudMessage>, 'schema' | 'pace'> {
  readonly timing: () => Timing;
}

function paceOf({ lease, report, grace }: Timing): Pace {
  return { handshake: lease, retry: report / 2, turnedAway: 4 * grace };
}

export class CloudSession extends DeviceSession<CloudMessage> {
  constructor({ timing, ...options }: SessionOptions) {
    super({ ...options, schema: cloudMessageSchema, pace: () => paceOf(timing()) });
  }

  /** Returns the report's id, which its answer will carry. */
  report(report: Omit<Report, 'id'>, body?: Uint8Array): number {
    return this.send('pool', report, body);
  }

  catchUp(
    after: number | undefined,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<Received<CloudMessage> | undefined> {
    return this.ask<Omit<CatchUp, 'id'>>('feed', { type: 'catch-up', after }, timeoutMs, signal);
  }

  /** Only a node that fetches for itself or for its pool subscribes, so that the feed crosses the uplink once. */
  followFeed(follow: boolean): void {
    this.follow(feedTopic(this.options.identity.enrolment), follow);
  }
}
