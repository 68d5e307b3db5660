// Changes slices before a watcher that keeps up: first alone, and then beside watchers that are slow or have stopped.
import { KubeClient, requireSuccess, withQuery } from '../../../lib/kube/client.ts';
import { collectionPath, ENDPOINT_SLICES } from '../../../lib/kube/resources.ts';
import { Scope, sleep } from '../../../lib/runtime/tasks.ts';
import { latencyOf } from '../../watch/latency.ts';
import { agentUsage } from '../usage.ts';
import { changeSlices, type Rig } from './sizes.ts';

/** Of each kind. */
export const LAGGARDS = 10;
/** A slow watcher reads a chunk of at most 16 KB this often, which is under a fifth of what is sent. */
const SLOW_READ_MS = 100;
const ROUNDS = 2;
const SAMPLE_MS = 100;

export interface Spell {
  /** From the source to the watcher that keeps up. */
  readonly p50: number;
  readonly p99: number;
  /** Events that it missed, or got twice or out of order. */
  readonly unmatched: number;
  /** The most that was seen during the spell. */
  readonly residentMb: number;
}

export interface LaggardFigures {
  readonly alone: Spell;
  readonly beside: Spell;
}

async function measureSpell(rig: Rig): Promise<Spell> {
  const { node, source, watcher, signal } = rig;
  const from = Number(source.version);
  let residentMb = 0;
  using sampling = new Scope(signal);
  const sample = async (): Promise<void> => {
    for (; !sampling.signal.aborted; await sleep(SAMPLE_MS, sampling.signal)) {
      residentMb = Math.max(residentMb, (await agentUsage(node)).residentMb);
    }
  };
  const change = async (): Promise<void> => {
    for (let round = 0; round < ROUNDS; round++) await changeSlices(rig);
    sampling.abort();
  };
  await Promise.all([sample(), change()]);
  const recent = (times: ReadonlyMap<string, number>) => new Map([...times].filter(([at]) => Number(at) > from));
  const { p50, p99, unmatched } = latencyOf({ arrivals: recent(source.happenedAt), disordered: 0 }, [
    { arrivals: recent(watcher.arrivals), disordered: watcher.disordered },
  ]);
  return { p50, p99, unmatched, residentMb };
}

export async function measureLaggards(rig: Rig): Promise<LaggardFigures> {
  const { asKubeProxy, source, progress } = rig;
  progress('Changing slices before one watcher');
  const alone = await measureSpell(rig);

  progress(`Changing slices beside ${LAGGARDS} slow and ${LAGGARDS} stalled watchers`);
  using client = KubeClient.connect(asKubeProxy, 'laggard');
  using scope = new Scope(rig.signal);
  const { signal } = scope;
  const path = withQuery(collectionPath(ENDPOINT_SLICES), { watch: true, resourceVersion: source.version });
  for (let opened = 0; opened < 2 * LAGGARDS; opened++) {
    const { headers, body } = await requireSuccess(await client.transport({ method: 'GET', path, signal }));
    if (headers['rockpool-source'] !== 'replica') throw new Error('a watch did not come from the replica');
    // The agent is free to end these.
    body.on('error', () => {});
    if (opened >= LAGGARDS) continue;
    body.on('data', () => {
      body.pause();
      void sleep(SLOW_READ_MS, signal).then(() => body.resume());
    });
  }
  return { alone, beside: await measureSpell(rig) };
}
