// A bar in shares of a whole. It only repeats figures that stand beside it, so a screen reader skips it.
import type { JSX } from 'preact';
import type { Tone } from './badge.tsx';

export interface Share {
  readonly share: number;
  readonly tone?: Tone;
}

export function Meter({ shares }: { readonly shares: readonly Share[] }): JSX.Element {
  return (
    <span class="meter" aria-hidden="true">
      {shares.map(
        ({ share, tone }, index) =>
          share > 0 && <span key={index} class={tone} style={{ width: `max(3px, ${Math.min(1, share) * 100}%)` }} />,
      )}
    </span>
  );
}
