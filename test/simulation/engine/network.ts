// The paths between hosts, each way by itself, and what listens on them.
import type { Process } from './process.ts';
import type { Socket } from './socket.ts';
import type { World } from './world.ts';

export interface Listener {
  readonly process: Process;
  readonly certificate: string;
  accept(socket: Socket): void;
}

export interface Request {
  readonly method: string;
  readonly url: URL;
  readonly body: Buffer | undefined;
}

/** A response is one or more of these. */
export interface Part {
  readonly status: number;
  readonly chunk?: Buffer;
  readonly more?: boolean;
}

export type Origin = (request: Request, respond: (part: Part) => void) => void;

export class Path {
  /** How many faults block it. */
  blocks = 0;
  extraDelayMs = 0;
  /** Rises when a NAT forgets the connections that it has. */
  generation = 0;
  waiting: (() => void)[] = [];

  constructor(readonly delayMs: number) {}

  /** Returns the way to undo it. */
  block(): () => void {
    this.blocks++;
    return () => {
      if (--this.blocks === 0) for (const resume of this.waiting.splice(0)) resume();
    };
  }
}

export class Network {
  /** All by host. */
  readonly listeners = new Map<string, Listener>();
  readonly beacons = new Map<string, (bytes: Buffer, from: string) => void>();
  readonly origins = new Map<string, Origin>();
  /** What a host that lies does to the messages that it sends. */
  readonly liars = new Map<string, (bytes: Buffer) => Buffer>();
  /** Hosts at the edge. They are near each other, and far from the rest. */
  readonly edge = new Set<string>();
  readonly #paths = new Map<string, Path>();

  constructor(private readonly world: World) {}

  path(from: string, to: string): Path {
    const key = `${from}>${to}`;
    const path = this.#paths.get(key) ?? new Path(this.edge.has(from) === this.edge.has(to) ? 1 : 30);
    this.#paths.set(key, path);
    return path;
  }

  pipe<T>(from: string, to: Process, receive: (item: T) => void, toHost = to.host): Pipe<T> {
    return new Pipe(this.world, this.path(from, toHost), to, receive);
  }
}

/** One direction of a TCP connection: nothing is lost or reordered, and a blocked path holds everything up. */
export class Pipe<T> {
  readonly #queue: T[] = [];
  readonly #generation: number;
  #lastAt = 0;
  #held = 0;

  constructor(
    private readonly world: World,
    private readonly path: Path,
    private readonly receiver: Process,
    private readonly receive: (item: T) => void,
  ) {
    this.#generation = path.generation;
  }

  send(item: T): void {
    const { world, path } = this;
    if (!world.current.step()) return;
    this.sendAsKernel(item, (path.delayMs + path.extraDelayMs) * world.noise.between(1, 2));
  }

  /** For what is sent even though the process has died. */
  sendAsKernel(item: T, delayMs = this.path.delayMs): void {
    this.#queue.push(item);
    this.#deliverAfter(delayMs);
  }

  #deliverAfter(ms: number): void {
    this.#lastAt = Math.max(this.#lastAt, this.world.now + ms);
    this.world.schedule(this.receiver, this.#lastAt, this.#deliver);
  }

  readonly #deliver = (): void => {
    if (this.path.generation !== this.#generation) return;
    if (this.path.blocks > 0) {
      if (this.#held++ === 0) this.path.waiting.push(this.#retransmit);
      return;
    }
    const item = this.#queue.shift();
    if (item !== undefined) this.receive(item);
  };

  readonly #retransmit = (): void => {
    const delayMs = this.world.noise.between(0, 1000);
    for (; this.#held > 0; this.#held--) this.#deliverAfter(delayMs);
  };
}
