// Draws bytes over time with uPlot: what a link carried, and stacked on it what it was spared.
import uPlot from 'uplot';
import type { UsageHistory } from '../../../../lib/operator/usage.ts';
import { bytes } from '../format.ts';

type Points = UsageHistory['points'];

export interface PlotOptions {
  readonly height: number;
  readonly withSaved: boolean;
  readonly tick: (time: string) => string;
  /** Told which point the pointer is over. */
  readonly onPoint: (index: number | undefined) => void;
}

export class Plot {
  readonly #plot: uPlot;
  readonly #resizes: ResizeObserver;
  readonly #scheme = matchMedia('(prefers-color-scheme: dark)');
  readonly #redraw = (): void => this.#plot.redraw();
  #points: Points = [];

  constructor(holder: HTMLElement, { height, withSaved, tick, onPoint }: PlotOptions) {
    const colour = (name: string) => (): string => getComputedStyle(holder).getPropertyValue(`--${name}`);
    const bars = { paths: uPlot.paths.bars?.({ size: [0.78, 44] }), width: 0, points: { show: false } };
    const axis = {
      stroke: colour('faint'),
      font: `11px ${getComputedStyle(holder).fontFamily}`,
      ticks: { show: false },
    };
    const timeAt = (index: number): string => {
      const point = this.#points[index];
      return point ? tick(point.at) : '';
    };
    const options: uPlot.Options = {
      width: holder.clientWidth,
      height,
      padding: [10, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: {
        // By index, since months are not evenly spaced in time.
        x: { time: false, range: (_, first, last) => [first - 0.5, last + 0.5] },
        y: { range: (_, __, most) => [0, Math.max(1000, most * 1.05)] },
      },
      axes: [
        {
          ...axis,
          grid: { show: false },
          size: 26,
          space: 64,
          incrs: [1, 2, 3, 6, 10, 12, 15, 30, 60],
          values: (_, indexes) => indexes.map(timeAt),
        },
        { ...axis, grid: { stroke: colour('line'), width: 1 }, size: 58, values: (_, counts) => counts.map(bytes) },
      ],
      series: [{}, { ...bars, fill: colour('saved'), show: withSaved }, { ...bars, fill: colour('used') }],
      hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
    };
    this.#plot = new uPlot(options, [[], [], []], holder);
    this.#resizes = new ResizeObserver(() => this.#plot.setSize({ width: holder.clientWidth, height }));
    this.#resizes.observe(holder);
    this.#scheme.addEventListener('change', this.#redraw);
  }

  show(points: Points): void {
    this.#points = points;
    this.#plot.setData([
      points.map((_, index) => index),
      points.map(({ used, saved }) => used + saved),
      points.map(({ used }) => used),
    ]);
  }

  remove(): void {
    this.#scheme.removeEventListener('change', this.#redraw);
    this.#resizes.disconnect();
    this.#plot.destroy();
  }
}
