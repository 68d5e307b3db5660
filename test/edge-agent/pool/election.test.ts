import { describe, expect, it } from 'vitest';
import { Site, timing } from './simulation.ts';

const MINUTE = 60_000;
const SEEDS = Array.from({ length: 8 }, (_, index) => 1 + index * 7919);
const FOUR = ['a', 'b', 'c', 'd'];
const TWELVE = [...'abcdefghijkl'];

/** Tells a story once for each seed. `a` leads at the start, which falls anywhere between two of its reports. */
function story(name: string, tell: (site: Site) => void, nodes = FOUR): void {
  it(name, () => {
    for (const seed of SEEDS) {
      const site = new Site(nodes, seed);
      site.run(10_000);
      site.run(site.random() * timing.report);
      expect([site.leader, site.lease.epoch]).toEqual(['a', 1]);
      try {
        tell(site);
      } catch (error) {
        if (error instanceof Error) error.message = `with seed ${seed}, at ${site.now} ms: ${error.message}`;
        throw error;
      }
    }
  });
}

function expectOneLeaderAndFollowers(site: Site): void {
  expect(site.leader).toBeDefined();
  expect(site.roles).toEqual([...Array(site.agents.size - 1).fill('follower'), 'leader']);
}

/** Puts nodes in a set and takes them out again, for spells of up to `longestMs`. */
function flap(site: Site, set: Set<string>, nodes: readonly string[], longestMs: number): void {
  for (let round = 0; round < 20; round++) {
    for (const node of nodes) set.add(node);
    site.run(site.random() * longestMs);
    set.clear();
    site.run(site.random() * longestMs);
  }
  site.run(MINUTE);
  expectOneLeaderAndFollowers(site);
}

describe('a steady pool', () => {
  story('sends one renewal an interval, and nothing else', (site) => {
    site.sent.length = 0;
    site.run(30 * timing.report);
    expect(site.sent).toEqual(Array(30).fill({ node: 'a', type: 'renew' }));
    expectOneLeaderAndFollowers(site);
  });

  story('takes in a restarted follower without a word to the cloud', (site) => {
    site.sent.length = 0;
    site.start('c');
    site.run(MINUTE);
    expect(site.sent.filter(({ node }) => node !== 'a')).toEqual([]);
  });
});

describe('failover', () => {
  story('follows a kill long before the lease runs out, and no follower fetches for itself meanwhile', (site) => {
    site.kill('a');
    site.run(6000, () => expect(site.roles).not.toContain('alone'));
    expect([site.leader, site.lease.epoch]).toEqual(['b', 2]);
  });

  story('follows a silent cut, and the old leader follows the new one from then on', (site) => {
    site.cut.add('a');
    site.run(timing.report + timing.reply + timing.challenge + 1000);
    expect(site.leader).toBe('b');
    expectOneLeaderAndFollowers(site);
    site.cut.clear();
    site.run(2 * MINUTE);
    expect([site.leader, site.lease.epoch]).toEqual(['b', 2]);
  });

  story('passes over nodes with no uplink, even preferred ones', (site) => {
    site.preferred = ['b', 'c'];
    site.cut.add('b').add('c');
    site.kill('a');
    site.run(7000);
    expect(site.leader).toBe('d');
    site.kill('d');
    site.run(5 * MINUTE);
    expect(site.roles).toEqual(['alone', 'alone']);
    expect([...site.leaders.values()]).toEqual(['a', 'd']);
  });

  story('goes to the preferred in their order, who never displace a working leader', (site) => {
    site.preferred = ['d', 'c'];
    site.run(MINUTE);
    site.kill('a');
    site.run(MINUTE);
    site.kill('d');
    site.run(MINUTE);
    site.start('d');
    site.run(MINUTE);
    expect([...site.leaders.values()]).toEqual(['a', 'd', 'c']);
  });

  story('ends a lease whose renewals the cloud refuses, even if no other member can claim it', (site) => {
    for (const node of ['b', 'c', 'd']) site.cut.add(node);
    // As when the grant was for a claim of the leader's last process, whose ids were higher.
    site.lease = { ...site.lease, reportId: 100_000 };
    site.run(timing.lease + timing.report + timing.reply);
    expect([site.leader, site.lease.epoch]).toEqual(['a', 2]);
  });

  story('is not needed when the leader restarts at once: it claims a new epoch', (site) => {
    site.start('a');
    site.run(3000);
    expect([site.leader, site.lease.epoch]).toEqual(['a', 2]);
    expectOneLeaderAndFollowers(site);
  });

  story(
    'is not needed in a pool of one, whose node leads again after a restart and after an outage',
    (site) => {
      site.start('a');
      site.run(3000);
      expect([site.leader, site.lease.epoch]).toEqual(['a', 2]);
      site.cut.add('a');
      site.run(10 * MINUTE);
      expect(site.roles).toEqual(['doubting']);
      site.cut.clear();
      site.run(15_000);
      expect([site.leader, site.lease.epoch]).toEqual(['a', 2]);
    },
    ['a'],
  );
});

describe('leadership does not flap', () => {
  for (const longestMs of [5000, 20_000, MINUTE]) {
    story(`with the leader's uplink, in spells of up to ${longestMs} ms`, (site) => {
      flap(site, site.cut, ['a'], longestMs);
      expect(site.lease.epoch).toBeLessThanOrEqual(2);
    });

    story(`with the whole site's uplink, in spells of up to ${longestMs} ms`, (site) => {
      flap(site, site.cut, FOUR, longestMs);
      expect(site.lease.epoch).toBeLessThanOrEqual(2);
    });

    story(`with the leader's LAN link, in spells of up to ${longestMs} ms`, (site) => {
      flap(site, site.apart, ['a'], longestMs);
      expect(site.lease.epoch).toBe(1);
    });
  }
});

describe('a follower that reaches the cloud but not its leader', () => {
  story('looks after itself, stops claiming, and follows again when it can', (site) => {
    site.apart.add('b');
    site.run(MINUTE);
    site.sent.length = 0;
    site.run(5 * MINUTE);
    expect(site.agents.get('b')?.role).toBe('alone');
    expect(site.sent.filter(({ node }) => node === 'b')).toEqual(Array(30).fill({ node: 'b', type: 'poll' }));
    site.apart.clear();
    site.run(1000);
    expectOneLeaderAndFollowers(site);
    expect(site.lease.epoch).toBe(1);
  });

  story('takes over when that leader does die', (site) => {
    site.apart.add('a');
    site.run(MINUTE);
    site.kill('a');
    site.run(timing.lease + timing.report + 2000);
    expectOneLeaderAndFollowers(site);
  });

  story(
    'does not steal the lease over a slow link, though it is one of many',
    (site) => {
      site.weather.delayMs = 1000;
      site.run(MINUTE);
      site.apart.add('a');
      site.run(3 * MINUTE);
      expect([site.leader, site.lease.epoch]).toEqual(['a', 1]);
    },
    TWELVE,
  );
});

describe('a link with 3 s of delay each way', () => {
  story('keeps its leader and its connections', (site) => {
    site.weather.delayMs = 3000;
    site.run(MINUTE);
    const leaders = new Set<string | undefined>();
    site.run(5 * MINUTE, () => leaders.add(site.leader));
    expect([...leaders]).toEqual(['a']);
    expect([site.lease.epoch, site.reconnects]).toEqual([1, 0]);
  });

  for (const nodes of [['a'], FOUR, TWELVE]) {
    story(
      `gets a leader when a pool of ${nodes.length} starts on it`,
      (site) => {
        site.weather.delayMs = 3000;
        for (const node of nodes) site.start(node);
        site.run(MINUTE);
        const { epoch } = site.lease;
        site.run(3 * MINUTE);
        expectOneLeaderAndFollowers(site);
        expect([site.lease.epoch, site.reconnects]).toEqual([epoch, 0]);
      },
      nodes,
    );
  }

  story('replaces a killed leader once', (site) => {
    site.weather.delayMs = 3000;
    site.run(MINUTE);
    site.kill('a');
    site.run(25_000);
    expect(site.leader).toBeDefined();
    site.run(3 * MINUTE);
    expect([site.lease.epoch, site.reconnects]).toEqual([2, 0]);
  });
});

describe('a hostile network', () => {
  story('causes few reconnections when only the functions are down', (site) => {
    site.weather.loss = 1;
    site.run(30 * MINUTE);
    expect(site.reconnects / FOUR.length).toBeGreaterThan(1);
    expect(site.reconnects / FOUR.length).toBeLessThan(16);
    site.weather.loss = 0;
    site.run(MINUTE);
    expectOneLeaderAndFollowers(site);
  });

  story('never gives an epoch two leaders, and the pool settles when it clears', (site) => {
    Object.assign(site.weather, { loss: 0.25, repeats: 0.25, jitterMs: 4000 });
    const toggle = (set: Set<string>, node: string): unknown => set.delete(node) || set.add(node);
    for (let round = 0; round < 100; round++) {
      const node = FOUR[Math.floor(site.random() * FOUR.length)] ?? 'a';
      const dice = site.random();
      if (dice < 0.3) toggle(site.cut, node);
      else if (dice < 0.6) toggle(site.apart, node);
      else if (dice < 0.7) site.kill(node);
      else site.start(node);
      site.run(site.random() * 15_000);
    }
    expect(site.leaders.size).toBeGreaterThan(5);
    Object.assign(site.weather, { loss: 0, repeats: 0, jitterMs: 20 });
    for (const set of [site.cut, site.apart]) set.clear();
    site.start('a');
    site.run(MINUTE);
    expectOneLeaderAndFollowers(site);
  });
});
