// The state of the agent's own upgrade, for a person at the node.
import type { UpgradeNote } from '../../lib/protocol/notes/upgrade.ts';

/** `note` is the `upgrade` field of the agent's status. */
export function describeUpgrade(note: UpgradeNote | undefined): string {
  if (!note) return 'The agent has not yet said which version it should run.';
  const { running, wanted = 'another version', phase, reason } = note;
  const because = reason ? `: ${reason.replace(/\.$/, '')}` : '';
  switch (phase) {
    case 'current':
      return `The agent runs ${running}, and no other version is asked of it.`;
    case 'fetching':
      return `The agent runs ${running}, and is fetching ${wanted}${because}.`;
    case 'waiting':
      return `The agent runs ${running}, and has ${wanted} ready${because}.`;
    case 'trial':
      return `The agent is trying out ${wanted}, and goes back by itself if that is not healthy${because}.`;
    case 'failed':
      return `The agent stays on ${running}, since ${wanted} failed here${because}.`;
    case 'refused':
      return `The agent runs ${running}, and cannot upgrade itself${note.wanted ? ` to ${wanted}` : ''}${because}.`;
  }
}
