// What has happened, in the fleet or in one pool, the newest first.
import type { JSX } from 'preact';
import type { ShownEvent } from '../../events.ts';
import { Age } from './age.tsx';
import { Sign } from './badge.tsx';
import { Empty } from './layout.tsx';
import { Place } from './standing.tsx';

interface TimelineProps {
  readonly events: readonly ShownEvent[];
  readonly withoutPlace?: boolean;
}

export function Timeline({ events, withoutPlace }: TimelineProps): JSX.Element {
  if (events.length === 0) return <Empty title="No events">Outages, new leaders and rollouts show here.</Empty>;
  return (
    <ol class="timeline">
      {events.map(({ id, at, tone, cluster, pool, text }) => (
        <li key={id}>
          <Age of={at} ago />
          <Sign tone={tone} />
          <p>
            {!withoutPlace && <Place cluster={cluster} pool={pool} />} {text}
          </p>
        </li>
      ))}
    </ol>
  );
}
