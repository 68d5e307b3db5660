// The embedded cloud, as a process that can be stopped and started again.
import { join } from 'node:path';
import { DEFAULT_GRACE_SECONDS } from '../../lib/protocol/timing.ts';
import { writeAtomically } from '../../lib/runtime/files.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { Turns } from '../../lib/runtime/turns.ts';
import type { CloudConfig } from '../cloud/config.ts';
import { isCloudServing } from '../cloud/control.ts';
import { Child } from '../cluster/child.ts';
import { requireFree } from '../cluster/ports.ts';
import { waitFor } from '../cluster/wait.ts';
import { layoutOf } from './layout.ts';
import type { Plan } from './plan.ts';
import type { Site } from './site.ts';

/** V8 would move each thread's young generation between 4 and 32 MB with the load, which hides a leak from the soak. */
const STEADY_HEAP = ['--min-semi-space-size=16', '--max-semi-space-size=16'];

/** Fleets that share an AWS endpoint need names of their own. */
export function fleetNameOf({ id, shape }: Plan): string {
  return shape.awsEndpoint ? `dev-${id}` : 'dev';
}

export class CloudProcess implements AsyncDisposable {
  readonly #turns = new Turns();
  #child: Child | undefined;

  constructor(private readonly site: Site) {}

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Resolves once it serves. */
  start(): Promise<void> {
    return this.#turns.take(async () => {
      const { dir, signal } = this.site;
      signal.throwIfAborted();
      if (!this.#child?.running) this.#child = await this.#launch();
      const serving = async (): Promise<void> => {
        if (!(await isCloudServing(layoutOf(dir).cloud))) throw new Error('it does not answer');
      };
      await waitFor('the embedded cloud', serving, { children: [this.#child], signal });
    });
  }

  stop(): Promise<void> {
    return this.#turns.take(async () => this.#child?.[Symbol.asyncDispose]());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #launch(): Promise<Child> {
    const { dir, plan } = this.site;
    const layout = layoutOf(dir);
    await requireFree(plan.ports.cloud, 'the embedded cloud');
    await requireFree(plan.ports.broker, "the embedded cloud's broker");
    const config: CloudConfig = {
      dir: layout.cloud,
      fleet: fleetNameOf(plan),
      httpsPort: plan.ports.cloud,
      mqttPort: plan.ports.broker,
      minuteMs: (60_000 * plan.shape.graceSeconds) / DEFAULT_GRACE_SECONDS,
      awsEndpoint: plan.shape.awsEndpoint,
    };
    await writeAtomically(layout.cloudConfig, JSON.stringify(config, undefined, 2));
    const args = [...STEADY_HEAP, programPath('cloud'), '--config', layout.cloudConfig];
    const logPath = join(layout.logs, 'cloud.log');
    return this.site.adopt(new Child({ name: 'The embedded cloud', command: process.execPath, args, logPath }));
  }
}
