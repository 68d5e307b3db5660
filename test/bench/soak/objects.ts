// Small objects and histories for the judges to judge.
import { History } from '../../../bench/soak/history.ts';
import { type KubeObject, readObject } from '../../../lib/kube/object.ts';
import type { WatchEvent } from '../../../lib/kube/watch.ts';

export function object(name: string, version: number, content: object = {}): KubeObject {
  const metadata = { name, resourceVersion: `${version}` };
  return readObject(Buffer.from(JSON.stringify({ kind: 'EndpointSlice', metadata, ...content })));
}

export function event(type: WatchEvent['type'], name: string, version: number, content?: object): WatchEvent {
  return { type, object: object(name, version, content) };
}

export function historyOf(...events: WatchEvent[]): History {
  const history = new History('1');
  for (const each of events) history.add(each, 0);
  return history;
}

/** A slice's content, with a pod on each of the nodes. */
export function podsOn(...nodes: string[]): object {
  return { endpoints: nodes.map((nodeName) => ({ nodeName, targetRef: { kind: 'Pod' } })), ports: [{ port: 80 }] };
}
