// Traffic over time, of the fleet or of one pool, as a chart and as the same figures in a table.
import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { UsageHistory, UsageStep } from '../../../../lib/operator/usage.ts';
import { bytes, percent } from '../format.ts';
import { useLive } from '../live.ts';
import { useRoute } from '../route.ts';
import { Choices } from './filters.tsx';
import { Card, Empty, Loaded } from './layout.tsx';
import { Plot } from './plot.ts';
import { Table } from './table.tsx';

function writer(options: Intl.DateTimeFormatOptions): (time: string) => string {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => format.format(new Date(time));
}

const CLOCK = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
/** The cloud's days and months are UTC's, and in another zone they would be named for their neighbours. */
const TICKS: Readonly<Record<UsageStep, (time: string) => string>> = {
  minute: writer(CLOCK),
  hour: writer({ weekday: 'short', ...CLOCK }),
  day: writer({ month: 'short', day: 'numeric', timeZone: 'UTC' }),
  month: writer({ year: 'numeric', month: 'short', timeZone: 'UTC' }),
};

const SPANS = [
  { value: 'minute', title: '1 hour' },
  { value: '', title: '2 days' },
  { value: 'day', title: '2 months' },
  { value: 'month', title: '1 year' },
];

function Figures({ step, points }: UsageHistory): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>As a table</summary>
      {isOpen && (
        <Table
          caption={`traffic by ${step}`}
          prefix="traffic-"
          pageSize={12}
          rows={points.toReversed()}
          keyOf={({ at }) => at}
          columns={[
            { title: 'From', cell: ({ at }) => TICKS[step](at) },
            { title: 'Used', isNumeric: true, cell: ({ used }) => bytes(used) },
            { title: 'Saved', isNumeric: true, cell: ({ saved }) => bytes(saved) },
          ]}
        />
      )}
    </details>
  );
}

function Chart({ step, points, height }: UsageHistory & { readonly height: number }): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot>(null);
  const [pointedAt, onPoint] = useState<number | undefined>(undefined);
  const [withSaved, setWithSaved] = useState(true);
  useLayoutEffect(() => {
    plot.current = holder.current && new Plot(holder.current, { height, withSaved, tick: TICKS[step], onPoint });
    return () => plot.current?.remove();
  }, [step, height, withSaved]);
  useLayoutEffect(() => plot.current?.show(points), [points, step, height, withSaved]);

  const point = points[pointedAt ?? -1];
  const total = (of: 'used' | 'saved'): number => point?.[of] ?? points.reduce((sum, each) => sum + each[of], 0);
  const [used, saved] = [total('used'), total('saved')];
  return (
    <div class="inset">
      <div class="legend">
        <span>
          <i class="used" /> Used <strong>{bytes(used)}</strong>
        </span>
        <label title="An estimate of what the same clients would have used on top, with no agent">
          <input type="checkbox" checked={withSaved} onChange={() => setWithSaved(!withSaved)} />
          <i class="saved" /> Saved <strong>{bytes(saved)}</strong>
          {saved > 0 && <span class="faint">({percent(saved / (used + saved))})</span>}
        </label>
        <span class="faint">{point ? TICKS[step](point.at) : `by ${step}`}</span>
      </div>
      <div ref={holder} role="img" aria-label={`Bytes used and saved, by ${step}. The table below has the figures.`} />
      <Figures step={step} points={points} />
    </div>
  );
}

interface TrafficProps {
  readonly title?: string;
  readonly cluster?: string;
  readonly pool?: string;
  readonly height?: number;
}

export function TrafficCard({ title = 'Traffic', cluster, pool, height = 170 }: TrafficProps): JSX.Element {
  const live = useLive('usage', { step: useRoute().query.get('step') ?? 'hour', cluster, pool });
  return (
    <Card title={title} aside={<Choices label="Time span" param="step" choices={SPANS} />}>
      <Loaded live={live}>
        {(history) =>
          history.points.some(({ used, saved }) => used + saved > 0) ? (
            <Chart {...history} height={height} />
          ) : (
            <Empty title="No traffic counted in this span">Leaders send their pools' counts every few minutes.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
