// Publishes releases. A version that has been published stands for the same bytes for ever.
import { z } from 'zod';
import { checkSuccession, type Outline, outlineOf, outlineSchema } from '../../lib/addons/compatibility.ts';
import type { ReleaseRequest, ReleaseResult, ReleaseView } from '../../lib/operator/rollouts.ts';
import { bundleRefSchema, openNewBundle, refOf } from '../../lib/protocol/releases/bundle.ts';
import { keyId } from '../../lib/protocol/releases/keys.ts';
import { openFile } from '../../lib/protocol/releases/signed-file.ts';
import { minorOf } from '../../lib/protocol/releases/versions.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import type { Partition, Table } from '../platform/table.ts';
import { isoTime } from '../registry/views.ts';
import { type Publication, publishedBlob } from './items.ts';
import { readPublication } from './published.ts';

const releaseSchema = bundleRefSchema.extend({ signer: z.string(), outline: outlineSchema, publishedAt: z.number() });
export type PublishedRelease = z.infer<typeof releaseSchema>;

/** What is kept of a bundle and of an agent alike. */
type Signed = Omit<PublishedRelease, 'outline'>;

/** Keyed by version. An item is written once, after its blob. */
export const RELEASES: Partition<PublishedRelease> = { name: 'release', schema: releaseSchema };

export function releaseView({ version, digest, size, signer, publishedAt }: Signed): ReleaseView {
  return { version, digest, size, key: keyId(signer), publishedAt: isoTime(publishedAt) };
}

/** The cloud's checks keep mistakes out. They are not what clusters rely on: each verifies with its own pinned keys. */
export function trustedKeys(publication: Publication | undefined, trust: string | undefined): string[] {
  return [...new Set([...(publication?.keys ?? []), ...(trust ? [trust] : [])])];
}

function repeated(published: Signed, digest: string): ReleaseResult {
  if (published.digest === digest) return { outcome: 'unchanged', release: releaseView(published) };
  throw new Refusal(
    409,
    `Release ${published.version} was published on ${isoTime(published.publishedAt)} with other content, ` +
      'and can never change. Give this one a new version.',
  );
}

/** `admit` throws to refuse a version that is new. */
export async function storeOnce<Stored extends Signed>(
  { table, blobs }: Platform,
  partition: Partition<Stored>,
  published: Stored,
  bytes: Buffer,
  admit?: () => Promise<void>,
): Promise<ReleaseResult> {
  const { version, digest } = published;
  const existing = await table.get(partition, version);
  if (existing) return repeated(existing.value, digest);
  await admit?.();
  await blobs.put(publishedBlob(digest), bytes);
  if (await table.put(partition, version, published, undefined)) {
    return { outcome: 'created', release: releaseView(published) };
  }
  const winner = await table.get(partition, version);
  if (!winner) throw new Error(`release ${version} could be neither written nor read`);
  return repeated(winner.value, digest);
}

/** Versions may be published in any order, so the rule is checked both ways. */
async function requireSuccession(table: Table, outline: Outline): Promise<void> {
  const line = await table.query(RELEASES, { prefix: `${minorOf(outline.version)}.` });
  const [breach] = line.flatMap(({ value }) => [
    ...checkSuccession(value.outline, outline),
    ...checkSuccession(outline, value.outline),
  ]);
  if (breach) throw new Refusal(422, `Release ${outline.version} cannot be published: ${breach.message}.`);
}

export async function publishRelease(platform: Platform, { content, trust }: ReleaseRequest): Promise<ReleaseResult> {
  const { table } = platform;
  const bytes = Buffer.from(content, 'base64');
  const release = openNewBundle(bytes, trustedKeys(await readPublication(table), trust));
  const ref = refOf(release, bytes);
  const outline = outlineOf(release);
  const signer = openFile('bundle', bytes).signer.publicKey;
  const published = { ...ref, outline, signer, publishedAt: platform.now() };
  return storeOnce(platform, RELEASES, published, bytes, () => requireSuccession(table, outline));
}
