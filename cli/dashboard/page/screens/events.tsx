// The fleet's latest events.
import type { JSX } from 'preact';
import { useLive } from '../live.ts';
import { Search } from '../parts/filters.tsx';
import { Card, Heading, Loaded } from '../parts/layout.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { useRoute } from '../route.ts';
import { matcherOf } from '../search.ts';

export function Events(): JSX.Element {
  const matches = matcherOf(useRoute().query.get('q'));
  return (
    <>
      <Heading title="Events">
        <p>
          For older ones, run <code>rockpool events</code>
        </p>
      </Heading>
      <div class="tools">
        <Search label="Search these events" />
      </div>
      <Card title="Latest">
        <Loaded live={useLive('events')}>
          {(events) => (
            <Timeline
              events={events.filter(({ cluster = '', pool = '', text }) => matches(`${cluster}/${pool} ${text}`))}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}
