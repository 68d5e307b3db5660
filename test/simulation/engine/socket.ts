// One end of a TLS connection, with as much of Node's interface as the product uses.
import { EventEmitter } from 'node:events';
import type { Pipe } from './network.ts';
import type { Process } from './process.ts';
import { world } from './world.ts';

/** The stand-in for MQTT sends its packets as they are. */
type Segment = 'open' | 'close' | object;

export class Socket extends EventEmitter {
  readonly writableLength = 0;
  destroyed = false;
  #out: Pipe<Segment> | undefined;

  private constructor(
    private readonly process: Process,
    readonly remoteAddress: string,
    private readonly peerCertificate: string,
  ) {
    super();
    process.onDeath.add(this.#died);
  }

  /** Emits `secureConnect` once the listener has accepted it. Where nothing listens, nothing comes back. */
  static connect(host: string, certificate: string): Socket {
    const { network, current } = world;
    const listener = network.listeners.get(host);
    const near = new Socket(current, host, listener?.certificate ?? '');
    if (!listener) return near;
    const far = new Socket(listener.process, current.host, certificate);
    far.#out = network.pipe(host, current, (segment) => near.#receive(segment));
    near.#out = network.pipe<Segment>(
      current.host,
      listener.process,
      (segment) => {
        if (segment !== 'open') return far.#receive(segment);
        far.#out?.send('open');
        listener.accept(far);
      },
      host,
    );
    near.#out.send('open');
    return near;
  }

  /** A certificate here is just its public key. */
  getPeerX509Certificate(): { publicKey: { export(): Buffer } } {
    return { publicKey: { export: () => Buffer.from(this.peerCertificate, 'base64') } };
  }

  setNoDelay(): void {}

  write(data: object): void {
    if (this.destroyed) return;
    const lie = world.network.liars.get(this.process.host);
    this.#out?.send(lie && Buffer.isBuffer(data) ? lie(data) : data);
  }

  destroy(): void {
    if (this.destroyed) return;
    this.destroyed = true;
    this.process.onDeath.delete(this.#died);
    this.#out?.send('close');
    this.process.after(0, () => this.emit('close'));
  }

  #receive(segment: Segment): void {
    if (this.destroyed) return;
    if (segment === 'close') this.destroy();
    else if (segment === 'open') this.emit('secureConnect');
    else this.emit('data', segment);
  }

  readonly #died = (cause: 'crash' | 'power'): void => {
    if (cause === 'crash') this.#out?.sendAsKernel('close');
  };
}
