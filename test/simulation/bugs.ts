// Bugs that the simulation must find. Each is put into the product's source as it is loaded.

export interface Bug {
  readonly name: string;
  readonly file: string;
  /** An expression in that file, and what takes its place. */
  readonly sound: string;
  readonly faulty: string;
  readonly breaks: string;
  /** Where the search starts. It is a seed that found the bug when it was written down, which keeps the search short. */
  readonly seed: number;
}

const COMES_RIGHT = 'all comes right once faults stop';

export const BUGS: readonly Bug[] = [
  {
    name: 'the cloud hands the lease on without raising the epoch',
    file: 'functions/pools/leader-lease.ts',
    sound: 'lease.epoch + 1',
    faulty: 'Math.max(1, lease.epoch)',
    breaks: 'no epoch has two leaders',
    seed: 11,
  },
  {
    name: 'a claimant takes any answer for a win',
    file: 'edge-agent/pool/election.ts',
    sound: 'leader === this.node || mayRenew',
    faulty: 'true',
    breaks: 'no epoch has two leaders',
    seed: 17,
  },
  {
    name: 'a member follows a peer that no longer says that it leads',
    file: 'edge-agent/pool/election.ts',
    sound: 'this.#hasSoundLeader(now, around)',
    faulty: 'around.peers.some(({ node }) => node === this.leader)',
    breaks: COMES_RIGHT,
    seed: 11,
  },
  {
    name: "a claim waits for the leader's lease to run out",
    file: 'functions/pools/leader-lease.ts',
    sound: 'retryMs === 0',
    faulty: 'false',
    breaks: 'a pool that loses its leader soon has another',
    seed: 29,
  },
  {
    name: 'the challenges that a leader answered still count once it has lost its connection',
    file: 'edge-agent/pool/election.ts',
    sound: 'this.#sawLeaderConnected && !isConnected',
    faulty: 'false',
    breaks: 'a pool that loses its leader soon has another',
    seed: 177,
  },
  {
    name: "the cloud does not check a heartbeat's signature",
    file: 'functions/pools/beats.ts',
    sound: 'isGenuine(beat, importPublicKey(key))',
    faulty: 'true',
    breaks: 'nobody can keep a dead node alive',
    seed: 33,
  },
  {
    name: "the cloud does not check a heartbeat's tick",
    file: 'functions/pools/beats.ts',
    sound: 'isAlive(beat.tick)',
    faulty: 'true',
    breaks: 'nobody can keep a dead node alive',
    seed: 127,
  },
  {
    name: 'a node whose uplink is back keeps its taint',
    file: 'functions/pools/reconcile.ts',
    sound: "state === 'direct'",
    faulty: 'false',
    breaks: COMES_RIGHT,
    seed: 23,
  },
  {
    name: "a metered node trusts the cloud's renewals long after the last",
    file: 'edge-agent/proxy/writes/kubelet-lease.ts',
    sound: 'this.timing().carried',
    faulty: 'this.timing().grace',
    breaks: 'never worse than without it',
    seed: 77,
  },
  {
    name: "a gap is not found from the pulse's head",
    file: 'edge-agent/pool/feed-sync.ts',
    sound: 'this.#learnOf(seq)',
    faulty: 'this.parts.replica.seq === undefined && this.#learnOf(seq)',
    breaks: COMES_RIGHT,
    seed: 1,
  },
  {
    name: 'a dead feed passes for a quiet one',
    file: 'edge-agent/cache/freshness.ts',
    sound: 'tick - head.confirmedAt',
    faulty: '0',
    breaks: 'an agent notices that its replica is stale',
    seed: 79,
  },
  {
    name: 'a snapshot is not checked against its entry',
    file: 'lib/protocol/feed/snapshot.ts',
    sound: 'state.digest() !== entry.digest',
    faulty: 'false',
    breaks: 'a replica holds what the API server held at its version',
    seed: 11,
  },
  {
    name: 'timers follow the wall clock',
    file: 'lib/runtime/tasks.ts',
    sound: 'performance.now()',
    faulty: 'Date.now()',
    breaks: COMES_RIGHT,
    seed: 105,
  },
  {
    name: 'a wave opens as soon as the canary is healthy',
    file: 'functions/rollouts/rollout.ts',
    sound: 'soak === 0',
    faulty: 'true',
    breaks: 'a release soaks in the canary first',
    seed: 4,
  },
  {
    name: 'a halt does not raise the epoch, so no cluster hears of it',
    file: 'functions/rollouts/rollout.ts',
    sound: 'rollout.epoch + 1',
    faulty: 'rollout.epoch',
    breaks: COMES_RIGHT,
    seed: 2,
  },
  {
    name: 'an updater takes orders for held that it wrote, though it never heard that it had',
    file: 'cluster-agent/updater/cloud/intake.ts',
    sound: 'this.#trust?.assignment.digest === before?.assignment.digest',
    faulty: 'true',
    breaks: COMES_RIGHT,
    seed: 322,
  },
  {
    name: 'an updater takes an assignment that was overtaken',
    file: 'cluster-agent/updater/cloud/intake.ts',
    sound: 'newness < 0',
    faulty: 'false',
    breaks: 'a replay is ignored',
    seed: 236,
  },
];
