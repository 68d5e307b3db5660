// `rockpool join`: checks the node, enrols it, puts it in the cluster if it is in none, and brings it to its goal.
// What fails on the way is undone.
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { Changes, type Step } from './changes.ts';
import { type Admission, enrolNode, findEnrolment } from './enrolment.ts';
import { exists } from './files.ts';
import type { Host } from './host.ts';
import { Journal } from './journal.ts';
import { joinCluster, kubeadmChecks, restartEarlyServices } from './kubeadm.ts';
import { AGENT_UNIT } from './layout.ts';
import { takeLock } from './lock.ts';
import { accessChecks, diskChecks, portChecks, requireAll, softwareChecks } from './preflight.ts';
import { removeOtherCopies } from './program.ts';
import { checkApiServer, checkBootstrap, checkBroker, checkCloud } from './reach.ts';
import { describePins } from './release-keys.ts';
import type { SettingOptions } from './settings.ts';
import { type Survey, survey } from './survey.ts';
import { unitState } from './systemd.ts';
import type { Token } from './token.ts';
import { undoPending } from './undo.ts';

export interface JoinOptions extends SettingOptions {
  readonly token?: Token;
  readonly kubeadmFlags?: readonly string[];
  readonly dryRun?: boolean;
}

class Joining {
  /** Known once the node has enrolled. */
  #admission: Admission | undefined;

  constructor(
    private readonly host: Host,
    private readonly journal: Journal,
    private readonly options: JoinOptions,
    private readonly found: Survey,
  ) {}

  async plan(): Promise<Step[]> {
    const { host, journal, found } = this;
    const installing = found.goal ? await new Changes(host, journal, found.goal).plan() : this.#kubeadmSteps();
    return [...(await this.#enrolmentSteps(installing.length > 0)), ...installing];
  }

  async check(signal: AbortSignal): Promise<void> {
    const { host } = this;
    const { kubelet, program, settings, cloud, goal } = this.found;
    await requireAll([
      // A running agent holds them itself. If it cannot have new ones, that shows when it is restarted.
      ...((await unitState(host, AGENT_UNIT)).isStarted ? [] : portChecks(settings)),
      ...diskChecks(host, settings, program),
      () => checkCloud(cloud, signal),
      ...(goal ? [() => checkApiServer(goal.config, goal.clusterCa, signal)] : kubeadmChecks(host, kubelet)),
    ]);
  }

  get outcome(): string {
    const { node, cluster, pool } = this.#admission?.identity.enrolment ?? {};
    return `${node} is in the pool ${pool} of the cluster ${cluster}.`;
  }

  async #enrolmentSteps(hasMore: boolean): Promise<Step[]> {
    const { host, journal, found } = this;
    const { token } = this.options;
    const { settings } = found;
    const identity = await findEnrolment(settings, token);
    const broker: Step = {
      summary: "check that the cloud's broker can be reached",
      take: async (signal) => this.#admission && checkBroker(settings, this.#admission.identity, signal),
    };
    this.#admission = identity && { identity };
    if (identity && found.goal) return hasMore ? [broker] : [];
    if (!token) {
      throw new InputError('Give a join token from "rockpool token create", with --token-file or in ROCKPOOL_TOKEN.');
    }
    const enrolling: Step = {
      summary: `enrol ${settings.node} in the pool ${token.pool} of the cluster ${token.cluster}`,
      take: async (signal) => {
        this.#admission = await enrolNode(host, journal, found, token, signal);
      },
    };
    return [enrolling, broker];
  }

  /** What has to be installed can be known only once kubeadm has written kubelet's files. */
  #kubeadmSteps(): Step[] {
    const { host, journal, options } = this;
    const { settings } = this.found;
    const runKubeadm = async (signal: AbortSignal): Promise<void> => {
      const bootstrap = this.#admission?.bootstrap;
      if (!bootstrap) throw new InputError('The cloud gave no bootstrap token. Deploy a newer version of its stack.');
      await checkBootstrap(bootstrap, settings.proxy, signal);
      await joinCluster(host, journal, { settings, bootstrap, flags: options.kubeadmFlags ?? [] }, signal);
    };
    const install = async (signal: AbortSignal): Promise<void> => {
      const { goal } = await survey(host, journal, options);
      if (!goal) throw new InputError('kubeadm ended without giving kubelet a kubeconfig. Check the flags after "--".');
      await takeSteps(host, await new Changes(host, journal, goal).plan(), signal);
      await restartEarlyServices(host, goal.config.listen.podAddress);
    };
    return [
      { summary: 'run "kubeadm join" with a bootstrap token from the cloud', take: runKubeadm },
      { summary: 'install the agent and the guard, and point kubelet at the agent', take: install },
    ];
  }
}

async function takeSteps(host: Host, steps: readonly Step[], signal: AbortSignal): Promise<void> {
  for (const step of steps) {
    signal.throwIfAborted();
    host.say(`- ${step.summary}`);
    await step.take(signal);
  }
}

async function takeBack(host: Host, journal: Journal, failure: unknown): Promise<never> {
  const message = `${messageOf(failure).replace(/\.?$/, '.')}\n`;
  host.say('That failed, so this join is being undone.');
  try {
    await undoPending(host, journal, { keepKey: true });
  } catch (error) {
    throw new InputError(`${message}Undoing the join failed too: ${messageOf(error)}. Run it again to finish that.`);
  }
  throw new InputError(`${message}The join has been undone.`, { cause: failure });
}

export async function join(host: Host, options: JoinOptions, signal: AbortSignal): Promise<void> {
  // It is not quoted, since it is most likely the token.
  if (options.kubeadmFlags?.[0]?.startsWith('-') === false) {
    throw new InputError('join takes no argument but flags for kubeadm. Give a token with --token-file.');
  }
  await requireAll(accessChecks(host));
  await requireAll(softwareChecks(host));
  await using _lock = await takeLock(host.layout);
  const journal = await Journal.open(host.layout.journal);
  if (journal.pending.length > 0) {
    host.say(`An earlier join or reset did not end, and ${options.dryRun ? 'would be' : 'is'} undone first.`);
    if (!options.dryRun) await undoPending(host, journal, { keepKey: true });
  }

  const found = await survey(host, journal, options);
  const joining = new Joining(host, journal, options, found);
  const steps = await joining.plan();
  // This needs no network, so a join that runs at every boot does no harm in a dark site.
  if (steps.length === 0) host.say(`Nothing to change. ${joining.outcome}`);
  else {
    await joining.check(signal);
    if (options.dryRun)
      return host.say(['The checks pass. A join would:', ...steps.map(({ summary }) => `- ${summary}`)].join('\n'));
    await takeSteps(host, steps, signal)
      .then(() => journal.commit(found.cloud))
      .catch((error: unknown) => takeBack(host, journal, error));
    await removeOtherCopies(host, found.program);
    host.say(joining.outcome);
  }
  if (steps.length > 0) host.say(describePins(found.settings.upgrade.keys));
  if (await exists(host.layout.fallback)) {
    host.say('kubelet has fallen back to the API server. It returns once the agent has stayed up for a while.');
  }
}
