// The options that several commands share, and readers for their values. Help loads this, so it stays light.
import { existsSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { isLabelKey, isLabelValue } from '../lib/kube/selectors.ts';
import { parseDuration } from '../lib/runtime/duration.ts';
import { DEFAULT_DEV_DIR, layoutOf } from '../local/fleet/layout.ts';

export interface FleetOptions {
  readonly dir: string;
  readonly fleet?: string;
}

export interface ClusterOptions extends FleetOptions {
  readonly cluster?: string;
}

export interface ListOptions extends ClusterOptions {
  readonly json?: boolean;
}

export interface RemoveOptions {
  readonly force?: boolean;
  readonly yes?: boolean;
}

export const CLUSTER_OPTION = ['--cluster <name>', 'the cluster, unless the fleet has only one', nonEmpty] as const;
export const CLUSTER_FILTER = ['--cluster <name>', 'only this cluster', nonEmpty] as const;
export const JSON_OPTION = ['--json', 'print JSON'] as const;
export const YES_OPTION = ['-y, --yes', 'do not ask first'] as const;

export function withExamples(command: Command, ...examples: readonly string[]): Command {
  const lines = examples.map((example) => `  rockpool ${example}`);
  return command.addHelpText('after', ['', lines.length > 1 ? 'Examples:' : 'Example:', ...lines].join('\n'));
}

/** ROCKPOOL_FLEET stands in for `--fleet`. Commander's own `env()` would make it conflict with `--dir`, and not yield. */
function takeFleetFromEnvironment(command: Command): void {
  const stack = process.env.ROCKPOOL_FLEET;
  if (!stack || ['dir', 'fleet'].some((option) => command.getOptionValueSource(option) === 'cli')) return;
  if (existsSync(layoutOf(DEFAULT_DEV_DIR).control)) {
    command.error(
      `error: ROCKPOOL_FLEET names the stack "${stack}", and a dev fleet was started here. ` +
        `Choose with --fleet ${stack} or --dir ${DEFAULT_DEV_DIR}, or run "rockpool dev down".`,
    );
  }
  command.setOptionValueWithSource('fleet', stack, 'env');
}

/** Makes a command one that talks to a fleet. */
export function forFleet(command: Command, description: string, ...examples: readonly string[]): Command {
  const dir = new Option('--dir <folder>', 'the folder of a dev fleet').default(DEFAULT_DEV_DIR).conflicts('fleet');
  const fleet = new Option('--fleet <stack>', 'the CloudFormation stack of a fleet on AWS (or set ROCKPOOL_FLEET)');
  return withExamples(command, ...examples)
    .description(description)
    .addOption(dir.argParser(nonEmpty))
    .addOption(fleet.argParser(nonEmpty))
    .hook('preAction', takeFleetFromEnvironment);
}

/** An unset shell variable must not silently choose the default. */
export function nonEmpty(text: string): string {
  if (text === '') throw new InvalidArgumentError('It is empty.');
  return text;
}

/** For an option that takes a list, repeated or with commas. */
export function list(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...text.split(',').map((item) => item.trim())].filter(Boolean);
}

export function labels(text: string, earlier: Readonly<Record<string, string>> = {}): Record<string, string> {
  const pairs = list(nonEmpty(text)).map((pair): [string, string] => {
    const [, key = '', value = ''] = /^([^=]*)=(.*)$/.exec(pair) ?? [];
    if (isLabelKey(key) && isLabelValue(value)) return [key, value];
    throw new InvalidArgumentError('Write key=value, each of up to 63 letters, digits, "-", "_" or ".".');
  });
  return { ...earlier, ...Object.fromEntries(pairs) };
}

export function onOrOff(text: string): boolean {
  if (!/^(on|off|true|false)$/i.test(text)) throw new InvalidArgumentError('Write on or off.');
  return /^(on|true)$/i.test(text);
}

export function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Write a whole number, 1 or more.');
  return Number(text);
}

export function seconds(text: string): number {
  const parsed = parseDuration(text);
  if (parsed === undefined) throw new InvalidArgumentError('Write a time such as 50s, 1h30m or 7d.');
  return parsed;
}
