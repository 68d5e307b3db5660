// How many things run each version of something, the highest version first.
import type { JSX } from 'preact';
import { byName, number } from '../format.ts';
import { Meter } from './meter.tsx';

interface SpreadProps {
  readonly title: string;
  readonly counts: Readonly<Record<string, number>>;
}

export function Spread({ title, counts }: SpreadProps): JSX.Element {
  const entries = Object.entries(counts).sort(([one], [other]) => byName(other, one));
  const total = entries.reduce((sum, [, count]) => sum + count, 0);
  return (
    <div class="spread">
      <h3>{title}</h3>
      {total === 0 && <p class="faint">None reported</p>}
      <ul>
        {entries.map(([version, count]) => (
          <li key={version}>
            <span>{version}</span>
            <Meter shares={[{ share: count / total }]} />
            <span class="numeric">{number(count)}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}
