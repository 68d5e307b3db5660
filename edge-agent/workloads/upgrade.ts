// What `rockpool upgrade` does: it asks the agent what waits, asks the person, and applies what they approve.
import { z } from 'zod';
import { KubeClient } from '../../lib/kube/client.ts';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import { upgradeNoteSchema } from '../../lib/protocol/notes/upgrade.ts';
import { parseDuration } from '../../lib/runtime/duration.ts';
import { codeOf, InputError, messageOf } from '../../lib/runtime/errors.ts';
import { devNodeConfig } from '../doctor/dev-node.ts';
import { type AgentConfig, readConfig } from '../host/config.ts';
import { kubeletConnection, readLocalTrust } from '../host/local-trust.ts';
import { thisHost } from '../install/host.ts';
import { describeUpgrade } from '../upgrade/describe.ts';
import { type Approver, apply, daemonPods, type Result } from './approve.ts';
import { Ledger } from './ledger.ts';
import { ownNodeSchema } from './own-node.ts';
import { describePending, type Pending, pendingIn } from './pending.ts';

export interface UpgradeOptions {
  readonly all?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
  readonly timeout: string;
  readonly config: string;
  readonly dir?: string;
  readonly node?: string;
}

const EXIT = { done: 0, waiting: 3, skipped: 4, failed: 5 } as const;

const statusSchema = z.object({ apiServer: z.string(), upgrade: upgradeNoteSchema.optional().catch(undefined) });

/** The escapes are JSON's, so JSON stays valid. */
function write(stream: NodeJS.WriteStream, text: string): void {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  stream.write(`${text.replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, escaped)}\n`);
}

async function connect(config: AgentConfig): Promise<KubeClient> {
  const trust = await readLocalTrust(config).catch((error: unknown) => {
    throw codeOf(error) === 'EACCES'
      ? new InputError('This user may not read the agent\'s files. Run "sudo rockpool upgrade".')
      : error;
  });
  if (!trust) throw new InputError('The agent has never run on this node. Run "rockpool join".');
  return KubeClient.connect(kubeletConnection(config, trust), 'rockpool-upgrade');
}

async function survey({ node: name, stateDir }: AgentConfig, client: KubeClient) {
  const status = await client.get('/rockpool/status', statusSchema).catch((error: unknown) => {
    throw new InputError(`The agent does not answer: ${messageOf(error)}. See why with "rockpool doctor".`);
  });
  const isOnline = status.apiServer === 'reachable';
  const node = await client.find(`${NODES_PATH}/${name}`, ownNodeSchema).catch((error: unknown) => {
    throw new InputError(`Cannot read this node's Node: ${messageOf(error)}. Try again when it is online.`);
  });
  const pending: Pending[] = [];
  for (const each of pendingIn({ node, ledger: await Ledger.open(stateDir), isOnline })) {
    const { subject } = each;
    // An offer outlasts its pod by up to a minute.
    const pods =
      subject.kind === 'DaemonSet'
        ? await daemonPods({ client, node: name }, subject).catch(() => undefined)
        : undefined;
    const isSpent = subject.kind === 'DaemonSet' && pods?.every(({ metadata }) => metadata.uid !== subject.pod);
    if (!isSpent) pending.push(each);
  }
  return { isOnline, agent: status.upgrade, pending };
}

function choose(pending: readonly Pending[], names: readonly string[]): Pending[] {
  const chosen = names.map((name) => {
    const matches = pending.filter(({ workload }) => `/${workload}`.endsWith(`/${name.toLowerCase()}`));
    const [only, another] = matches;
    if (only && !another) return only;
    const listed = (only ? matches : pending).map(({ workload }) => workload).join(', ');
    if (only) throw new InputError(`"${name}" could be any of ${listed}. Give one of those.`);
    throw new InputError(`No upgrade of "${name}" waits on this node.${listed && ` There are: ${listed}.`}`);
  });
  return [...new Set(chosen)];
}

async function confirm(due: readonly Pending[]): Promise<void> {
  if (!process.stdin.isTTY)
    throw new InputError('There is no terminal to ask on. To approve without asking, add --yes.');
  const question = `Apply ${due.length === 1 ? 'this upgrade? It restarts its pod.' : `these ${due.length} upgrades? Each restarts its pod.`}`;
  if (!(await thisHost().ask(question))) throw new InputError('Cancelled. Nothing was changed.');
}

/** One at a time, and none after one that has failed. */
async function applyAll(
  approver: Omit<Approver, 'progress'>,
  chosen: readonly Pending[],
): Promise<(Result & { workload: string })[]> {
  const results: (Result & { workload: string })[] = [];
  for (const each of chosen) {
    const { workload, state, reason } = each;
    let last = '';
    const progress = (line: string): void => {
      if (line !== last) write(process.stderr, `${workload}: ${line}`);
      last = line;
    };
    const refused = (error: unknown): Result => ({ outcome: 'skipped', reason: messageOf(error) });
    let result: Result;
    if (state !== 'waiting') result = { outcome: 'skipped', reason };
    else if (results.some(({ outcome }) => outcome === 'failed'))
      result = { outcome: 'skipped', reason: 'an earlier upgrade failed' };
    else result = await apply({ ...approver, progress }, each).catch(refused);
    results.push({ workload, ...result });
  }
  return results;
}

/** Gives the exit code. */
export async function upgrade(names: readonly string[], options: UpgradeOptions): Promise<number> {
  const { all, yes, json, dir, node } = options;
  if (all && names.length > 0) throw new InputError('Give names or --all, and not both.');
  if (yes && !all && names.length === 0) throw new InputError('Say what to approve: a name, or --all.');
  const timeoutMs = (parseDuration(options.timeout) ?? 0) * 1000;
  if (!timeoutMs) throw new InputError('--timeout takes a length of time, such as 90s or 10m.');
  const config = await readConfig((dir ?? node) ? await devNodeConfig(dir ?? '.rockpool/dev', node) : options.config);
  using client = await connect(config);
  const { isOnline, agent, pending } = await survey(config, client);
  const say = (text: string): void => write(json ? process.stderr : process.stdout, text);
  const printJson = (more: object): void =>
    write(process.stdout, JSON.stringify({ node: config.node, online: isOnline, agent, ...more }, undefined, 2));

  if (!all && names.length === 0) {
    const isWaiting = pending.some(({ state }) => state === 'waiting' || state === 'held');
    const lines = [
      describeUpgrade(agent),
      ...(isOnline ? [] : ['This node is offline, so there may be upgrades that it has not heard of.']),
      ...(pending.length > 0
        ? ['', ...pending.map(describePending)]
        : ['No static pod or DaemonSet waits to be upgraded.']),
      ...(pending.some(({ state }) => state === 'waiting')
        ? ['', 'To apply, repeat this with a name or with --all.']
        : []),
    ];
    if (json) printJson({ upgrades: pending.map(({ subject: _, ...shown }) => shown) });
    else say(lines.join('\n'));
    return isWaiting ? EXIT.waiting : EXIT.done;
  }

  const chosen = all ? pending.filter(({ state }) => state === 'waiting' || state === 'held') : choose(pending, names);
  const due = chosen.filter(({ state }) => state === 'waiting');
  if (chosen.length === 0) say('No upgrade waits for approval.');
  for (const each of due) say(describePending(each));
  if (due.length > 0 && !yes) await confirm(due);
  const results = await applyAll({ node: config.node, stateDir: config.stateDir, client, timeoutMs }, chosen);
  if (json) printJson({ results });
  else
    for (const { workload, outcome, reason } of results) say(`${workload}: ${outcome}${reason ? `: ${reason}` : ''}`);
  const has = (wanted: Result['outcome']): boolean => results.some(({ outcome }) => outcome === wanted);
  return has('failed') ? EXIT.failed : has('skipped') ? EXIT.skipped : EXIT.done;
}
