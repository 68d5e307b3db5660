// What `rockpool release publish` does: it checks the file against the fleet, says what will change, and then changes it.
import { readAgentFile, readBundleFile } from '../../lib/addons/bundle-file.ts';
import { readSigningKey } from '../../lib/addons/key-file.ts';
import { type ListFile, readListFile } from '../../lib/addons/list-file.ts';
import type { OperatorClient } from '../../lib/operator/client.ts';
import {
  keyToTrust,
  type ListDraft,
  nextList,
  type PublishOptions,
  publishList,
} from '../../lib/operator/publishing.ts';
import { type ListView, readPublishedList, uploadAgentRelease, uploadRelease } from '../../lib/operator/rollouts.ts';
import type { SigningKey } from '../../lib/protocol/releases/keys.ts';
import { identityOf } from '../../lib/protocol/releases/manifest.ts';
import { agentChangesOf } from '../../lib/protocol/versions/agent-offers.ts';
import { changesOf } from '../../lib/protocol/versions/offers.ts';
import { lookUp } from '../../lib/runtime/records.ts';
import { sizeText } from '../../lib/runtime/size-text.ts';
import { confirm, connect } from '../fleet.ts';
import type { KeyOptions } from '../keys.ts';
import type { FleetOptions } from '../options.ts';
import { note, print, printJson, progress } from '../output.ts';
import { agentChangeText, changeText, rolloutText } from '../rollout-text.ts';
import { draftOf, isBundle, type Upload } from './draft.ts';

export interface PublishCommandOptions extends FleetOptions, KeyOptions, PublishOptions {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

interface Session {
  readonly operator: OperatorClient;
  readonly key: SigningKey;
  readonly published?: ListView;
  readonly options: PublishCommandOptions;
}

/** The published list's common manifests that the draft leaves out. */
function droppedCommon(published: ListView | undefined, { common = [] }: ListDraft): string[] {
  const { count = 0, objects = [] } = published?.common ?? {};
  const kept = new Set(common.map(identityOf));
  const named = objects.filter((identity) => !kept.has(identity));
  const unnamed = count - named.length - kept.size;
  return unnamed > 0 ? [...named, `at least ${unnamed} more`] : named;
}

/** All that a reader should know before saying yes. */
function preview(published: ListView | undefined, draft: ListDraft): string[] {
  const { channels, agents } = nextList(published, draft);
  const changes = [...changesOf(channels).map(changeText), ...agentChangesOf(agents).map(agentChangeText)];
  const dropped = Object.entries(published?.channels ?? {}).flatMap(([channel, offers]) =>
    Object.keys(offers)
      .filter((minor) => !lookUp(channels, channel) || !(channels[channel]?.[minor] ?? channels.stable?.[minor]))
      .map((minor) => `${channel} ${minor}: no longer offered`),
  );
  const image = draft.updater?.image;
  return [
    ...changes,
    ...dropped,
    ...droppedCommon(published, draft).map((what) => `no longer common, in every cluster at once: ${what}`),
    ...(draft.common?.length ? [`common manifests: ${draft.common.length}, in every cluster at once`] : []),
    ...(image && image !== published?.updaterImage ? [`updater: ${image}, in every cluster at once`] : []),
    ...(changes.length === 0 ? ['no release changes'] : []),
    ...(changes.length > 0 && !draft.rollout?.canary ? ['there is no canary'] : []),
  ];
}

const titleOf = (file: Upload): string => `${isBundle(file) ? 'release' : 'agent'} ${file.ref.version}`;

function uploadsJson(files: readonly Upload[]): { uploads: string[]; agentUploads?: string[] } {
  const agentUploads = files.filter((file) => !isBundle(file)).map(({ ref }) => ref.version);
  return {
    uploads: files.filter(isBundle).map(({ ref }) => ref.version),
    ...(agentUploads.length > 0 && { agentUploads }),
  };
}

async function upload({ operator, key, published, options }: Session, file: Upload) {
  progress(`Uploading ${titleOf(file)} (${sizeText(file.bytes.length)})`);
  const result = await (isBundle(file) ? uploadRelease : uploadAgentRelease)(operator, {
    content: file.bytes.toString('base64'),
    trust: keyToTrust(published, key, options),
  });
  if (!options.json) print(`${titleOf(file)} ${result.outcome === 'created' ? 'published' : 'unchanged'}`);
  return result;
}

async function publishAlone(session: Session, file: Upload): Promise<void> {
  const { dryRun, json } = session.options;
  if (dryRun) return json ? printJson(uploadsJson([file])) : print(`${titleOf(file)} would be uploaded (dry run)`);
  const result = await upload(session, file);
  if (json) return printJson(result);
  const taker = isBundle(file) ? 'cluster' : 'node';
  note(`No ${taker} takes it until a version list names it: "rockpool release publish LIST".`);
}

async function publishFile(session: Session, file: ListFile): Promise<void> {
  const { operator, key, published, options } = session;
  const { draft, uploads } = await draftOf(operator, file);
  const versions = uploads.map((one) => (isBundle(one) ? one.ref.version : titleOf(one)));
  const lines = [...versions.map((version) => `upload ${version}`), ...preview(published, draft)];
  const plan = [`list ${(published?.sequence ?? 0) + 1}${options.dryRun ? ' (dry run)' : ''}:`, ...lines].join('\n  ');
  if (options.dryRun && !options.json) return print(plan);
  if (options.dryRun) {
    const { channels, agents } = nextList(published, draft);
    const agentChanges = agents && agentChangesOf(agents);
    return printJson({
      ...uploadsJson(uploads),
      changes: changesOf(channels),
      agentChanges,
      droppedCommon: droppedCommon(published, draft),
    });
  }
  await confirm(`${plan}\nPublish it?`, options);

  for (const one of uploads) await upload(session, one);
  const result = await publishList(operator, published, draft, key, options);
  if (options.json) return printJson(result);
  print(`list ${result.list.sequence} ${result.outcome === 'created' ? 'published' : 'unchanged'}`);
  print(rolloutText(result.rollout, Date.now()));
}

function readGiven(path: string): Promise<ListFile | Upload> {
  if (path.endsWith('.agent')) return readAgentFile(path);
  return path.endsWith('.bundle') ? readBundleFile(path) : readListFile(path);
}

export async function publish(path: string, options: PublishCommandOptions): Promise<void> {
  const given = await readGiven(path);
  const key = await readSigningKey(options.key);
  using operator = await connect(options);
  const published = await readPublishedList(operator);
  // A key that the fleet would refuse is refused before anything is uploaded.
  keyToTrust(published, key, options);
  const session = { operator, key, published, options };
  await ('channels' in given ? publishFile(session, given) : publishAlone(session, given));
}
