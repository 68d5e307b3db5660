// What a cluster's users may say about an add-on: whether it is on, and its declared parameters.
import type { Addon, Scalar } from '../protocol/releases/addon.ts';
import { isJsonObject } from '../protocol/releases/json.ts';
import { lookUp } from '../runtime/records.ts';
import { admit, refusal } from './declarations.ts';
import { quoted, suggestion } from './names.ts';

const MAX_PROBLEMS = 5;

export interface Settings {
  readonly enabled?: boolean;
  readonly parameters?: Readonly<Record<string, Scalar>>;
}

export interface CheckedSettings {
  /** The part that is good. */
  readonly settings: Settings;
  readonly problems: readonly string[];
}

function checkParameter(addon: Addon, name: string, given: unknown): { value: Scalar } | { problem: string } {
  const declaration = lookUp(addon.parameters, name);
  if (!declaration) {
    return { problem: `there is no parameter ${quoted(name)}. ${suggestion(name, Object.keys(addon.parameters))}` };
  }
  const value = admit(declaration, given);
  return value === undefined ? { problem: `parameter "${name}" ${refusal(declaration, given)}` } : { value };
}

/** `given` is whatever users wrote. */
export function checkSettings(addon: Addon, given: unknown): CheckedSettings {
  if (given === undefined || given === null) return { settings: {}, problems: [] };
  if (!isJsonObject(given))
    return { settings: {}, problems: ['the settings must be a map, of enabled and parameters'] };
  const { enabled, parameters: written, ...others } = given;
  const problems = Object.keys(others).map(
    (key) => `there is no setting ${quoted(key)}. ${suggestion(key, ['enabled', 'parameters'])}`,
  );
  const isOn = admit({ type: 'boolean' }, enabled);
  if (isOn === undefined && enabled !== undefined) problems.push('enabled must be true or false');
  if (isOn === false && addon.mode === 'required') problems.push('it is required, and cannot be switched off');
  if (!isJsonObject(written ?? {})) problems.push('parameters must be a map of names and values');

  const parameters: Record<string, Scalar> = {};
  for (const [name, value] of Object.entries(isJsonObject(written) ? written : {})) {
    const checked = checkParameter(addon, name, value);
    if ('problem' in checked) problems.push(checked.problem);
    else parameters[name] = checked.value;
  }
  const settings = { ...(isOn !== undefined && { enabled: isOn === true }), parameters };
  return { settings, problems: problems.slice(0, MAX_PROBLEMS) };
}
