// Whether the store would outlast the boot and open again, and kubelet would find room enough to keep its pods.
import { readFile, stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { Evidence } from '../evidence.ts';
import { type Finding, fail, passUnless, warn } from '../finding.ts';

const MB = 1024 * 1024;
/** The store rewrites its log as it opens. */
const [OPENING_BYTES, COMFORTABLE_BYTES] = [8 * MB, 64 * MB];
/** Of the whole disk, above kubelet's threshold. */
const MARGIN = 0.03;

export interface Space {
  readonly free: number;
  readonly size: number;
}

async function spaceAt(path: string): Promise<Space> {
  const { bavail, blocks, bsize } = await statfs(path);
  return { free: bavail * bsize, size: blocks * bsize };
}

/** A threshold of kubelet's is a percentage or a quantity. To kubelet, "100%" means none. */
function bytesOf(threshold: string, { size }: Space): number {
  const [, amount, unit = '', binary] = /^([\d.]+(?:e\d+)?)(%|[kKMGTP])?(i)?$/.exec(threshold) ?? [];
  if (!amount) throw new Error(`kubelet's eviction threshold "${threshold}" is not understood`);
  if (unit === '%') return (size * (Number(amount) % 100)) / 100;
  return Number(amount) * (binary ? 1024 : 1000) ** (unit ? 'KMGTP'.indexOf(unit.toUpperCase()) + 1 : 0);
}

export function judgeEviction(folder: string, space: Space, threshold: string): Finding[] {
  const least = bytesOf(threshold, space);
  const fix = 'Free some space. A pod that is evicted offline cannot be replaced, nor an image that is collected.';
  if (space.free < least) return [fail(`${folder} has less than ${threshold} free, so kubelet would evict pods`, fix)];
  const isNear = least > 0 && space.free < least + space.size * MARGIN;
  return isNear ? [warn(`${folder} is nearly down to ${threshold} free, where kubelet evicts pods`, fix)] : [];
}

export function judgeStoreSpace(folder: string, { free }: Space): Finding[] {
  if (free < OPENING_BYTES) return [fail(`${folder} is full, so the store would not open`, 'Free 64 MB there.')];
  return free < COMFORTABLE_BYTES ? [warn(`${folder} has less than 64 MB free`, 'Free some space there.')] : [];
}

/** Whether it is in a tmpfs of this machine's own. A folder that a container's host has lent outlives the container. */
async function isInMemory(path: string, proc: string): Promise<boolean> {
  const { dev } = await stat(path);
  const mounts = await readFile(join(proc, 'self/mountinfo'), 'utf8');
  for (const [, mountPoint = ''] of mounts.matchAll(/^\S+ \S+ \S+ \/ (\S+) .* - (?:tmpfs|ramfs) /gm)) {
    if ((await stat(mountPoint).catch(() => undefined))?.dev === dev) return true;
  }
  return false;
}

async function troublesOfMachine(evidence: Evidence): Promise<Finding[]> {
  const { stateDir, store } = await evidence.config();
  const { rootDir, evictionHard } = await evidence.kubelet();
  const imageFolder = await (await evidence.runtime()).imageFolder();
  const troubles: Finding[] = [];
  for (const path of [stateDir, store.keyFile, ...(imageFolder ? [imageFolder] : [])]) {
    if (!(await isInMemory(path, evidence.host.layout.proc))) continue;
    troubles.push(fail(`${path} is in memory, and would be lost`, 'Put it on a disk.'));
  }
  for (const [signal, folder] of Object.entries({ 'nodefs.available': rootDir, 'imagefs.available': imageFolder })) {
    const threshold = evictionHard[signal];
    if (folder && threshold) troubles.push(...judgeEviction(folder, await spaceAt(folder), threshold));
  }
  return troubles;
}

export async function checkDisk(evidence: Evidence): Promise<Finding[]> {
  const { stateDir } = await evidence.config();
  const space = await spaceAt(stateDir);
  const troubles = judgeStoreSpace(stateDir, space);
  if ((await evidence.status().catch(() => undefined))?.store.writable === false) {
    troubles.push(fail('The agent cannot write to its store', 'Free some space, or check the disk. Its log has more.'));
  }
  // A full disk may be why kubelet or the runtime is gone, and is then the thing to say.
  if (!troubles.some(({ outcome }) => outcome === 'fail') && !(await evidence.devNode())) {
    troubles.push(...(await troublesOfMachine(evidence)));
  }
  return passUnless(troubles, `${stateDir} has ${Math.floor(space.free / MB)} MB free`);
}
