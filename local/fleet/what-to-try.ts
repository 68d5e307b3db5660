// What to tell someone whose fleet has just come up.
import { relative, resolve } from 'node:path';
import { programPath } from '../../lib/runtime/programs.ts';
import { DEFAULT_DEV_DIR, layoutOf, nodeLayoutOf } from './layout.ts';

/** A path as it would be typed into a shell in this folder. */
function typed(path: string): string {
  const near = relative(process.cwd(), path);
  const shortest = near === '' || /^(\.\.|-)/.test(near) ? resolve(path) : near;
  return /^[\w@%+=:,./-]+$/.test(shortest) ? shortest : `'${shortest.replaceAll("'", String.raw`'\''`)}'`;
}

/** Anywhere but in the package's folder, or in a project that has installed it, npx would look for the name in the registry. */
function cliAsTyped(): string {
  const cli = programPath('cli');
  const isFoundByNpx = ['.', 'node_modules/rockpool'].some((folder) => resolve(folder, 'dist/cli/main.js') === cli);
  return isFoundByNpx ? 'npx rockpool' : typed(cli);
}

interface RunningFleet {
  readonly dir: string;
  readonly nodeNames: readonly string[];
}

/** `dashboardLink` is that of a dashboard which runs already. */
export function whatToTry({ dir, nodeNames }: RunningFleet, dashboardLink?: string): string {
  const rockpool = cliAsTyped();
  const node = nodeNames.at(-1) ?? 'node-1';
  const { kubectl, adminKubeconfig, logs } = layoutOf(dir);
  const admin = `${typed(kubectl)} --kubeconfig ${typed(adminKubeconfig)}`;
  const asKubelet = `${typed(kubectl)} --kubeconfig ${typed(nodeLayoutOf(dir, node).kubeconfig)}`;
  const where = resolve(dir) === resolve(DEFAULT_DEV_DIR) ? '' : ` --dir ${typed(dir)}`;
  return `Things to try:

  # Watch the fleet in a browser
  ${dashboardLink ?? `${rockpool} dashboard${where}`}

  # Make a Service, and read it through the agent of ${node}
  ${admin} create deployment web --image nginx:1.27 --replicas 3
  ${admin} expose deployment web --port 80
  ${asKubelet} get services

  # Ask whether that node would survive a reboot with no uplink
  ${rockpool} doctor --dir ${typed(dir)} --node ${node}

  # Cut that node off. In a pool with others it stays Ready, and shows as relayed
  ${rockpool} dev cut ${node}${where}
  ${rockpool} status${where}
  ${rockpool} dev restore ${node}${where}

  # Stop everything
  ${rockpool} dev down${where}

Logs are in ${typed(logs)}.`;
}
