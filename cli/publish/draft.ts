// Turns a version list's file into a draft, given what the fleet already has.
import type { AgentReleaseFile, BundleFile } from '../../lib/addons/bundle-file.ts';
import type { ListedRelease, ListFile } from '../../lib/addons/list-file.ts';
import type { OperatorClient } from '../../lib/operator/client.ts';
import type { ListDraft } from '../../lib/operator/publishing.ts';
import { listAgentReleases, listReleases } from '../../lib/operator/rollouts.ts';
import { agentRefSchema } from '../../lib/protocol/releases/agent-list.ts';
import { type BundleRef, bundleRefSchema } from '../../lib/protocol/releases/bundle.ts';
import { InputError } from '../../lib/runtime/errors.ts';

export type Upload = BundleFile | AgentReleaseFile;

export const isBundle = (upload: Upload): upload is BundleFile => 'release' in upload;

/** The releases of one kind that the fleet will have: those that are published, and those that the file adds. */
class Shelf<Ref extends BundleRef, File extends { readonly ref: Ref }> {
  readonly uploads: File[] = [];
  readonly #known: Map<string, Ref>;

  constructor(
    private readonly kind: 'release' | 'agent',
    published: readonly Ref[],
    listed: readonly ListedRelease<File>[],
  ) {
    this.#known = new Map(published.map((ref) => [ref.version, ref]));
    for (const { version, bundle } of listed) {
      if (!bundle || this.#known.has(version)) continue;
      this.#known.set(version, bundle.ref);
      this.uploads.push(bundle);
    }
  }

  refsOf(lines: Readonly<Record<string, ListedRelease<File>>>): Record<string, Ref> {
    return Object.fromEntries(Object.entries(lines).map(([key, listed]) => [key, this.#refOf(listed)]));
  }

  #refOf({ version, bundle, place }: ListedRelease<File>): Ref {
    const [file, one] = this.kind === 'agent' ? ['file', 'an agent'] : ['bundle', 'a release'];
    const ref = this.#known.get(version);
    if (!ref) throw new InputError(`${place}: ${this.kind} ${version} is not published. Name its ${file} instead.`);
    if (!bundle || bundle.ref.digest === ref.digest) return ref;
    throw new InputError(
      `${place}: there is already ${one} ${version} with other content or another key, and it can never change. ` +
        `Give this one a new version, or write ${version} to mean the published one.`,
    );
  }
}

export async function draftOf(
  operator: OperatorClient,
  file: ListFile,
): Promise<{ draft: ListDraft; uploads: Upload[] }> {
  const bundles = new Shelf(
    'release',
    (await listReleases(operator)).map((view) => bundleRefSchema.parse(view)),
    Object.values(file.channels).flatMap((lines) => Object.values(lines)),
  );
  const listedAgents = Object.values(file.agents);
  const publishedAgents = listedAgents.length > 0 ? await listAgentReleases(operator) : [];
  const agents = new Shelf(
    'agent',
    publishedAgents.map((view) => agentRefSchema.parse(view)),
    listedAgents,
  );
  const releases = Object.fromEntries(
    Object.entries(file.channels).map(([channel, lines]) => [channel, bundles.refsOf(lines)]),
  );
  const draft = { ...file, releases, agents: agents.refsOf(file.agents) };
  return { draft, uploads: [...bundles.uploads, ...agents.uploads] };
}
