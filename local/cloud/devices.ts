// Devices and their certificates on disk, in place of IoT Core's registry.
import { X509Certificate } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { DeviceRegistry } from '../../functions/platform/ports.ts';
import { type Credential, certify, provenKeyOf, publicKeyOf } from '../../lib/pki/certificates.ts';
import type { Broker } from '../../lib/protocol/enrolment.ts';
import type { DeviceAddress } from '../../lib/protocol/topics.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import { Turns } from '../../lib/runtime/turns.ts';
import { LOOPBACK } from './config.ts';
import { Folder } from './folder.ts';

const thingSchema = z.object({
  address: z.object({ fleet: z.string(), cluster: z.string(), pool: z.string(), device: z.string() }),
  certificates: z.array(z.string()),
});
type Thing = z.infer<typeof thingSchema>;

export interface DeviceOptions {
  readonly dir: string;
  /** Signs the devices' certificates, and the broker's. */
  readonly authority: Credential;
  /** @default loopback */
  readonly brokerHost?: string;
  /** The broker may start listening after the registry is opened. */
  brokerPort(): number;
  alpnPort?(): number | undefined;
}

export class LocalDevices implements DeviceRegistry {
  readonly removals = new Notifier();
  readonly #things = new Map<string, Thing>();
  readonly #folder: Folder;
  /** Changes take turns, so that memory and disk agree. */
  readonly #turns = new Turns();

  private constructor(private readonly options: DeviceOptions) {
    this.#folder = new Folder(options.dir);
  }

  static async open(options: DeviceOptions): Promise<LocalDevices> {
    const devices = new LocalDevices(options);
    for (const device of await devices.#folder.keys()) {
      devices.#things.set(device, thingSchema.parse(JSON.parse(String(await devices.#folder.read(device)))));
    }
    return devices;
  }

  async broker(): Promise<Broker> {
    const { brokerHost = LOOPBACK, authority } = this.options;
    return {
      host: brokerHost,
      port: this.options.brokerPort(),
      alpnPort: this.options.alpnPort?.(),
      ca: authority.cert,
    };
  }

  register({ fleet, cluster, pool, device }: DeviceAddress, signingRequest: string): Promise<string> {
    return this.#turns.take(async () => {
      const address = { fleet, cluster, pool, device };
      const publicKey = await provenKeyOf(signingRequest);
      const thing = this.#things.get(device) ?? { address, certificates: [] };
      if (!isDeepStrictEqual(thing.address, address)) {
        throw new Error(`the device ${device} is already registered at another address`);
      }
      const known = thing.certificates.find((certificate) => publicKeyOf(certificate) === publicKey);
      if (known) return known;
      const certificate = await certify(this.options.authority, { commonName: device }, publicKey);
      const changed = { address, certificates: [...thing.certificates, certificate] };
      await this.#folder.write(device, JSON.stringify(changed));
      this.#things.set(device, changed);
      return certificate;
    });
  }

  keepOnly(device: string, publicKeys: readonly string[]): Promise<void> {
    return this.#turns.take(async () => {
      const thing = this.#things.get(device);
      if (!thing) return;
      const certificates = thing.certificates.filter((certificate) => publicKeys.includes(publicKeyOf(certificate)));
      await this.#folder.write(device, JSON.stringify({ ...thing, certificates }));
      this.#things.set(device, { ...thing, certificates });
      this.removals.notify();
    });
  }

  remove(device: string): Promise<void> {
    return this.#turns.take(async () => {
      await this.#folder.delete(device);
      if (this.#things.delete(device)) this.removals.notify();
    });
  }

  /** The device's address, if this is one of its certificates. */
  addressOf(device: string, certificate: X509Certificate): DeviceAddress | undefined {
    const thing = this.#things.get(device);
    const isOwn = thing?.certificates.some((own) => new X509Certificate(own).raw.equals(certificate.raw));
    return isOwn ? thing?.address : undefined;
  }
}
