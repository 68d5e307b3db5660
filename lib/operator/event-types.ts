// The types of the domain events. The CLI's help loads this, so it imports nothing.

/** Events of one instant are listed in this order, in which a cause comes before its effects. */
export const EVENT_TYPES = [
  'ClusterAdded',
  'PoolCreated',
  'NodeEnrolled',
  'PoolReturned',
  'LeaderChanged',
  'NodeDirect',
  'NodeRelayed',
  'NodeDead',
  'PoolDark',
  'DataBudgetAtRisk',
  'DataBudgetExceeded',
  'NodeRevoked',
  'NodeRemoved',
  'PoolRemoved',
  'ClusterRemoved',
  'VersionListPublished',
  'RolloutStarted',
  'RolloutPaused',
  'RolloutResumed',
  'WaveOpened',
  'RolloutHalted',
  'RolloutAborted',
  'RolloutCompleted',
  'WorkloadUpgradeStarted',
  'WorkloadUpgradeHalted',
  'WorkloadUpgradeCompleted',
] as const;
export type EventType = (typeof EVENT_TYPES)[number];
