// `rockpool cluster`: the Kubernetes clusters of a fleet.
import { Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_FEATURES, FEATURE_SUMMARIES, FEATURES, type Feature } from '../lib/operator/features.ts';
import type { AddOptions } from './cluster/add.ts';
import type { KubeconfigOptions } from './cluster/eks.ts';
import { connect } from './fleet.ts';
import {
  type FleetOptions,
  forFleet,
  JSON_OPTION,
  type ListOptions,
  labels,
  list,
  nonEmpty,
  type RemoveOptions,
  seconds,
  YES_OPTION,
} from './options.ts';
import { labelsText, note, print, printJson, table } from './output.ts';

interface SetOptions extends FleetOptions {
  readonly label?: Record<string, string>;
  readonly removeLabel?: string[];
}

const CONTEXT_OPTION = ['--context <name>', "the kubeconfig's context, if not its current one", nonEmpty] as const;
const EKS_OPTION = ['--eks <arn>', 'the EKS cluster, if the kubeconfig does not tell', nonEmpty] as const;

function features(text: string, earlier: readonly Feature[] = []): Feature[] {
  const named = list(nonEmpty(text)).map((name) => {
    const feature = FEATURES.find((known) => known === name);
    if (!feature) throw new InvalidArgumentError(`Choose from ${FEATURES.join(', ')}.`);
    return feature;
  });
  return [...earlier, ...named];
}

function featuresHelp(): string {
  const lines = FEATURES.map((feature) => {
    return `  ${feature.padEnd(14)}${FEATURE_SUMMARIES[feature]}${DEFAULT_FEATURES.includes(feature) ? ' (default)' : ''}`;
  });
  return ['', 'Features:', ...lines].join('\n');
}

function requireKubeconfigForContext(command: Command): void {
  const { context, kubeconfig } = command.opts<KubeconfigOptions>();
  if (context && !kubeconfig) command.error("error: option '--context' needs '--kubeconfig'");
}

async function show(options: ListOptions): Promise<void> {
  using operator = await connect(options);
  const clusters = await operator.listClusters();
  if (options.json) return printJson(clusters);
  if (clusters.length === 0) return note('The fleet has no clusters. Add one with "rockpool cluster add".');
  const rows = clusters.map(({ name, phase, access, server = '', features, graceSeconds, resources, labels }) => {
    return [
      name,
      phase,
      access,
      server,
      features.join(','),
      `${graceSeconds}s`,
      resources.join(','),
      labelsText(labels),
    ];
  });
  print(table(['NAME', 'PHASE', 'ACCESS', 'SERVER', 'FEATURES', 'GRACE', 'RESOURCES', 'LABELS'], rows));
}

async function set(name: string, options: SetOptions, command: Command): Promise<void> {
  const { label, removeLabel } = options;
  if (!label && !removeLabel) command.error('error: give --label or --remove-label');
  using operator = await connect(options);
  const [{ clusterPath }, { clusterResultSchema }] = await Promise.all([
    import('../lib/operator/client.ts'),
    import('../lib/operator/clusters.ts'),
  ]);
  const patch = { labels: { ...Object.fromEntries((removeLabel ?? []).map((key) => [key, null])), ...label } };
  const { outcome } = await operator.call('PATCH', clusterPath(name), clusterResultSchema, patch);
  print(`cluster ${name} ${outcome}`);
}

function addAddCommand(cluster: Command): void {
  const dialOut = new Option(
    '--dial-out',
    'the cloud cannot reach it: add-ons only. Without --kubeconfig, print its objects',
  );
  forFleet(
    cluster.command('add <name>').addHelpText('after', featuresHelp()),
    'give the fleet the least access to a cluster that its features need, and register it; repeat to change it',
    'cluster add shops --kubeconfig ~/.kube/config --resource configmaps --label env=prod',
    'cluster add shops --kubeconfig ~/.kube/config --enable addons,kubeadm --disable holds',
    'cluster add ship-7 --dial-out > updater.yaml',
    'cluster add shops --enable kubeadm --dry-run',
  )
    .option('--kubeconfig <file>', "an administrator's kubeconfig, which stays on this machine", nonEmpty)
    .option(...CONTEXT_OPTION)
    .option('--enable <features>', 'turn features on (repeatable)', features)
    .option('--disable <features>', 'turn features off, and withdraw their rights (repeatable)', features)
    .option('--grace <time>', "the cluster's --node-monitor-grace-period (50s for a new cluster)", seconds)
    .option('--resource <name>', 'a resource to share beside Services and EndpointSlices (repeatable)', list)
    .option('--label <key=value>', 'a label (repeatable); these replace all that it had', labels)
    .option('--server <url>', "where the cloud finds the API server, if not at the kubeconfig's address", nonEmpty)
    .option(...EKS_OPTION)
    .addOption(new Option('--service-account', 'use a ServiceAccount even on EKS').conflicts('eks'))
    .addOption(dialOut.conflicts(['server', 'eks', 'serviceAccount']))
    .option('--ttl <time>', "with --dial-out, how long the updater's token lasts (24h)", seconds)
    .option('--proxy <url>', "an HTTP proxy on the updater's way to the cloud", nonEmpty)
    .option('--no-proxy', 'remove it')
    .option('--pods-api-server <url>', 'where the updater finds the API server, if Services need an add-on', nonEmpty)
    .option('--no-pods-api-server', 'remove it')
    .option('--dry-run', 'print the objects that a new cluster would get; needs no fleet, and changes nothing')
    .option(...YES_OPTION)
    .hook('preAction', requireKubeconfigForContext)
    .action(async (name: string, options: AddOptions) => (await import('./cluster/add.ts')).add(name, options));
}

export function clusterCommand(): Command {
  const cluster = new Command('cluster').description('add, list, label and remove clusters');
  addAddCommand(cluster);
  forFleet(cluster.command('list'), 'list the clusters', 'cluster list --json')
    .option(...JSON_OPTION)
    .action(show);
  forFleet(cluster.command('set <name>'), "change some of a cluster's labels", 'cluster set shops --label wave=canary')
    .option('--label <key=value>', 'add or change a label (repeatable)', labels)
    .option('--remove-label <key>', 'remove a label (repeatable)', list)
    .action(set);
  forFleet(cluster.command('remove <name>'), 'remove a cluster', 'cluster remove shops --kubeconfig ~/.kube/config')
    .option('--kubeconfig <file>', 'also delete what "cluster add" installed; add-ons stay', nonEmpty)
    .option(...CONTEXT_OPTION)
    .option(...EKS_OPTION)
    .option('--force', 'remove its pools too, and disconnect their nodes')
    .option(...YES_OPTION)
    .hook('preAction', requireKubeconfigForContext)
    .action(async (name: string, options: KubeconfigOptions & RemoveOptions) => {
      await (await import('./cluster/remove.ts')).remove(name, options);
    });
  return cluster;
}
