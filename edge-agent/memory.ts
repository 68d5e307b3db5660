// All that the agent remembers, taken up from its store at the start.
import { KubeClient } from '../lib/kube/client.ts';
import type { Timing } from '../lib/protocol/timing.ts';
import { Holdings } from './cache/holdings.ts';
import { Hours } from './cache/hours.ts';
import { Outbox } from './cache/outbox.ts';
import { Replica } from './cache/replica.ts';
import type { Store } from './cache/store.ts';
import type { AgentConfig } from './host/config.ts';
import type { Identity } from './host/identity.ts';
import { Access } from './proxy/access.ts';
import { KUBELET } from './proxy/caller.ts';
import { Callers } from './proxy/callers.ts';
import { PodTokens } from './proxy/pod-tokens.ts';
import { Ledger } from './proxy/reads/ledger.ts';
import type { Upstream } from './proxy/upstream.ts';
import { KubeletLease } from './proxy/writes/kubelet-lease.ts';
import { OwnNode } from './site/own-node.ts';

export interface Memory {
  readonly store: Store;
  readonly hours: Hours;
  readonly replica: Replica;
  readonly holdings: Holdings;
  readonly outbox: Outbox;
  readonly ledger: Ledger;
  readonly tokens: PodTokens;
  readonly callers: Callers;
  readonly access: Access;
  readonly lease: KubeletLease;
  readonly ownNode: OwnNode;
}

export interface Circumstances {
  readonly config: AgentConfig;
  readonly identity: Identity | undefined;
  readonly kubeletToken: string;
  readonly upstream: Upstream;
  readonly timing: () => Timing;
}

export async function recall(
  store: Store,
  { config, identity, kubeletToken, upstream, timing }: Circumstances,
): Promise<Memory> {
  const hours = await Hours.load(store);
  const tokens = await PodTokens.load(store, new KubeClient(upstream.transport(KUBELET)), hours.now);
  const replica = new Replica(store);
  await replica.load(identity?.clusterKey);
  return {
    store,
    hours,
    tokens,
    replica,
    holdings: await Holdings.load(store, config.store.cacheMegabytes * 1024 * 1024, hours.now),
    outbox: await Outbox.load(store),
    ledger: await Ledger.load(store, identity !== undefined),
    callers: await Callers.load(store, tokens, kubeletToken, hours.now),
    access: await Access.load(upstream, store, timing),
    lease: await KubeletLease.load(upstream, store, timing),
    ownNode: await OwnNode.load(store),
  };
}
