// The copy of the program that the service runs. Whatever ran `join` may be in a cache or a home folder, and go away.
import { readFile, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { CHOICE_FILE, JOINED, provenCopy, readChoice } from '../upgrade/choice.ts';
import { digestOfFolder, filesIn, isIntact } from '../upgrade/copy.ts';
import { exists, namesIn } from './files.ts';
import type { Host } from './host.ts';
import { isPlainPath } from './layout.ts';

export interface Copy {
  readonly folder: string;
  /** By path in the folder: the files that are missing there, or damaged. */
  readonly lacking: ReadonlyMap<string, Buffer>;
}

export interface Program {
  readonly node: string;
  /** Of the agent that `join` installs, which runs until the node upgrades itself. */
  readonly folder: string;
  readonly copies: readonly Copy[];
  /** Whether the node must leave the release that it had upgraded itself to. */
  readonly leavesRelease: boolean;
}

/** A Node.js here is the system's. It stays, and gets security updates, so it is run where it is. */
const SYSTEM_FOLDERS = /^\/(usr|bin|opt|nix)\//;

async function copyOf(source: string, files: readonly string[], prefix: string): Promise<Copy> {
  const folder = `${prefix}-${await digestOfFolder(source, files)}`;
  const lacking = new Map<string, Buffer>();
  for (const name of files) {
    const content = await readFile(join(source, name));
    if (!(await readIfPresent(join(folder, name)))?.equals(content)) lacking.set(name, content);
  }
  return { folder, lacking };
}

/** The copy that the launcher names now. */
async function joinedFolder({ layout }: Host): Promise<string | undefined> {
  return /^joined='(.+)'$/m.exec((await readIfPresent(layout.launcher))?.toString() ?? '')?.[1];
}

async function planAgent(host: Host): Promise<Omit<Program, 'node'>> {
  const { bundle, layout } = host;
  const joined = await joinedFolder(host);
  // A release that the node installed itself stays one, so that a halted rollout can still take it back.
  if (joined && bundle.startsWith(`${layout.releases}/`)) return { folder: joined, copies: [], leavesRelease: false };
  const copy = await copyOf(bundle, await filesIn(bundle), join(layout.programs, 'agent'));
  const running = provenCopy(await readChoice(layout.releases));
  const isDamaged = running !== JOINED && !(await isIntact(join(layout.releases, running)));
  const leavesRelease = (copy.folder !== joined || isDamaged) && (await exists(join(layout.releases, CHOICE_FILE)));
  return { folder: copy.folder, copies: [copy], leavesRelease };
}

export async function planProgram(host: Host): Promise<Program> {
  const { node, layout } = host;
  const agent = await planAgent(host);
  if (SYSTEM_FOLDERS.test(node.path) && isPlainPath(node.path)) return { ...agent, node: node.path };
  const name = basename(node.path);
  const runtime = await copyOf(dirname(node.path), [name], join(layout.programs, 'node'));
  return { ...agent, node: join(runtime.folder, name), copies: [...agent.copies, runtime] };
}

export async function completeCopy({ folder, lacking }: Copy): Promise<void> {
  for (const [name, content] of lacking) {
    const isProgram = name === 'main.js' || basename(folder).startsWith('node-');
    await writeAtomically(join(folder, name), content, isProgram ? 0o755 : 0o644);
  }
}

export async function removeOtherCopies({ layout }: Host, program: Program): Promise<void> {
  for (const name of (await namesIn(layout.programs)) ?? []) {
    const folder = join(layout.programs, name);
    const isUsed = [dirname(program.node), program.folder].includes(folder);
    if (/^(agent|node)-[0-9a-f]{12}$/.test(name) && !isUsed) await rm(folder, { recursive: true });
  }
}
