// `rockpool release publish` and `list`.
import type { Command } from 'commander';
import type { ReleaseView } from '../lib/operator/rollouts.ts';
import type { Offer } from '../lib/protocol/releases/version-list.ts';
import { connect } from './fleet.ts';
import { keyOption } from './keys.ts';
import { type FleetOptions, forFleet, JSON_OPTION, nonEmpty, YES_OPTION } from './options.ts';
import { note, print, printJson, table } from './output.ts';
import type { PublishCommandOptions } from './publish/list.ts';

type Line = readonly [channel: string, offers: readonly Offer[]];

function rowOf({ version, digest, size, key, publishedAt }: ReleaseView, lines: readonly Line[]): (string | number)[] {
  const roles = lines.flatMap(([channel, offers]) => {
    if (offers.some(({ current }) => current.version === version)) return [channel];
    return offers.some(({ previous }) => previous?.version === version) ? [`${channel} (previous)`] : [];
  });
  return [version, roles.sort().join(', '), digest.slice(0, 12), size, key, publishedAt];
}

async function show(options: FleetOptions & { json?: boolean }): Promise<void> {
  using operator = await connect(options);
  const { listAgentReleases, listReleases, readPublishedList } = await import('../lib/operator/rollouts.ts');
  const { compare } = (await import('semver')).default;
  const [releases, agents, list] = await Promise.all([
    listReleases(operator),
    listAgentReleases(operator),
    readPublishedList(operator),
  ]);
  for (const found of [releases, agents]) found.sort((a, b) => compare(a.version, b.version));
  if (options.json) return printJson({ list, releases, agents });
  if (releases.length + agents.length === 0 && !list)
    return note('There are no releases. Publish one with "rockpool release publish".');

  const lines = Object.entries(list?.channels ?? {}).map(([channel, offers]): Line => [channel, Object.values(offers)]);
  const agentLines = Object.entries(list?.agents ?? {}).map(([channel, offer]): Line => [channel, [offer]]);
  const columns = ['CHANNELS', 'SHA-256', 'BYTES', 'KEY', 'PUBLISHED'];
  const rows = releases.map((release) => rowOf(release, lines));
  const agentRows = agents.map((agent) => [...rowOf(agent, agentLines), `>=${agent.node}`]);
  const tables = [
    (rows.length > 0 || agentRows.length === 0) && table(['VERSION', ...columns], rows),
    agentRows.length > 0 && table(['AGENT', ...columns, 'NODE.JS'], agentRows),
  ];
  print(tables.filter(Boolean).join('\n\n'));
  if (list) print(`\nlist ${list.sequence}, published ${list.publishedAt}`);
}

export function addPublishCommands(release: Command): void {
  forFleet(
    release.command('publish'),
    'upload the releases that a version list names, sign the list, and start its rollout',
    'release publish versions.yaml --dry-run',
    'release publish versions.yaml',
    'release publish rockpool-1.34.1.bundle',
  )
    .argument('<file>', 'a version list; or a .bundle or .agent, to upload it and roll nothing out', nonEmpty)
    .addOption(keyOption())
    .option('--dry-run', 'say what would change, and change nothing')
    .option('--supersede', 'replace a rollout that has not ended')
    .option('--new-key', 'sign with a key that does not come from one that the fleet trusts')
    .option(...YES_OPTION)
    .option(...JSON_OPTION)
    .action(async (file: string, options: PublishCommandOptions) =>
      (await import('./publish/list.ts')).publish(file, options),
    );
  forFleet(release.command('list'), 'list the published releases, and the channels that offer them', 'release list')
    .option(...JSON_OPTION)
    .action(show);
}
