// Shapes a release to one cluster. It is pure, and one add-on's fault, or one pool's, is no other's.
import { type Labels, matchesLabels, parseLabelSelector } from '../kube/selectors.ts';
import type { Release } from '../protocol/releases/bundle.ts';
import { identityOf, type Manifest } from '../protocol/releases/manifest.ts';
import { InputError } from '../runtime/errors.ts';
import { lookUp } from '../runtime/records.ts';
import { type Choice, choose, type Wishes } from './choices.ts';
import { type ClusterFacts, fill, type Values } from './fill.ts';
import { quoted, suggestion } from './names.ts';
import type { Settings } from './settings.ts';

export interface PoolFacts {
  readonly name: string;
  readonly labels: Labels;
  /** These override the cluster's. */
  readonly values: Values;
  /** For a pool that is ahead of the cluster, or behind it. Only per-pool add-ons follow it. */
  readonly release?: Release;
}

export interface RenderInputs extends Wishes {
  readonly cluster: ClusterFacts;
  /** The operator's. */
  readonly values?: Values;
  readonly pools?: readonly PoolFacts[];
}

type Outcome =
  | { readonly state: 'rendered'; readonly objects: readonly Manifest[] }
  | { readonly state: 'off' }
  /** What the cluster has of this unit must stay. */
  | { readonly state: 'failed'; readonly error: string };

/** An add-on, or one pool's copy of it. A per-pool add-on also has a unit without a pool, for what its pools share. */
export type Unit = Outcome & {
  readonly addon: string;
  readonly pool?: string;
  /** Of the release that it comes from. */
  readonly version: string;
  readonly dependsOn: readonly string[];
  readonly uses: readonly string[];
  /** A setting or a switch that was not followed, and why. */
  readonly notice?: string;
};

export interface Rendering {
  /** Each add-on after its dependencies, then the pools' copies. */
  readonly units: readonly Unit[];
  /** Settings for add-ons that do not exist. */
  readonly problems: readonly string[];
  /** To pass as `lastGood` next time. */
  readonly accepted: Readonly<Record<string, Settings>>;
}

function outcomeOf(choice: Choice, version: string, inputs: RenderInputs, pool?: PoolFacts): Outcome {
  const { addon, state, settings, problems } = choice;
  if (state === 'off') return { state };
  if (state === 'held') return { state: 'failed', error: problems.join('; ') };
  const { cluster, values = {} } = inputs;
  const filling = { addon, version, cluster, values, parameters: settings?.parameters ?? {}, pool };
  try {
    const templates = addon.templates.filter(({ perPool }) => perPool === (pool !== undefined));
    return { state: 'rendered', objects: templates.map((template) => fill(template, filling)) };
  } catch (error) {
    if (error instanceof InputError) return { state: 'failed', error: error.message };
    throw error;
  }
}

function unitOf(choice: Choice, { version }: Release, inputs: RenderInputs, pool?: PoolFacts): Unit {
  const { name: addon, dependsOn, uses } = choice.addon;
  const notice = !pool && choice.state !== 'held' && choice.problems.join('; ');
  const outcome = outcomeOf(choice, version, inputs, pool);
  return { addon, ...(pool && { pool: pool.name }), version, dependsOn, uses, ...(notice && { notice }), ...outcome };
}

interface Version {
  readonly choice: Choice;
  readonly source: Release;
}

/** A pool on another release needs that release's shared objects too. Where both have one, the cluster's stands. */
function sharedUnit(versions: readonly [Version, ...Version[]], inputs: RenderInputs): Unit {
  // The add-on may be on by default in one release, and optional in the other.
  const [first = versions[0], ...others] = versions.filter(({ choice }) => choice.state !== 'off');
  const unit = unitOf(first.choice, first.source, inputs);
  if (unit.state !== 'rendered' || others.length === 0) return unit;
  const objects = new Map(unit.objects.map((manifest) => [identityOf(manifest), manifest]));
  for (const { choice, source } of others) {
    const outcome = outcomeOf(choice, source.version, inputs);
    for (const manifest of outcome.state === 'rendered' ? outcome.objects : []) {
      if (!objects.has(identityOf(manifest))) objects.set(identityOf(manifest), manifest);
    }
  }
  return { ...unit, objects: [...objects.values()] };
}

/** `till` in pool `a-b` and `till-a` in pool `b` have one name. Neither may overwrite the other. */
function withoutClashes(units: readonly Unit[]): Unit[] {
  const holders = new Map<string, Unit>();
  const clashes = new Map<Unit, string>();
  for (const unit of units) {
    for (const identity of unit.state === 'rendered' ? unit.objects.map(identityOf) : []) {
      const holder = holders.get(identity);
      if (!holder) holders.set(identity, unit);
      for (const copy of holder ? [holder, unit] : []) if (copy.pool) clashes.set(copy, identity);
    }
  }
  return units.map((unit) => {
    if (!clashes.has(unit)) return unit;
    const { addon, pool, version, dependsOn, uses } = unit;
    const error = `its copy ${clashes.get(unit)} has the name of another object. Rename the object or the pool`;
    return { addon, pool, version, dependsOn, uses, state: 'failed', error };
  });
}

function selects({ addon }: Choice, pool: PoolFacts): boolean {
  return addon.perPool !== undefined && matchesLabels(parseLabelSelector(addon.perPool.selector), pool.labels);
}

export function render(release: Release, inputs: RenderInputs): Rendering {
  const { pools = [] } = inputs;
  const releases = new Set([release, ...pools.flatMap((pool) => pool.release ?? [])]);
  const choices = new Map([...releases].map((each) => [each, choose(each, inputs)]));

  // Each add-on's versions, the cluster's first. A per-pool add-on may be only in some pools' release.
  const versions = new Map<string, [Version, ...Version[]]>();
  for (const [source, chosen] of choices) {
    for (const choice of chosen.filter(({ addon }) => source === release || addon.perPool)) {
      const earlier = versions.get(choice.addon.name);
      if (earlier) earlier.push({ choice, source });
      else versions.set(choice.addon.name, [{ choice, source }]);
    }
  }
  const shared = [...versions.values()].map((each) => sharedUnit(each, inputs));
  const copies = pools.flatMap((pool) => {
    const source = pool.release ?? release;
    const selected = choices.get(source)?.filter((choice) => choice.state !== 'off' && selects(choice, pool)) ?? [];
    return selected.map((choice) => unitOf(choice, source, inputs, pool));
  });

  const unknown = Object.keys(inputs.settings ?? {}).filter((name) => !versions.has(name));
  const accepted = [...versions].flatMap(([name, [{ choice }]]) => {
    const settings = choice.settings ?? lookUp(inputs.lastGood, name);
    return settings ? [[name, settings] as const] : [];
  });
  return {
    units: withoutClashes([...shared, ...copies]),
    problems: unknown.map((name) => `there is no add-on ${quoted(name)}. ${suggestion(name, [...versions.keys()])}`),
    accepted: Object.fromEntries(accepted),
  };
}
