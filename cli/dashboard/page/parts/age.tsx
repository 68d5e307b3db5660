// How long ago something was. It counts on by itself, whether or not new data arrives.
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { duration, moment } from '../format.ts';

const watchers = new Set<(now: number) => void>();
setInterval(() => {
  if (!document.hidden) for (const watcher of watchers) watcher(Date.now());
}, 1000);

export function Age({ of, ago }: { readonly of: string | number; readonly ago?: boolean }): JSX.Element {
  const then = new Date(of);
  const [, setShown] = useState('');
  useEffect(() => {
    const watcher = (now: number): void => setShown(duration(now - new Date(of).getTime()));
    watchers.add(watcher);
    return () => void watchers.delete(watcher);
  }, [of]);
  return (
    <time dateTime={then.toISOString()} title={moment(of)}>
      {duration(Date.now() - then.getTime())}
      {ago && '\u00a0ago'}
    </time>
  );
}
