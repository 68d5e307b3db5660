// A state, said three ways at once: by a word, a shape and a colour.
import type { ComponentChildren, JSX } from 'preact';

export type Tone = 'bad' | 'warn' | 'busy' | 'good' | 'idle';

const SHAPES: Readonly<Record<Tone, { readonly outline: string; readonly mark: string }>> = {
  bad: { outline: 'M5 1h6l4 4v6l-4 4H5l-4-4V5z', mark: 'M5.7 5.7l4.6 4.6m0-4.6l-4.6 4.6' },
  warn: { outline: 'M8 1l7.6 13.6H.4z', mark: 'M8 6.2v3.3M8 12v.1' },
  busy: { outline: 'M8 1a7 7 0 100 14A7 7 0 008 1z', mark: 'M8 4.6V8l2.3 1.6' },
  good: { outline: 'M8 1a7 7 0 100 14A7 7 0 008 1z', mark: 'M5 8.2l2.1 2.1L11 6' },
  idle: { outline: 'M8 1a7 7 0 100 14A7 7 0 008 1z', mark: 'M5.3 8h5.4' },
};

/** With no label, it is for beside a word that says the same. */
export function Sign({ tone, label }: { readonly tone: Tone; readonly label?: string }): JSX.Element {
  return (
    <svg class={`sign ${tone}`} viewBox="0 0 16 16" role="img" aria-label={label} aria-hidden={!label}>
      <path d={SHAPES[tone].outline} />
      <path class="mark" d={SHAPES[tone].mark} />
    </svg>
  );
}

export function Badge({ tone, children }: { readonly tone: Tone; readonly children: ComponentChildren }): JSX.Element {
  return (
    <span class={`badge ${tone}`}>
      <Sign tone={tone} />
      {children}
    </span>
  );
}
