// Connects to the fleet that the options name. It loads the client only then, so that help starts fast.
import type { OperatorClient } from '../lib/operator/client.ts';
import { InputError } from '../lib/runtime/errors.ts';
import { askYesOrNo, printable } from '../lib/runtime/terminal.ts';
import { cloudDirOf } from '../local/fleet/layout.ts';
import type { FleetOptions } from './options.ts';
import { progress } from './output.ts';

async function clientFor({ dir, fleet }: FleetOptions): Promise<OperatorClient> {
  if (fleet) return (await import('./stack.ts')).connectToStack(fleet);
  const { isCloudServing, readCloudEndpoint } = await import('../local/cloud/control.ts');
  if (!(await isCloudServing(cloudDirOf(dir)))) {
    throw new InputError(
      `No dev fleet is running in ${dir}. Start one with "rockpool dev up", or name another with --dir or --fleet.`,
    );
  }
  const { OperatorClient } = await import('../lib/operator/client.ts');
  return OperatorClient.withToken(await readCloudEndpoint(cloudDirOf(dir)));
}

/** On a terminal, any call that takes long says that it is still at work. */
export async function connect(options: FleetOptions): Promise<OperatorClient> {
  const operator = await clientFor(options);
  operator.onSlowCall = (seconds) => progress(`Waiting for the fleet to answer (${seconds} s)`);
  return operator;
}

export function describeClusters(names: readonly string[]): string {
  if (names.length === 0) return 'The fleet has no cluster: add one with "rockpool cluster add"';
  return `The fleet has: ${names.slice(0, 10).join(', ')}${names.length > 10 ? ` and ${names.length - 10} more` : ''}`;
}

/** The cluster that was named, or else the fleet's only one. */
export async function chooseCluster(operator: OperatorClient, named: string | undefined): Promise<string> {
  if (named) return named;
  const names = (await operator.listClusters()).map(({ name }) => name);
  const [only] = names;
  if (only && names.length === 1) return only;
  throw new InputError(`${only ? 'Name a cluster with --cluster. ' : ''}${describeClusters(names)}.`);
}

/** Asks only on a terminal, and throws unless the answer is yes. */
export async function confirm(question: string, { yes }: { readonly yes?: boolean }): Promise<void> {
  if (yes || !process.stdin.isTTY) return;
  if (!(await askYesOrNo(printable(question)))) throw new InputError('Cancelled. Nothing was changed.');
}
