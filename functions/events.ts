// The events on the fleet's bus. Delivery is at least once and in no promised order.
import type { EventType } from '../lib/operator/event-types.ts';
import type { NodeState } from '../lib/protocol/names.ts';
import type { WORKLOAD_EVENTS, WorkloadChange } from './workloads/events.ts';

/** Of the events that users subscribe to. */
export const DOMAIN_SOURCE = 'rockpool';
/** Of the events by which one function starts another. */
export const INTERNAL_SOURCE = 'rockpool.internal';

interface InPool {
  readonly cluster: string;
  readonly pool: string;
}

interface NodeChange extends InPool {
  readonly node: string;
  readonly previous?: NodeState;
}

/** In bytes. */
interface BudgetChange extends InPool {
  readonly month: string;
  readonly budget: number;
  readonly used: number;
  readonly forecast?: number;
}

export const ROLLOUT_EVENTS = [
  'VersionListPublished',
  'RolloutStarted',
  'WaveOpened',
  'RolloutPaused',
  'RolloutResumed',
  'RolloutHalted',
  'RolloutAborted',
  'RolloutCompleted',
] as const;

interface RolloutChange {
  /** Of the version list. */
  readonly sequence: number;
  readonly wave?: string;
  readonly reason?: string;
}

interface DomainDetails
  extends Record<(typeof ROLLOUT_EVENTS)[number], RolloutChange>,
    Record<(typeof WORKLOAD_EVENTS)[number], WorkloadChange> {
  ClusterAdded: { readonly cluster: string };
  ClusterRemoved: { readonly cluster: string };
  PoolCreated: InPool;
  PoolRemoved: InPool;
  NodeEnrolled: InPool & { readonly node: string };
  NodeRevoked: InPool & { readonly node: string };
  NodeRemoved: InPool & { readonly node: string };
  LeaderChanged: InPool & { readonly leader: string; readonly epoch: number; readonly previous?: string };
  NodeDirect: NodeChange;
  NodeRelayed: NodeChange;
  NodeDead: NodeChange;
  PoolDark: InPool;
  PoolReturned: InPool;
  DataBudgetAtRisk: BudgetChange;
  DataBudgetExceeded: BudgetChange;
}

interface InternalDetails {
  /** Starts a shift for each cluster that needs one. A repeat does nothing. */
  FeedShiftDue: { readonly clusters: readonly string[] };
  /** With `silent`, it is only for those pools, of one cluster. */
  SweepDue: { readonly clusters: readonly string[]; readonly silent?: readonly string[] };
  DeployDue: { readonly clusters: readonly string[] };
  NetworkDue: { readonly clusters: readonly string[] };
  /** The rollout may be able to move, or an assignment has changed. It only saves waiting for the schedule. */
  RolloutDue: object;
}

type EventsOf<Details> = {
  [Type in keyof Details]: { readonly type: Type; readonly detail: Details[Type] };
}[keyof Details];

/** A type that has no details above, or is missing from `EventType`, does not compile where it is sent. */
export type DomainEvent = EventsOf<Pick<DomainDetails, EventType>> & {
  /** When it happened, if it may be sent later, or again. It becomes the event's `time`. */
  readonly at?: number;
};
export type InternalEvent = EventsOf<InternalDetails> & { readonly at?: never };
export type BusEvent = DomainEvent | InternalEvent;

const INTERNAL_TYPES: Readonly<Record<InternalEvent['type'], true>> = {
  FeedShiftDue: true,
  SweepDue: true,
  DeployDue: true,
  NetworkDue: true,
  RolloutDue: true,
};

export function sourceOf(type: BusEvent['type']): string {
  return type in INTERNAL_TYPES ? INTERNAL_SOURCE : DOMAIN_SOURCE;
}

export function isDomainEvent(event: BusEvent): event is DomainEvent {
  return sourceOf(event.type) === DOMAIN_SOURCE;
}
