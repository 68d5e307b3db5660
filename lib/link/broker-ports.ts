// Which of the broker's ports to dial. Many sites let only port 443 out.
import type { TLSSocket } from 'node:tls';
import { type Dial, dialTls } from '../net/dial.ts';
import { type Broker, MQTT_ALPN } from '../protocol/enrolment.ts';

/** By their numbers on IoT Core. `auto` starts with 8883, and changes over whenever a port fails. */
export const MQTT_PORTS = ['auto', 8883, 443] as const;
export type MqttPort = (typeof MQTT_PORTS)[number];

export class BrokerPorts {
  #useAlpn: boolean;
  #workedWithAlpn: boolean;

  constructor(private readonly setting: MqttPort = 'auto') {
    this.#useAlpn = this.#workedWithAlpn = setting === 443;
  }

  portOf({ port, alpnPort }: Broker): number {
    return this.#useAlpn ? (alpnPort ?? port) : port;
  }

  dial(dial: Dial, broker: Broker, credential: { cert: string; key: string }, signal: AbortSignal): Promise<TLSSocket> {
    const port = this.portOf(broker);
    const ALPNProtocols = port === broker.alpnPort ? [MQTT_ALPN] : undefined;
    return dialTls(dial, { host: broker.host, port }, { ...credential, ca: broker.ca, ALPNProtocols }, signal);
  }

  worked(): void {
    this.#workedWithAlpn = this.#useAlpn;
  }

  /** The failures since a port last worked were the link's, and say nothing of the ports. */
  forgive(): void {
    this.#useAlpn = this.#workedWithAlpn;
  }

  /** The port did not lead to a working session. A firewall may refuse it, drop it, or cut it after the handshake. */
  failed(): void {
    if (this.setting === 'auto') this.#useAlpn = !this.#useAlpn;
  }
}
