// The version list as an operator writes it, with the bundles, the agents and the common manifests that it names.
import { dirname, isAbsolute, join } from 'node:path';
import { z } from 'zod';
import { imageSchema } from '../protocol/releases/bundle.ts';
import type { Manifest } from '../protocol/releases/manifest.ts';
import { channelNameSchema, DEFAULT_CHANNEL } from '../protocol/releases/version-list.ts';
import {
  agentVersionSchema,
  isPrerelease,
  minorOf,
  minorSchema,
  releaseVersionSchema,
} from '../protocol/releases/versions.ts';
import { type RolloutPlan, rolloutPlanSchema } from '../protocol/versions/plan.ts';
import { InputError } from '../runtime/errors.ts';
import { readLocatedFile } from '../runtime/user-file.ts';
import { type AgentReleaseFile, type BundleFile, readAgentFile, readBundleFile } from './bundle-file.ts';
import { checkCommon, manifestFiles } from './source/common-manifests.ts';
import { readManifests, type SourceObject } from './source/manifests.ts';
import { Mistakes } from './source/mistakes.ts';

export interface ListedRelease<File = BundleFile> {
  readonly version: string;
  /** If the list names a file. A bare version is one that has been published. */
  readonly bundle?: File;
  /** Its file and line in the list. */
  readonly place: string;
}

export interface ListFile {
  /** By channel, then by Kubernetes minor. */
  readonly channels: Readonly<Record<string, Readonly<Record<string, ListedRelease>>>>;
  /** By channel. */
  readonly agents: Readonly<Record<string, ListedRelease<AgentReleaseFile>>>;
  readonly updater?: { readonly image: string };
  readonly common: Manifest[];
  readonly rollout?: RolloutPlan;
}

const AGENT_FAULT = 'write the path of an agent release, or a published version such as 0.2.0';

export const listFileSchema = z.strictObject({
  channels: z
    .record(channelNameSchema, z.record(minorSchema, z.string().min(1)).nullable())
    .refine((channels) => DEFAULT_CHANNEL in channels, {
      error: `there must be a channel "${DEFAULT_CHANNEL}". Clusters follow it unless they choose another`,
    })
    .optional(),
  agents: z.record(channelNameSchema, z.string({ error: AGENT_FAULT }).min(1, { error: AGENT_FAULT })).optional(),
  updater: z.strictObject({ image: imageSchema }).optional(),
  common: z.array(z.string().min(1)).default([]),
  rollout: rolloutPlanSchema.optional(),
});

/** Puts the list's own line in front of a fault in a file that it names. */
function at(place: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof InputError ? new InputError(`${place}: ${error.message}`) : error;
  };
}

async function readRelease(written: string, path: string, place: string): Promise<ListedRelease> {
  if (releaseVersionSchema.safeParse(written).success) return { version: written, place };
  if (/^v?[\d.]+(-[\w.]+)?(?<!\.bundle)$/.test(written)) {
    throw new InputError(`${place}: write a whole version, such as 1.34.0 or 1.34.1-rc.1, or the path of a bundle`);
  }
  const bundle = await readBundleFile(path).catch(at(place));
  return { version: bundle.release.version, bundle, place };
}

async function readAgent(written: string, path: string, place: string): Promise<ListedRelease<AgentReleaseFile>> {
  if (agentVersionSchema.safeParse(written).success && !written.endsWith('.agent')) return { version: written, place };
  if (/^v?[\d.]+$/.test(written)) throw new InputError(`${place}: ${AGENT_FAULT}`);
  const bundle = await readAgentFile(path).catch(at(place));
  return { version: bundle.ref.version, bundle, place };
}

function checkChannel(channel: string, { version, place }: ListedRelease<unknown>, mistakes: Mistakes): void {
  if (channel === DEFAULT_CHANNEL && isPrerelease(version)) {
    mistakes.add(place, `${version} is a pre-release. List it on a channel other than "${DEFAULT_CHANNEL}"`);
  }
}

function checkMinor(minor: string, { version, place }: ListedRelease, mistakes: Mistakes): void {
  if (minorOf(version) !== minor) {
    mistakes.add(place, `release ${version} is for Kubernetes ${minorOf(version)}, and is listed under ${minor}`);
  }
}

/** Paths in the file count from its own folder. Throws one `InputError` with every mistake. */
export async function readListFile(path: string): Promise<ListFile> {
  const { value: file, placeOf } = await readLocatedFile(path, listFileSchema);
  const beside = (name: string): string => (isAbsolute(name) ? name : join(dirname(path), name));
  const mistakes = new Mistakes();
  if (!file.channels && Object.keys(file.agents ?? {}).length === 0) {
    mistakes.add(placeOf([]), 'the list offers nothing. Give it "channels" for add-ons, "agents" for nodes, or both');
  }

  const channels: Record<string, Record<string, ListedRelease>> = {};
  for (const [channel, lines] of Object.entries(file.channels ?? {})) {
    const releases: Record<string, ListedRelease> = {};
    for (const [minor, written] of Object.entries(lines ?? {})) {
      const release = await mistakes.during(
        readRelease(written, beside(written), placeOf(['channels', channel, minor])),
      );
      if (!release) continue;
      checkMinor(minor, release, mistakes);
      checkChannel(channel, release, mistakes);
      releases[minor] = release;
    }
    channels[channel] = releases;
  }

  const agents: Record<string, ListedRelease<AgentReleaseFile>> = {};
  for (const [channel, written] of Object.entries(file.agents ?? {})) {
    const agent = await mistakes.during(readAgent(written, beside(written), placeOf(['agents', channel])));
    if (!agent) continue;
    checkChannel(channel, agent, mistakes);
    agents[channel] = agent;
  }

  const objects: SourceObject[] = [];
  for (const [index, name] of file.common.entries()) {
    const files = await mistakes.during(manifestFiles(beside(name)).catch(at(placeOf(['common', index]))));
    for (const each of files ?? []) objects.push(...(await readManifests(each, mistakes)));
  }
  const common = checkCommon(objects, mistakes);
  if (mistakes.any) throw mistakes.toError();
  return { ...file, channels, agents, common };
}
