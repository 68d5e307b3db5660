import { describe, expect, it } from 'vitest';
import { NO_LEASE, type PoolLease, type Verdict } from '../../../functions/pools/items.ts';
import { decideVerdict, eventsBetween, NO_VERDICT } from '../../../functions/pools/verdict.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';

const timing = timingFor(50);

/** A pool of three that `a` leads, with all of them direct at second 0. */
class Story {
  /** Those of the last `states` call. */
  events: string[] = [];
  #now = 1_000_000;
  #lease: PoolLease = NO_LEASE;
  #verdict: Verdict = NO_VERDICT;
  readonly #members = ['a', 'b', 'c'];
  readonly #directAt = new Map<string, number>();

  constructor() {
    this.renews('a', 'b', 'c').reports().states();
  }

  after(seconds: number): this {
    this.#now += seconds * 1000;
    return this;
  }

  enrols(node: string): this {
    this.#members.push(node);
    return this;
  }

  /** These kubelets reach the API server. */
  renews(...nodes: string[]): this {
    for (const node of nodes) this.#directAt.set(node, this.#now);
    return this;
  }

  reports(gone: string[] = []): this {
    this.#lease = { ...this.#lease, epoch: 1, leader: 'a', expiresAt: this.#now + timing.lease, gone };
    return this;
  }

  beats(node: string, uplink = false): this {
    const others = this.#lease.beats.filter((beat) => beat.node !== node);
    const beat = { node, uplink, tick: this.#now, count: 0, acceptedAt: this.#now };
    this.#lease = { ...this.#lease, beats: [...others, beat] };
    return this;
  }

  states({ apiServer = true } = {}): string {
    const now = this.#now;
    const seen = [...this.#directAt].map(([node, at]) => [node, { directAt: at, freshUntil: at + 21_000 }] as const);
    const sightings = apiServer ? { takenAt: now, byName: new Map(seen) } : undefined;
    const next = decideVerdict(this.#verdict, { members: this.#members, lease: this.#lease, sightings, now, timing });
    this.events = eventsBetween(this.#verdict, next, { cluster: 'shops', pool: 'leeds' }).map(({ type }) => type);
    this.#verdict = next;
    return next.nodes.map(({ state }) => state).join(' ');
  }
}

describe('a metered pool', () => {
  const riding = (): Story => new Story().after(60).beats('a', true).beats('b', true).beats('c', true).reports();

  it('is direct on its beats alone', () => {
    const story = riding();
    expect(story.states()).toBe('direct direct direct');
    expect(story.events).toEqual([]);
  });

  it('is not dark while its kubelets may still be falling back, and is after that', () => {
    const story = riding();
    expect(story.after(27).states()).toBe('direct direct direct');
    expect(story.after(3).states()).toBe('dark dark dark');
  });

  it('has a dead node as soon as any other pool would', () => {
    expect(riding().after(15).beats('a', true).beats('c', true).reports(['b']).states()).toBe('direct dead direct');
  });
});

describe('a member', () => {
  it('causes no event while nothing changes', () => {
    const story = new Story();
    expect(story.events).toEqual(['LeaderChanged', 'NodeDirect', 'NodeDirect', 'NodeDirect']);
    expect(story.after(10).renews('a', 'b', 'c').reports().states()).toBe('direct direct direct');
    expect(story.events).toEqual([]);
  });

  it('has no state until it is first seen alive', () => {
    const story = new Story().enrols('d');
    expect(story.reports(['d']).states()).toBe('direct direct direct');
    expect(story.renews('d').reports().states()).toBe('direct direct direct direct');
  });

  it('is relayed from its first beat, though its last renewal is still fresh', () => {
    const story = new Story();
    expect(story.after(3).beats('b').reports().states()).toBe('direct relayed direct');
    expect(story.events).toEqual(['NodeRelayed']);
  });

  it('is direct again by its own beat, or by a renewal that nobody reports', () => {
    const cut = (): Story => new Story().after(3).beats('b').reports();
    expect(cut().after(5).beats('b', true).states()).toBe('direct direct direct');
    expect(cut().after(5).renews('b').states()).toBe('direct direct direct');
  });

  it("is dead when its pool reports it gone, but not on the leader's word against the API server's", () => {
    const story = new Story();
    expect(story.after(5).reports(['b']).states()).toBe('direct direct direct');
    expect(story.after(20).renews('a', 'c').reports(['b']).states()).toBe('direct dead direct');
    expect(story.events).toEqual(['NodeDead']);
  });

  it('stays relayed by its own beats when its leader cannot find it', () => {
    const story = new Story().after(30).renews('a', 'c').beats('b').reports(['b']);
    expect(story.after(10).states()).toBe('direct relayed direct');
    expect(story.after(6).states()).toBe('direct dead direct');
  });

  it("is kept alive by its leader's word for no longer than the grace period", () => {
    const story = new Story();
    expect(story.after(40).renews('a', 'c').reports().states()).toBe('direct direct direct');
    expect(story.after(10).renews('a', 'c').reports().states()).toBe('direct dead direct');
  });

  it('is as reported while the API server cannot be asked, and unchanged if nobody reports either', () => {
    const story = new Story().after(60).beats('b').reports(['c']);
    expect(story.states({ apiServer: false })).toBe('direct relayed dead');
    expect(story.after(600).states({ apiServer: false })).toBe('direct relayed dead');
  });
});

describe('a pool', () => {
  it('is not dark while a kubelet reaches the API server, however long nobody reports', () => {
    const story = new Story();
    expect(story.after(600).renews('a', 'b', 'c').states()).toBe('direct direct direct');
    expect(story.after(60).renews('a').states()).toBe('direct dead dead');
  });

  it('goes dark with no death on the way, though its Leases lapse one by one', () => {
    const story = new Story().after(8).renews('c');
    expect(story.after(18).states()).toBe('direct direct direct');
    expect(story.after(60).states()).toBe('dark dark dark');
    expect(story.events).toEqual(['PoolDark']);
  });

  function dark(): Story {
    const story = new Story().after(3600);
    expect(story.states()).toBe('dark dark dark');
    return story;
  }

  it("returns through one node's uplink, and the others follow as relayed", () => {
    const story = dark();
    expect(story.renews('a').reports().states()).toBe('direct dark dark');
    expect(story.events).toEqual(['PoolReturned', 'NodeDirect']);
    expect(story.after(1).beats('b').beats('c').states()).toBe('direct relayed relayed');
  });

  it('returns with no death when one kubelet is heard before any leader', () => {
    expect(dark().renews('a').states()).toBe('direct dark dark');
  });

  it('gives up on members that do not return with it', () => {
    const story = dark();
    expect(story.renews('a').reports(['b']).states()).toBe('direct dead dark');
    expect(story.after(50).renews('a').reports(['b']).states()).toBe('direct dead dead');
  });
});
