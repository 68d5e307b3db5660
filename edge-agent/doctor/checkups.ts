// Has the doctor look at this node now and then, and after its pods change. The doctor runs in a process of its own,
// so this is all of it that the running agent holds.
import { execFile } from 'node:child_process';
import { type DoctorSection, doctorSectionSchema, LONGEST_SUMMARY } from '../../lib/protocol/notes/doctor.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { Backoff, type Notifier, sleep } from '../../lib/runtime/tasks.ts';

const HOUR_MS = 60 * 60_000;
const TIMEOUT_MS = 120_000;
/** Between two checkups, however busy the pods are. */
const REST_GRACES = 5;

export interface CheckupParts {
  readonly configFile: string;
  readonly pods: {
    readonly changed: Notifier;
    readonly announced: readonly { readonly uid: string }[];
    readonly runningContainers: readonly string[] | undefined;
  };
  readonly timing: () => Pick<Timing, 'grace'>;
  readonly log: Logger;
  readonly publish: (section: DoctorSection) => void;
}

type Ask = (configFile: string, signal: AbortSignal) => Promise<DoctorSection>;

const askDoctor: Ask = async (configFile, signal) => {
  const args = [programPath('agent'), 'doctor', '--config', configFile, '--note'];
  const printed = await new Promise<string>((resolve, reject) => {
    execFile(process.execPath, args, { signal, timeout: TIMEOUT_MS }, (error, stdout) => {
      if (!error) resolve(stdout);
      else reject(new Error(error.killed ? 'it took too long' : `it ended with ${error.signal ?? error.code}`));
    });
  });
  return doctorSectionSchema.parse(JSON.parse(printed));
};

function failureOf(error: unknown): DoctorSection {
  const summary = `The doctor could not run: ${messageOf(error)}`.slice(0, LONGEST_SUMMARY);
  return { verdict: 'unknown', failing: [{ check: 'doctor', summary }] };
}

export class Checkups {
  constructor(
    private readonly parts: CheckupParts,
    private readonly ask = askDoctor,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    const { configFile, pods, timing, log, publish } = this.parts;
    const graces = (count: number): Promise<void> => sleep(timing().grace * (count + Math.random()), signal);
    // A fault is looked at again soon, since someone may be mending it.
    const retries = new Backoff(timing().grace * REST_GRACES, HOUR_MS);
    let last = '';
    await graces(1);
    while (!signal.aborted) {
      const examined = this.#workload;
      const section = await this.ask(configFile, signal).catch(failureOf);
      if (signal.aborted) return;
      if (JSON.stringify(section) !== last) {
        last = JSON.stringify(section);
        log.info(section, 'the doctor has a new verdict');
        publish(section);
        retries.reset();
      }
      await graces(REST_GRACES - 1);
      const dueMs = section.verdict === 'yes' ? HOUR_MS : retries.next();
      await pods.changed.until(() => this.#workload !== examined, signal, dueMs);
      // A new pod's images and Secrets are still on their way.
      await graces(0.5);
    }
  }

  /** Changes when a pod comes or goes or a container starts, and not with readiness. */
  get #workload(): string {
    const { announced, runningContainers = [] } = this.parts.pods;
    return [...announced.map(({ uid }) => uid), ...runningContainers].sort().join();
  }
}
