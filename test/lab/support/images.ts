// Builds the lab's container images from programs on this machine, since no registry is in reach.
import { createHash } from 'node:crypto';
import { copyFile, mkdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../../local/lab/commands.ts';
import { enclosure } from './enclosure.ts';

export const IMAGES = {
  pause: 'localhost/pause:lab',
  busybox: 'localhost/busybox:lab',
  coredns: 'localhost/coredns:lab',
} as const;

const BUSYBOX = '/bin/busybox';

export async function fillBusybox(root: string): Promise<void> {
  for (const folder of ['bin', 'etc', 'tmp']) await mkdir(join(root, folder));
  await copyFile(BUSYBOX, join(root, BUSYBOX));
  const applets = (await run([BUSYBOX, '--list'])).trim().split('\n');
  for (const applet of applets) if (applet !== 'busybox') await symlink('busybox', join(root, 'bin', applet));
  // With these, a container that mounts the machine's /usr can run its programs.
  for (const folder of ['lib', 'lib64']) await symlink(`usr/${folder}`, join(root, folder));
}

export interface Layer {
  readonly file: string;
  readonly id: string;
}

export interface Image {
  readonly tag: string;
  /** Lowest first. */
  readonly layers: readonly Layer[];
  readonly config: object;
}

export async function buildLayer(dir: string, name: string, fill: (root: string) => Promise<void>): Promise<Layer> {
  const [root, file] = [join(dir, name), `${name}.tar`];
  await mkdir(root, { recursive: true });
  await fill(root);
  await run(['tar', '-C', root, '-cf', join(dir, file), '.']);
  await rm(root, { recursive: true });
  const digest = createHash('sha256').update(await readFile(join(dir, file)));
  return { file, id: `sha256:${digest.digest('hex')}` };
}

/** Gives the path of an archive that `ctr images import` reads. The layers must have been built in `dir`. */
export async function archiveImages(dir: string, images: readonly Image[]): Promise<string> {
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  const manifest = [];
  for (const [index, { tag, layers, config }] of images.entries()) {
    const rootfs = { type: 'layers', diff_ids: layers.map(({ id }) => id) };
    await writeFile(join(dir, `${index}.json`), JSON.stringify({ architecture, os: 'linux', config, rootfs }));
    manifest.push({ Config: `${index}.json`, RepoTags: [tag], Layers: layers.map(({ file }) => file) });
  }
  await writeFile(join(dir, 'manifest.json'), JSON.stringify(manifest));
  const archive = join(dir, 'images.tar');
  const members = new Set(manifest.flatMap(({ Config, Layers }) => [Config, ...Layers]));
  await run(['tar', '-C', dir, '-cf', archive, 'manifest.json', ...members]);
  return archive;
}

/** Those that every node has. */
export async function buildImages(dir: string, { dns }: { readonly dns: boolean }): Promise<string> {
  const busybox = await buildLayer(dir, 'busybox', fillBusybox);
  const images: Image[] = [
    { tag: IMAGES.pause, layers: [busybox], config: { Entrypoint: ['/bin/sleep', 'inf'] } },
    { tag: IMAGES.busybox, layers: [busybox], config: { Env: ['PATH=/bin:/usr/sbin:/opt'] } },
  ];
  if (dns) {
    const fill = (root: string): Promise<void> => copyFile(join(enclosure.bin, 'coredns'), join(root, 'coredns'));
    const layers = [await buildLayer(dir, 'coredns', fill)];
    images.push({ tag: IMAGES.coredns, layers, config: { Entrypoint: ['/coredns'] } });
  }
  return archiveImages(dir, images);
}
