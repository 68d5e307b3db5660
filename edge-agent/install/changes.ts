// Compares the node with what it should be, and gives the steps between. The order is such that the node works after
// each of them, and at a boot after any of them: kubelet is pointed at the agent last.
import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { AgentConfig } from '../host/config.ts';
import { renewedCertificatePath } from '../host/node-certificate.ts';
import { localAddressesOf } from '../host/pod-door.ts';
import { CHOICE_FILE } from '../upgrade/choice.ts';
import { heldAddresses, removeAddress } from './addresses.ts';
import { exists, type FileState, fileOf, putState, stateOf } from './files.ts';
import { guardScript, probeOptions } from './guard.ts';
import type { Host } from './host.ts';
import type { Journal } from './journal.ts';
import type { Kubelet } from './kubelet.ts';
import { launcherScript } from './launcher.ts';
import { AGENT_UNIT, GUARD_UNIT, KUBELET_UNIT } from './layout.ts';
import { completeCopy, type Program } from './program.ts';
import { reloadUnits, restartUnit, unitState } from './systemd.ts';
import { agentUnit, guardUnit, kubeletDropIn } from './units.ts';
import { awaitAgent, awaitKubelet } from './verify.ts';

export interface Step {
  /** Completes "join will". */
  readonly summary: string;
  take(signal: AbortSignal): Promise<unknown>;
}

export interface Goal {
  readonly config: AgentConfig;
  /** PEM. */
  readonly clusterCa: string;
  /** By path: the configuration, and the authorities that it names. */
  readonly settingsFiles: ReadonlyMap<string, Buffer>;
  readonly program: Program;
  readonly kubelet: Kubelet;
}

type Files = readonly (readonly [path: string, state: FileState])[];

export class Changes {
  constructor(
    private readonly host: Host,
    private readonly journal: Journal,
    private readonly goal: Goal,
  ) {}

  async plan(): Promise<Step[]> {
    const { host, goal } = this;
    const { layout } = host;
    const { config, program, kubelet, settingsFiles } = goal;
    const digest = createHash('sha256')
      .update(Buffer.concat([...settingsFiles.values()]))
      .digest('hex')
      .slice(0, 16);
    const installed = (unit: string, text: string): Files => [
      [layout.unit(unit), fileOf(text, 0o644)],
      [layout.enabler(unit), { type: 'link', target: layout.unit(unit) }],
    ];
    const copying = this.#copySteps();
    const agent = await this.#serviceSteps(AGENT_UNIT, copying.length > 0, [
      // A proxy's password or a plugin's variables may be in there.
      ...[...settingsFiles].map(([path, content]) => [path, fileOf(content, 0o600)] as const),
      [layout.launcher, fileOf(launcherScript(program, layout), 0o644)],
      ...(program.leavesRelease ? [[join(layout.releases, CHOICE_FILE), { type: 'absent' }] as const] : []),
      ...installed(AGENT_UNIT, agentUnit(config, layout, digest)),
    ]);
    // A new guard has forgotten the old agent's crashes, and so does not hold them against a repaired one.
    const guard = await this.#serviceSteps(GUARD_UNIT, agent.length > 0, [
      [layout.probe, fileOf(probeOptions(config), 0o600)],
      [layout.guard, fileOf(guardScript(config, layout), 0o644)],
      ...installed(GUARD_UNIT, guardUnit(layout)),
    ]);
    const pointing = await this.#serviceSteps(KUBELET_UNIT, false, [
      [layout.dropIn, fileOf(kubeletDropIn(config, kubelet, layout), 0o644)],
    ]);
    const preparing: Step = { summary: "prepare the agent's folders", take: () => this.#prepare() };
    const checkAgent: Step = {
      summary: 'wait until the agent reaches the API server and the cloud',
      take: (signal) => awaitAgent(host, config, signal),
    };
    const checkKubelet: Step = {
      summary: 'wait until kubelet works through the agent',
      take: (signal) => awaitKubelet(host, config, signal),
    };
    return [
      ...copying,
      ...(agent.length > 0 ? [preparing, ...agent, checkAgent] : []),
      ...guard,
      ...(pointing.length > 0 ? [...pointing, checkKubelet] : []),
      ...(await this.#addressSteps()),
    ];
  }

  /** Notes what the agent and the guard are going to change by themselves. */
  async #prepare(): Promise<void> {
    const { host, journal, goal } = this;
    const { stateDir, apiServer, listen, store, staticPods, upgrade } = goal.config;
    const releases = upgrade.keys.length > 0 ? [host.layout.releases] : [];
    for (const folder of [stateDir, host.layout.settings, host.layout.runtime, ...releases]) {
      await journal.recordFolder(folder);
      await mkdir(folder, { recursive: true, mode: releases.includes(folder) ? 0o755 : 0o700 });
    }
    if (staticPods) {
      // It is kubelet's, so a reset takes it away only if it is empty.
      await journal.recordParents(join(staticPods.folder, 'manifest'));
      await mkdir(staticPods.folder, { recursive: true });
    }
    if (!(await exists(store.keyFile))) await journal.recordFile(store.keyFile);
    const held = await heldAddresses(host);
    for (const name of localAddressesOf(listen))
      if (!held.includes(name)) await journal.record({ kind: 'address', name });
    const { certFile, keyFile } = apiServer;
    if (certFile && keyFile) {
      await journal.record({ kind: 'certificate', name: renewedCertificatePath(goal.config), certFile, keyFile });
    }
  }

  #copySteps(): Step[] {
    const { host, journal, goal } = this;
    return goal.program.copies
      .filter(({ lacking }) => lacking.size > 0)
      .map((copy) => ({
        summary: `copy the program to ${copy.folder}`,
        async take() {
          for (const folder of [host.layout.programs, copy.folder]) await journal.recordFolder(folder);
          await completeCopy(copy);
        },
      }));
  }

  /** None if the service runs, its files are as they should be, and nothing else asks for a restart. */
  async #serviceSteps(unit: string, isStale: boolean, files: Files): Promise<Step[]> {
    const { host, journal } = this;
    const { isActive, isStarted } = await unitState(host, unit);
    const noteService = (): Promise<void> => journal.record({ kind: 'service', name: unit, wasStarted: isStarted });
    const steps: Step[] = [];
    for (const [path, state] of files) {
      if (isDeepStrictEqual(await stateOf(path), state)) continue;
      const take = async (): Promise<void> => {
        await noteService();
        await journal.recordFile(path);
        await putState(path, state);
      };
      steps.push({ summary: `${state.type === 'absent' ? 'remove' : 'write'} ${path}`, take });
    }
    if (steps.length === 0 && isActive && !isStale) return [];
    const take = async (): Promise<void> => {
      await noteService();
      await reloadUnits(host);
      await restartUnit(host, unit);
    };
    return [...steps, { summary: `${isStarted ? 'restart' : 'start'} ${unit}`, take }];
  }

  /** Takes away the addresses that an earlier join brought and this one does not want. */
  async #addressSteps(): Promise<Step[]> {
    const { host, journal, goal } = this;
    const [wanted, held] = [localAddressesOf(goal.config.listen), await heldAddresses(host)];
    return journal.done
      .filter(({ kind, name }) => kind === 'address' && held.includes(name) && !wanted.includes(name))
      .map(({ name }) => ({ summary: `remove the address ${name}`, take: () => removeAddress(host, name) }));
  }
}
