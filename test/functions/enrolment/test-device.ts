// A device's own code and files, against the handlers of a `TestRegistry`.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { enrolOnce, leaveFleet } from '../../../edge-agent/device/enrolment.ts';
import { DeviceFiles, type Identity } from '../../../edge-agent/host/identity.ts';
import { type Departure, type Petition, signPetition } from '../../../lib/protocol/petition.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import type { TestRegistry } from '../operator/test-registry.ts';

const { signal } = new Scope();

export class TestDevice {
  readonly files: DeviceFiles;

  private constructor(
    private readonly registry: TestRegistry,
    readonly node: string,
    readonly stateDir: string,
  ) {
    this.files = new DeviceFiles(stateDir);
  }

  static async of(registry: TestRegistry, node: string): Promise<TestDevice> {
    return new TestDevice(registry, node, await scratchFolder());
  }

  async enrol(token: string): Promise<Identity> {
    return (await enrolOnce({ ...this.#whereabouts, token }, {}, signal)).identity;
  }

  leave(): Promise<Departure> {
    return leaveFleet({ ...this.#whereabouts, cluster: 'shops' }, {}, signal);
  }

  get #whereabouts() {
    return { stateDir: this.stateDir, node: this.node, cloud: new URL(this.registry.url) };
  }
}

export function petition(registry: TestRegistry, content: Petition, key: string): ReturnType<TestRegistry['post']> {
  return registry.post(signPetition(content, [createPrivateKey(key)]));
}

export function isAdmittedByBroker(
  { platform }: TestRegistry,
  { device, certificate }: { device: string; certificate: string },
): boolean {
  return platform.devices.addressOf(device, new X509Certificate(certificate)) !== undefined;
}
