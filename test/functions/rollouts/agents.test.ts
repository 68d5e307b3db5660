import { describe, expect, it } from 'vitest';
import type { RolloutPlan } from '../../../lib/protocol/versions/plan.ts';
import { AgentStory, type StoryPool } from './agent-story.ts';

const CANARY = { labels: { tier: 'canary' } };
const NIGHTS = { maintenanceWindow: '22:00-04:00 UTC' };
const PLAN: RolloutPlan = { canary: { pools: 'tier=canary' }, soak: 0 };
const FAILED = { running: '0.1.0', wanted: '0.2.0', phase: 'failed', reason: 'it exited at start' } as const;

function rolling(pools: Record<string, StoryPool> = { first: CANARY, rest: {} }, plan = PLAN): AgentStory {
  const story = new AgentStory(pools);
  story.publish({ stable: '0.2.0' }, plan);
  return story;
}

function finish(story: AgentStory, who: string, version = '0.2.0'): void {
  story.run(who, version);
  story.wait(0);
}

function halted(): AgentStory {
  const story = rolling();
  story.run('first/a', '0.2.0');
  story.say('first/b', FAILED);
  story.wait(0);
  return story;
}

describe('a rollout of an agent', () => {
  it('reaches the rest only when every node of the canary runs it', () => {
    const story = rolling();
    expect(story.updated).toEqual(['first']);
    finish(story, 'first/a');
    expect(story.view.waitingFor).toBe('shops/first (1 of 2 nodes run it)');
    story.say('first/b', { running: '0.2.0', wanted: '0.2.0', phase: 'trial' });
    story.wait(1);
    expect(story.updated).toEqual(['first']);
    finish(story, 'first/b');
    expect(story.updated).toEqual(['first', 'rest']);
    finish(story, 'rest');
    expect(story.view).toMatchObject({ state: 'complete', troubles: [] });
  });

  it('opens nothing on a late word that the old release is healthy', () => {
    const story = rolling({ first: CANARY });
    finish(story, 'first');
    story.publish({ stable: '0.3.0' }, PLAN);
    finish(story, 'first', '0.2.0');
    story.wait(60);
    expect(story.view.waves.map(({ agents }) => agents)).toEqual([{ absent: 1 }, undefined]);
  });

  it('needs each canary node to confirm its note after the soak', () => {
    const story = rolling(undefined, { ...PLAN, soak: '10m' });
    finish(story, 'first');
    story.wait(10, ['first/b']);
    expect(story.view.waitingFor).toBe('a report after the soak from shops/first');
    story.wait(1);
    expect(story.updated).toContain('rest');
  });

  it('takes no proof from a pool where an upgraded agent has fallen silent on a live node', () => {
    const story = rolling(undefined, { ...PLAN, soak: '20m' });
    finish(story, 'first');
    story.wait(21, ['first/b']);
    expect(story.view.waitingFor).toMatch(/cannot prove the release: b: is silent/);
  });

  it('gives a large pool the whole timeout for each node', () => {
    const story = rolling({ first: { ...CANARY, nodes: ['a', 'b', 'c', 'd'] } });
    for (const node of ['a', 'b', 'c']) {
      story.wait(10);
      finish(story, `first/${node}`);
    }
    expect(story.view.waves[0]?.agents).toEqual({ updating: 1 });
  });

  it('needs a canary on each channel that changes', () => {
    const story = new AgentStory({ first: CANARY, early: { channel: 'candidate' }, lost: { channel: 'constructor' } });
    story.publish({ stable: '0.2.0', candidate: '0.3.0-rc.1' }, PLAN);
    finish(story, 'first');
    expect(story.view.waitingFor).toBe('a healthy canary on 0.3.0-rc.1, which shops/early would take');
  });

  it('does not let healthy agents speak for the add-ons of the same list', () => {
    const story = new AgentStory({ first: CANARY, rest: {} });
    story.publish({ stable: '0.2.0' }, PLAN, { addons: '1.34.0' });
    finish(story, 'first');
    expect(story.updated).toEqual(['first']);
  });

  it('is not held up by clusters whose add-ons it does not change', () => {
    const story = new AgentStory({ first: CANARY });
    story.clusters = [{ cluster: { name: 'east', labels: {} } }];
    story.publish({ stable: '0.2.0' }, PLAN);
    finish(story, 'first');
    expect(story.view).toMatchObject({ state: 'complete', troubles: [] });
  });
});

describe('waves of agents', () => {
  it('take all the pools of the clusters that they select', () => {
    const cluster = { name: 'lab', labels: { tier: 'canary' } };
    const story = rolling(
      { one: { cluster }, two: { cluster }, rest: CANARY },
      { canary: { clusters: 'tier=canary' } },
    );
    expect(story.updated).toEqual(['one', 'two']);
  });

  it('take a share of pools, even where all are in one cluster', () => {
    const pools = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`shop-${index}`, {}]));
    const story = rolling(pools, { waves: [{ percent: 10 }, { percent: 50 }], soak: 0 });
    expect(story.updated).toHaveLength(4);
    for (const pool of story.updated) finish(story, pool);
    expect(story.updated).toHaveLength(20);
  });
});

describe('a pool that cannot take part', () => {
  it('neither stalls nor fails the rollout while it is dark or waits for its window, and follows later', () => {
    const story = rolling({ first: CANARY, dark: {}, late: NIGHTS, empty: { nodes: [] } });
    story.become('dark', 'dark');
    finish(story, 'first');
    expect(story.view.state).toBe('complete');
    expect(story.view.troubles.map(({ target, verdict, message }) => `${target} ${verdict}: ${message}`)).toEqual([
      'shops/dark absent: is dark',
      'shops/late absent: waits for its window, at 2026-01-05T22:00:00.000Z',
      'shops/empty absent: has no nodes',
    ]);
    expect(story.updated).toEqual(['first', 'dark', 'late', 'empty']);
  });

  it('does not pass as a canary, and has the whole timeout once its window opens', () => {
    const story = rolling({ first: { ...CANARY, ...NIGHTS }, dark: CANARY, rest: {} });
    story.become('dark', 'dark');
    story.wait(9 * 60);
    expect(story.view.waitingFor).toMatch(/^a canary that runs the release: .*waits for its window.*is dark/);
    story.wait(70);
    expect(story.view.waves[0]?.agents).toEqual({ waiting: 1, absent: 1 });
    finish(story, 'first');
    expect(story.updated).toContain('rest');
  });

  it('holds its wave until its window if the plan says so, which a dark one never does', () => {
    const story = rolling({ late: NIGHTS, dark: NIGHTS }, { waitForWindows: true });
    story.become('dark', 'dark');
    story.wait(10 * 60);
    expect(story.view.state).toBe('running');
    finish(story, 'late');
    expect(story.view.state).toBe('complete');
  });

  it('is shown as held if none of its nodes can upgrade itself', () => {
    const story = rolling({ first: CANARY, keyless: {}, old: {} });
    story.say('keyless', { running: '0.1.0', phase: 'refused', reason: 'no key is pinned' });
    story.say('old', undefined);
    finish(story, 'first');
    expect(story.view).toMatchObject({
      state: 'complete',
      troubles: [
        { verdict: 'held', agents: true, message: 'a: cannot upgrade itself: no key is pinned (and 1 more)' },
        { verdict: 'held', message: 'a: runs an agent that cannot upgrade itself (and 1 more)' },
      ],
    });
  });

  it('passes without a node that is dead or unable, and says so', () => {
    const story = rolling({ first: { ...CANARY, nodes: ['a', 'b', 'c'] } });
    story.say('first/b', { running: '0.1.0', wanted: '0.2.0', phase: 'refused', reason: 'the disk is full' });
    story.become('first/c', 'dead');
    finish(story, 'first/a');
    expect(story.view).toMatchObject({
      state: 'complete',
      troubles: [{ verdict: 'healthy', message: 'b: cannot upgrade itself: the disk is full (and 1 more)' }],
    });
  });

  it('is passed over, and not failed, when its download outlasts the timeout', () => {
    const story = rolling({ thin: {} }, {});
    story.say('thin', { running: '0.1.0', wanted: '0.2.0', phase: 'fetching' });
    story.wait(16);
    expect(story.view).toMatchObject({ state: 'complete', troubles: [{ verdict: 'absent' }] });
  });
});

describe('an agent that fails', () => {
  it("halts even the fleet's first rollout, and is recalled from the canary", () => {
    const story = halted();
    expect(story.view).toMatchObject({
      state: 'halted',
      reason: 'a canary failed: shops/first (b: it exited at start)',
      troubles: [{ target: 'shops/first', verdict: 'reverting', message: '0.2.0 is still on a' }],
    });
    expect(story.assignment('first')).toMatchObject({ take: 'previous', recalled: true });
    expect(story.updated).toEqual([]);
    story.say('first', { running: '0.1.0', phase: 'current' });
    expect(story.view.troubles).toEqual([]);
  });

  it('halts it by cutting a node off in its trial', () => {
    const story = rolling();
    story.say('first/a', { running: '0.1.0', wanted: '0.2.0', phase: 'trial' });
    story.become('first/a', 'dead');
    story.wait(14);
    expect(story.view.state).toBe('running');
    story.wait(2);
    expect(story.view.reason).toMatch(/a: did not become healthy in time/);
    story.command('retry');
    expect(story.view.state).toBe('running');
  });

  it('counts by pools against the budget', () => {
    const story = rolling({ one: {}, two: {}, three: {} }, { failureBudget: 1 });
    story.say('one', FAILED);
    story.wait(0);
    expect(story.view.state).toBe('running');
    story.say('two/a', FAILED);
    story.wait(0);
    expect(story.view.state).toBe('halted');
  });

  it('is tried again only on a retry, which the old failure does not halt', () => {
    const story = halted();
    story.publish({ stable: '0.2.0' }, { ...PLAN, timeout: '1h' });
    expect(story.view.state).toBe('halted');
    expect(() => story.publish({ stable: '0.2.0' }, PLAN, { addons: '1.34.0' })).toThrow(/0\.2\.0 failed.*--retry/);
    story.command('retry');
    expect(story.view.state).toBe('running');
    expect(story.assignment('first')).toMatchObject({ take: 'current', attempt: 1, recalled: undefined });
    story.say('first/b', FAILED);
    story.wait(0);
    expect(story.view.state).toBe('halted');
  });

  it('is never the previous release of the next list', () => {
    const story = halted();
    story.publish({ stable: '0.2.1' }, PLAN);
    expect(story.view).toMatchObject({ state: 'running', agentChanges: [{ from: undefined, to: '0.2.1' }] });
  });
});

describe("a pool's stamp", () => {
  it('changes with its own wave and window, and with nothing else', () => {
    const story = rolling({ first: CANARY, rest: {}, late: NIGHTS });
    const stamps = () => Object.keys(story.pools).map((pool) => story.assignment(pool)?.stamp);
    const changedBy = (act: () => void): boolean[] => {
      const before = stamps();
      act();
      return stamps().map((stamp, index) => stamp !== before[index]);
    };
    expect(changedBy(() => story.wait(11 * 60))).toEqual([false, false, false]);
    expect(changedBy(() => story.wait(6 * 60))).toEqual([false, false, true]);
    expect(changedBy(() => finish(story, 'first'))).toEqual([false, true, true]);
  });

  it('stays through a rollout of add-ons, whose list keeps the agents that it does not name', () => {
    const story = rolling({ first: CANARY });
    finish(story, 'first');
    story.publish({}, PLAN, { addons: '1.34.0' });
    const during = story.assignment('first');
    story.command('abort');
    expect(during).toMatchObject({ take: 'current' });
    expect(story.assignment('first')).toEqual(during);
  });
});
