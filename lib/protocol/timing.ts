// Every interval in Rockpool, derived from one number: how long the cluster waits before it calls a node NotReady.
import { z } from 'zod';

/** kube-controller-manager's `--node-monitor-grace-period` since Kubernetes 1.32. */
export const DEFAULT_GRACE_SECONDS = 50;

export const graceSecondsSchema = z.int().min(8).max(600);

/** All in milliseconds. The figures in the comments are for the default grace period. */
export interface Timing {
  readonly grace: number;
  /** 10 s. Between a leader's reports, and so between ticks. */
  readonly report: number;
  /** 25 s. A leader's lease, from its last report. */
  readonly lease: number;
  /** 20 s. How long a tick can back a heartbeat: its own interval, and one more for a slow or lost reply. */
  readonly tickLife: number;
  /** 3 s. A request to the cloud that is unanswered for this long is repeated, and its sender doubts its link. */
  readonly reply: number;
  /** 1.5 s. How long a challenged leader has to answer the cloud. */
  readonly challenge: number;
  /** 1 s. Between pings on the LAN. */
  readonly ping: number;
  /** 3 s. A peer that is silent for this long is lost. */
  readonly peerSilence: number;
  /** 5 s. How often the feed confirms its head with the API server. */
  readonly confirm: number;
  /** 25 s. A replica whose head was confirmed longer ago than this is stale. */
  readonly stale: number;
  /** 8 s. A connection that stays silent for this long, though asked something, is dead. */
  readonly linkSilence: number;
  /** 13 s. In a metered pool, kubelet renews its own Lease again once the cloud's last renewal is this old. */
  readonly carried: number;
  /** 90 s. After watching a cluster for this long, a Lambda is relieved at the next turn of the schedule. */
  readonly shift: number;
  /** 200 s. How long a node has to become Ready once its pool is back, before its pods are left to Kubernetes. */
  readonly boot: number;
  /** 300 s. Between the readings of a node's meter, each of which also confirms its note. */
  readonly reading: number;
}

export function timingFor(graceSeconds: number): Timing {
  const grace = graceSeconds * 1000;
  // The floors keep a busy machine's scheduling delays from passing for faults when the grace period is short.
  const reply = Math.max(1000, grace * 0.06);
  return {
    grace,
    report: grace / 5,
    lease: grace / 2,
    tickLife: grace / 2.5,
    reply,
    challenge: Math.max(750, grace * 0.03),
    ping: Math.max(250, grace / 50),
    peerSilence: Math.max(1500, grace * 0.06),
    confirm: Math.max(1000, grace / 10),
    stale: Math.max(6000, grace / 2),
    linkSilence: Math.max(2000, grace * 0.16),
    carried: grace / 5 + reply,
    shift: Math.min(300_000, grace * 1.8),
    boot: grace * 4,
    reading: grace * 6,
  };
}
