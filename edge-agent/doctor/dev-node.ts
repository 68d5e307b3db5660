// A node of a dev fleet. Its kubelet is a stand-in, whose runtime is a file that lists the images it has "pulled".
import { dirname, join } from 'node:path';
import { InputError } from '../../lib/runtime/errors.ts';
import { readIfPresent } from '../../lib/runtime/files.ts';
import type { Runtime } from '../host/images.ts';
import { exists, namesIn } from '../install/files.ts';

export interface DevNode {
  readonly imagesFile: string;
  readonly logs: { readonly agent: string; readonly kubelet: string };
}

export async function devNodeConfig(dir: string, node: string | undefined): Promise<string> {
  const nodes = (await namesIn(join(dir, 'nodes')))?.sort();
  if (!nodes) throw new InputError(`${dir} holds no dev fleet. Give the --dir that "rockpool dev up" was given.`);
  if (node !== undefined && nodes.includes(node)) return join(dir, 'nodes', node, 'agent.json');
  const mistake = node === undefined ? 'Say which node with --node' : `The fleet has no node "${node}"`;
  throw new InputError(`${mistake}. Its nodes are: ${nodes.join(', ')}.`);
}

/** Undefined for a real node. */
export async function findDevNode(configFile: string, node: string): Promise<DevNode | undefined> {
  const folder = dirname(configFile);
  if (!(await exists(join(folder, 'stand-in-kubelet.json')))) return undefined;
  const log = (role: string): string => join(folder, '..', '..', 'logs', `${node}-${role}.log`);
  return { imagesFile: join(folder, 'images'), logs: { agent: log('agent'), kubelet: log('stand-in-kubelet') } };
}

export async function pretendRuntime({ imagesFile }: DevNode): Promise<Runtime> {
  const images = (await readIfPresent(imagesFile))?.toString().split('\n') ?? [];
  return {
    has: async (image) => images.includes(image),
    sandboxImage: async () => undefined,
    imageFolder: async () => undefined,
  };
}
