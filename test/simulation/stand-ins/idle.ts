// For the parts of a pool's member that have no share in the election, the relay or the feed.
export class Idle {
  async run(): Promise<void> {}

  hear(): void {}
}

export async function keepVouching(): Promise<void> {}

export { Idle as NoteExchange, Idle as Rotation };
