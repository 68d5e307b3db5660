// What may import what, checked on the graph that the bundler sees. Types alone load nothing, so they do not count.
import { readdir } from 'node:fs/promises';
import { builtinModules } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { beforeAll, describe, expect, it } from 'vitest';

const ROOT = join(import.meta.dirname, '..');
const FOLDERS = ['lib', 'functions', 'edge-agent', 'cluster-agent', 'cdk', 'local', 'cli'];

/** A module is a path from the root, `node:NAME`, or `npm:NAME` with any subpath. */
type Graph = ReadonlyMap<string, readonly string[]>;

interface Ban {
  readonly reason: string;
  readonly from: RegExp;
  /** Neither directly nor through other modules. */
  readonly never: RegExp;
  /** An import that would break the ban. */
  readonly example: readonly [from: string, to: string];
}

const BANS: readonly Ban[] = [
  {
    reason: 'lib is what the other folders share, so it depends on none of them',
    from: /^lib\//,
    never: /^(?!lib\/|node:|npm:)/,
    example: ['lib/net/http.ts', 'functions/events.ts'],
  },
  {
    reason: 'the functions run in Lambda as they do locally, so they import only lib',
    from: /^functions\//,
    never: /^(?!functions\/|lib\/|node:|npm:)/,
    example: ['functions/sweep/handler.ts', 'local/cloud/blobs.ts'],
  },
  {
    reason: 'the agent and the cloud are upgraded apart and meet only in the protocol, so the agent imports only lib',
    from: /^edge-agent\//,
    never: /^(?!edge-agent\/|lib\/|node:|npm:)/,
    example: ['edge-agent/pool/election.ts', 'functions/pools/leader-lease.ts'],
  },
  {
    reason: "the cluster's agent is upgraded apart from both, so it imports only lib too",
    from: /^cluster-agent\//,
    never: /^(?!cluster-agent\/|lib\/|package\.json$|node:|npm:)/,
    example: ['cluster-agent/main.ts', 'edge-agent/pool/election.ts'],
  },
  {
    reason: 'the protocol does no I/O, so that both sides and any test can run it as it is',
    from: /^lib\/protocol\//,
    never: /^node:(?!crypto$|zlib$|timers\/promises$)|^npm:(?!zod$|pbf$|semver\b)/,
    example: ['lib/kube/object.ts', 'lib/kube/client.ts'],
  },
  {
    reason: 'synthesis reads the wiring table and never loads a handler, which would bring the AWS SDK along',
    from: /^cdk\//,
    never: /^functions\/.*handlers?\.ts$/,
    example: ['functions/wiring.ts', 'functions/pools/report-handler.ts'],
  },
  {
    reason:
      "the agents run on small boxes and are fetched over metered links, so they carry none of the cloud's libraries",
    from: /^(edge|cluster)-agent\//,
    never: /^npm:(@aws-sdk\/|@smithy\/|aws-cdk|constructs|@kubernetes\/client-node)/,
    example: ['lib/kube/client.ts', 'npm:@kubernetes/client-node'],
  },
  {
    reason: 'tests are not shipped',
    from: /^(?!test\/)/,
    never: /^test\/|^npm:(vitest|fast-check)/,
    example: ['cli/main.ts', 'test/support/platform.ts'],
  },
];

function externalName(path: string): string {
  if (path.startsWith('node:')) return path;
  return builtinModules.includes(path) ? `node:${path}` : `npm:${path}`;
}

async function readGraph(): Promise<Graph> {
  const listings = FOLDERS.map(async (folder) =>
    (await readdir(join(ROOT, folder), { recursive: true })).map((file) => join(folder, file)),
  );
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: (await Promise.all(listings)).flat().filter((file) => /(?<!\.d)\.ts$/.test(file)),
    outdir: 'dist',
    write: false,
    metafile: true,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
  return new Map(
    Object.entries(metafile.inputs).map(([file, { imports }]) => [
      file,
      // The bundler lists its own support code as an import.
      imports
        .filter(({ path }) => path !== '<runtime>')
        .map(({ path, external }) => (external ? externalName(path) : path)),
    ]),
  );
}

/** The shortest chain of imports to each banned module. */
function breaches(graph: Graph, { from, never }: Ban): string[] {
  const chains = new Map([...graph.keys()].filter((file) => from.test(file)).map((file) => [file, file]));
  const found: string[] = [];
  for (const [file, chain] of chains) {
    for (const imported of graph.get(file) ?? []) {
      if (never.test(imported)) found.push(`${chain} -> ${imported}`);
      else if (!chains.has(imported)) chains.set(imported, `${chain} -> ${imported}`);
    }
  }
  return found;
}

let graph: Graph;

beforeAll(async () => {
  graph = await readGraph();
});

describe.each(BANS)('$reason', (ban) => {
  it('holds', () => expect(breaches(graph, ban)).toEqual([]));

  it('would be found out if it did not', () => {
    const [file, imported] = ban.example;
    const broken = new Map(graph).set(file, [...(graph.get(file) ?? []), imported]);
    expect(breaches(broken, ban).join('\n')).toContain(`${file} -> ${imported}`);
  });
});
