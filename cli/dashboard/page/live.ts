// Keeps a view of the server's up to date for as long as a component shows it.
import { useEffect, useState } from 'preact/hooks';
import type { Reading } from '../shared-read.ts';
import type { ViewName, ViewValue } from '../views.ts';
import { currentKey } from './key.ts';
import { type Params, queryText } from './route.ts';

const ANSWER_TIMEOUT_MS = 15_000;
const RETRY_MS = 2000;
const LEAST_REST_MS = 100;
/** A tab that nobody sees only keeps the count in its title right. */
const HIDDEN_REST_MS = 30_000;
const UNREACHABLE = 'The dashboard\'s server does not answer. Is "rockpool dashboard" still running?';

export interface Live<T> {
  readonly value?: T;
  /** On this machine's clock. */
  readonly readAt?: number;
  /** Why the value is old, or why there is none. */
  readonly trouble?: string;
  /** The server does not take the key that this page holds. */
  readonly isLocked?: boolean;
}

async function ask<T>(url: string, before: Live<T>): Promise<[now: Live<T>, restMs: number]> {
  const retryMs = RETRY_MS * (0.5 + Math.random() / 2);
  try {
    const headers = { authorization: `Bearer ${currentKey()}` };
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
    if (response.status === 401) return [{ isLocked: true }, retryMs];
    if (!response.ok) return [{ ...before, trouble: `The dashboard's server answered ${response.status}.` }, retryMs];
    // The server and this page are one build, so the answer needs no schema.
    const { value, ageMs, trouble, againInMs }: Reading<T> = await response.json();
    return [{ value, trouble, readAt: value === undefined ? undefined : Date.now() - ageMs }, againInMs];
  } catch {
    return [{ ...before, trouble: UNREACHABLE }, retryMs];
  }
}

/** Ends early when the tab is shown or hidden. */
function rest(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', finish);
      signal.removeEventListener('abort', finish);
      resolve();
    };
    const timer = setTimeout(finish, Math.max(ms, document.hidden ? HIDDEN_REST_MS : LEAST_REST_MS));
    document.addEventListener('visibilitychange', finish);
    signal.addEventListener('abort', finish);
  });
}

async function follow<T>(url: string, show: (live: Live<T>) => void, signal: AbortSignal): Promise<void> {
  let live: Live<T> = {};
  while (!signal.aborted) {
    const [now, restMs]: [Live<T>, number] = await ask(url, live);
    if (signal.aborted) return;
    live = now;
    show(live);
    await rest(restMs, signal);
  }
}

/** When the parameters change, the last value stays until the next arrives, so that nothing flickers. */
export function useLive<Name extends ViewName>(name: Name, params: Params = {}): Live<ViewValue<Name>> {
  const url = `/api/${name}${queryText(params)}`;
  const [live, setLive] = useState<Live<ViewValue<Name>>>({});
  useEffect(() => {
    const shown = new AbortController();
    void follow(url, setLive, shown.signal);
    return () => shown.abort();
  }, [url]);
  return live;
}
