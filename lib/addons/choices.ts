// Decides which add-ons of a release are on, and with which parameters. The release's author outranks the operator,
// and the operator outranks the cluster's users.
import type { Addon } from '../protocol/releases/addon.ts';
import type { Release } from '../protocol/releases/bundle.ts';
import { lookUp } from '../runtime/records.ts';
import { checkSettings, type Settings } from './settings.ts';

export interface Wishes {
  /** The operator's. Users cannot override one. */
  readonly switches?: Readonly<Record<string, boolean>>;
  /** The users', by add-on, unchecked. */
  readonly settings?: Readonly<Record<string, unknown>>;
  /** `accepted` from the last rendering. It stands in for bad settings, so that these hold up no repair or upgrade. */
  readonly lastGood?: Readonly<Record<string, Settings>>;
}

export interface Choice {
  readonly addon: Addon;
  /** An add-on that is `held` cannot be rendered, and must stay as it is. */
  readonly state: 'on' | 'off' | 'held';
  /** Those in force. There are none if the users' are bad and nothing can stand in. */
  readonly settings?: Settings;
  /** What was asked for and not done. */
  readonly problems: readonly string[];
}

/** A release may lack a parameter that another has. That must not stop a move between the two, a rollback least of all. */
function standIn(addon: Addon, lastGood: Settings | undefined): Settings | undefined {
  if (!lastGood) return undefined;
  const parameters = Object.entries(lastGood.parameters ?? {}).filter(([name]) => lookUp(addon.parameters, name));
  const enabled = addon.mode === 'required' ? undefined : lastGood.enabled;
  const { settings, problems } = checkSettings(addon, { enabled, parameters: Object.fromEntries(parameters) });
  return problems.length === 0 ? settings : undefined;
}

function chooseAlone(addon: Addon, wishes: Wishes): Choice {
  const checked = checkSettings(addon, lookUp(wishes.settings, addon.name));
  const problems = [...checked.problems];
  const settings = problems.length === 0 ? checked.settings : standIn(addon, lookUp(wishes.lastGood, addon.name));
  const isRequired = addon.mode === 'required';
  const switched = lookUp(wishes.switches, addon.name);
  if (isRequired && switched === false) problems.push("it is required, so the operator's switch is ignored");
  if (!isRequired && switched !== undefined && settings?.enabled === !switched) {
    problems.push(`the fleet's operator has switched it ${switched ? 'on' : 'off'}`);
  }
  if (!isRequired && switched === false) return { addon, state: 'off', settings, problems };
  if (!settings) return { addon, state: 'held', problems };
  const isOn = isRequired || (switched ?? settings.enabled ?? addon.mode === 'default');
  return { addon, state: isOn ? 'on' : 'off', settings, problems };
}

/** An add-on that is on brings its dependencies with it, unless the operator has switched one off. */
export function choose({ addons }: Release, wishes: Wishes): Choice[] {
  const choices = new Map(addons.map((addon) => [addon.name, chooseAlone(addon, wishes)]));
  const barredBy = new Map<string, string>();
  for (const { name, mode, dependsOn } of addons) {
    const isBarred = mode !== 'required' && lookUp(wishes.switches, name) === false;
    const cause = isBarred ? name : dependsOn.map((other) => barredBy.get(other)).find(Boolean);
    if (cause) barredBy.set(name, cause);
  }
  // Dependants come first here, so that a need passes all the way down.
  for (const { name, dependsOn } of addons.toReversed()) {
    const choice = choices.get(name);
    if (!choice || choice.state === 'off') continue;
    if (barredBy.has(name)) {
      const problem = `it needs add-on "${barredBy.get(name)}", which the fleet's operator has switched off`;
      choices.set(name, { ...choice, state: 'held', problems: [...choice.problems, problem] });
      continue;
    }
    for (const needed of dependsOn.flatMap((other) => choices.get(other) ?? [])) {
      if (needed.state === 'on' || !needed.settings) continue;
      const overruled = needed.settings?.enabled === false ? [`it stays on, because add-on "${name}" needs it`] : [];
      const state = choice.state === 'on' ? 'on' : 'held';
      const unsure = state === 'held' ? [`add-on "${name}" may need it, and has bad settings`] : [];
      choices.set(needed.addon.name, { ...needed, state, problems: [...needed.problems, ...overruled, ...unsure] });
    }
  }
  return [...choices.values()];
}
