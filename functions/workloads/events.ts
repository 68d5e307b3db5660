// What the fleet's bus hears of DaemonSets and static pods.

export const WORKLOAD_EVENTS = ['WorkloadUpgradeStarted', 'WorkloadUpgradeHalted', 'WorkloadUpgradeCompleted'] as const;

export interface WorkloadChange {
  readonly cluster: string;
  /** `staticpodset/NAME` or `daemonset/NAMESPACE/NAME`. */
  readonly workload: string;
  /** A sentence for people. */
  readonly reason: string;
}

export interface WorkloadEvent {
  readonly type: (typeof WORKLOAD_EVENTS)[number];
  readonly detail: WorkloadChange;
}
