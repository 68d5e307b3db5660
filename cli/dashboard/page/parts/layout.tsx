// The pieces that every screen is laid out with.
import type { ComponentChildren, JSX } from 'preact';
import { useId } from 'preact/hooks';
import type { Live } from '../live.ts';
import { Age } from './age.tsx';
import { Sign, type Tone } from './badge.tsx';

interface Titled {
  readonly title: string;
  readonly children?: ComponentChildren;
}

export function Heading({ title, children }: Titled): JSX.Element {
  return (
    <div class="heading">
      <h1>{title}</h1>
      {children}
    </div>
  );
}

export function Card({ title, aside, children }: Titled & { readonly aside?: ComponentChildren }): JSX.Element {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id} tabIndex={-1}>
      <div class="card-head">
        <h2 id={id}>{title}</h2>
        {aside && <div class="aside">{aside}</div>}
      </div>
      {children}
    </section>
  );
}

export function Empty({ title, tone, children }: Titled & { readonly tone?: Tone }): JSX.Element {
  return (
    <div class="empty">
      {tone && <Sign tone={tone} />}
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** One figure, for inside a `<dl>`. */
export function Figure({ title, value, children }: Titled & { readonly value: ComponentChildren }): JSX.Element {
  return (
    <div class="figure">
      <dt>{title}</dt>
      <dd class="value">{value}</dd>
      {children && <dd class="remark">{children}</dd>}
    </div>
  );
}

/** Rockpool's messages put commands in double quotes. Here those can be selected with one click. */
export function Prose({ text }: { readonly text: string }): JSX.Element {
  const parts = text.split(/"((?:sudo )?(?:rockpool|kubectl|journalctl|systemctl) [^"]*)"/);
  return <>{parts.map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}</>;
}

export function Trouble({ live }: { readonly live: Live<unknown> }): JSX.Element {
  return (
    <div class="trouble">
      <Sign tone="warn" />
      <p>
        <strong>{live.readAt ? 'This is out of date.' : 'This cannot be read.'}</strong>{' '}
        {live.readAt && (
          <span aria-live="off">
            It was read <Age of={live.readAt} /> ago.{' '}
          </span>
        )}
        The page keeps trying. <Prose text={live.trouble ?? ''} />
      </p>
    </div>
  );
}

interface LoadedProps<T> {
  readonly live: Live<T>;
  readonly children: (value: T) => ComponentChildren;
}

/** Shows a value once there is one, and says so when it is old. */
export function Loaded<T>({ live, children }: LoadedProps<T>): JSX.Element {
  return (
    <>
      {live.trouble && <Trouble live={live} />}
      {live.value !== undefined ? children(live.value) : !live.trouble && <p class="empty loading">Reading…</p>}
    </>
  );
}
