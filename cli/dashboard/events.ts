// An event of the timeline, as the page shows it.
import { eventText } from '../../lib/operator/event-text.ts';
import type { EventType } from '../../lib/operator/event-types.ts';
import type { TimelineEvent } from '../../lib/operator/timeline.ts';

export interface ShownEvent {
  readonly id: string;
  readonly at: string;
  readonly tone: 'bad' | 'warn' | 'good' | 'idle';
  readonly cluster?: string;
  readonly pool?: string;
  readonly text: string;
}

const TONES: ReadonlyMap<string, ShownEvent['tone']> = new Map<EventType, ShownEvent['tone']>([
  ['PoolDark', 'bad'],
  ['NodeDead', 'bad'],
  ['RolloutHalted', 'bad'],
  ['WorkloadUpgradeHalted', 'bad'],
  ['NodeRelayed', 'warn'],
  ['DataBudgetAtRisk', 'warn'],
  ['DataBudgetExceeded', 'warn'],
  ['RolloutAborted', 'warn'],
  ['PoolReturned', 'good'],
  ['NodeDirect', 'good'],
  ['RolloutCompleted', 'good'],
  ['WorkloadUpgradeCompleted', 'good'],
]);

export function shownEvent(event: TimelineEvent): ShownEvent {
  const { id, time, type, detail } = event;
  return {
    id,
    at: time,
    tone: TONES.get(type) ?? 'idle',
    cluster: detail.cluster,
    pool: detail.pool,
    text: eventText(event),
  };
}
