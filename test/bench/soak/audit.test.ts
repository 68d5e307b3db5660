import { describe, expect, it } from 'vitest';
import { type Answer, Audit } from '../../../bench/soak/audit.ts';
import type { Finding } from '../../../bench/soak/findings.ts';
import { sameBeyond } from '../../../bench/soak/likeness.ts';
import type { KubeObject } from '../../../lib/kube/object.ts';
import { event, historyOf, object, podsOn } from './objects.ts';

const BOTH = podsOn('near', 'far');
const ADD_A = event('ADDED', 'a', 8, BOTH);
const ADD_B = event('ADDED', 'b', 10);
const CHANGE_B = event('MODIFIED', 'b', 12, { ports: [{ port: 1 }] });
const DELETE_B = event('DELETED', 'b', 14);

const bookmark = (version: number): Answer => event('BOOKMARK', '', version);
const list = (version: number, objects: KubeObject[], least = '0'): Answer => ({
  type: 'LIST',
  version: `${version}`,
  objects,
  least,
});

/** Of a client that has listed at version 9. */
function audited(...answers: Answer[]) {
  const history = historyOf(ADD_A, ADD_B, CHANGE_B, DELETE_B, event('BOOKMARK', '', 20));
  const found: Finding['wrong'][] = [];
  const audit = new Audit('the client', history, sameBeyond(['near']), ({ wrong }) => found.push(wrong));
  for (const answer of [list(9, [ADD_A.object]), ...answers]) audit.hear(answer);
  audit.judge();
  return { audit, history, found };
}

describe('an audit', () => {
  it.each<[string, Answer[]]>([
    ["the API server's own events and bookmarks", [bookmark(9), ADD_B, bookmark(11), CHANGE_B, DELETE_B, bookmark(20)]],
    ['a gap that a new list closes', [list(13, [ADD_A.object, CHANGE_B.object], '9'), DELETE_B]],
    ['an empty list from before the first object', [list(7, []), ADD_A]],
    [
      "a site's corrected endpoints, and their return",
      [event('MODIFIED', 'a', 8, podsOn('far')), { ...ADD_A, type: 'MODIFIED' }, ADD_B],
    ],
  ])('accepts %s', (_, answers) => {
    expect(audited(...answers).found).toEqual([]);
  });

  it.each<[string, Answer[], Finding['wrong'][]]>([
    ['a skipped event', [ADD_B, DELETE_B], ['lost']],
    ['a bookmark past an event that never came', [bookmark(10)], ['lost']],
    ['an event that comes twice', [ADD_B, CHANGE_B, CHANGE_B], ['repeated']],
    ['events that change places', [CHANGE_B, ADD_B], ['lost', 'repeated']],
    ['a bookmark that goes back', [ADD_B, bookmark(9)], ['repeated']],
    ['an event at a version that had none', [ADD_B, event('MODIFIED', 'b', 11)], ['invented']],
    ['an event of the wrong type', [{ ...ADD_B, type: 'MODIFIED' }], ['invented']],
    ['an event with other content', [ADD_B, event('MODIFIED', 'b', 12, { ports: [{ port: 2 }] })], ['invented']],
    ["a correction of another site's endpoints", [event('MODIFIED', 'a', 8, podsOn('near'))], ['repeated']],
    ['a falsely empty list', [list(10, [])], ['list']],
    ['a list with an object that was deleted', [list(14, [ADD_A.object, CHANGE_B.object])], ['list']],
    ['a list with an old state', [list(12, [ADD_A.object, ADD_B.object])], ['list']],
    ['a list with an object twice', [list(9, [ADD_A.object, ADD_A.object])], ['list']],
    ['a list older than was asked for', [list(9, [ADD_A.object], '10')], ['list']],
  ])('finds %s', (_, answers, wrongs) => {
    expect(audited(...answers).found).toEqual(wrongs);
  });

  it('waits for the history when the agent is the quicker', () => {
    const early = event('ADDED', 'c', 21);
    const { audit, history, found } = audited(ADD_B, CHANGE_B, DELETE_B, early);
    expect(audit.judged.events).toBe(3);
    history.add(early, 0);
    audit.close();
    expect([audit.judged.events, found]).toEqual([4, []]);
  });

  it('finds, at the end, a version that the API server never reached', () => {
    const { audit, found } = audited(list(99, [ADD_A.object]));
    audit.close();
    expect(found).toEqual(['invented']);
  });

  it('names the oldest change that is owed', () => {
    expect(audited(ADD_B).audit.owed?.object.resourceVersion).toBe('12');
    expect(audited(ADD_B, CHANGE_B, DELETE_B).audit.owed).toBeUndefined();
  });

  it('calls a copy equal only when it is up to date, with no correction left in it', () => {
    expect(audited(ADD_B, CHANGE_B, DELETE_B).audit.difference).toBeUndefined();
    expect(audited(ADD_B).audit.difference).toMatch('has b');
    expect(audited(list(20, [object('a', 8, podsOn('far'))])).audit.difference).toMatch('has a');
  });
});
