// Someone at the CLI. All goes through the real client and the real operator API, and is tried until it is answered.
import { z } from 'zod';
import { OperatorClient, OperatorError } from '../../../lib/operator/client.ts';
import { publishList } from '../../../lib/operator/publishing.ts';
import { type RolloutCommand, readPublishedList, uploadRelease } from '../../../lib/operator/rollouts.ts';
import { refOf, sealBundle } from '../../../lib/protocol/releases/bundle.ts';
import type { SigningKey } from '../../../lib/protocol/releases/keys.ts';
import type { RolloutPlan } from '../../../lib/protocol/versions/plan.ts';
import { OPERATOR_HOST } from '../cloud/cloud.ts';
import { keysFor } from '../cloud/registry.ts';
import { world } from '../engine/world.ts';

export const RELEASE_KEY: SigningKey = { ...keysFor('releases'), rotations: [] };

export class Operator {
  /** How many commands are under way. */
  pending = 0;
  readonly #client = OperatorClient.withToken({ url: `https://${OPERATOR_HOST}`, token: '' });

  publish(version: string, rollout: RolloutPlan): Promise<void> {
    const release = { version, addons: [] };
    const bytes = sealBundle(release, RELEASE_KEY);
    const draft = { releases: { stable: { '1.34': refOf(release, bytes) } }, rollout };
    return this.#insist(`publish ${version}`, async () => {
      await uploadRelease(this.#client, { content: bytes.toString('base64'), trust: RELEASE_KEY.publicKey });
      await publishList(this.#client, await readPublishedList(this.#client), draft, RELEASE_KEY, { supersede: true });
    });
  }

  command(command: RolloutCommand): Promise<void> {
    return this.#insist(command, () => this.#client.call('POST', `/v1/rollout/${command}`, z.unknown(), {}));
  }

  async #insist(what: string, attempt: () => Promise<unknown>): Promise<void> {
    this.pending++;
    for (; ; await world.sleep(5000)) {
      const error = await attempt().then(
        () => undefined,
        (thrown: unknown) => thrown,
      );
      if (error && !(error instanceof OperatorError)) throw error;
      world.note('operator', `${what}: ${error instanceof OperatorError ? error.message : 'done'}`);
      // A refusal is an answer too.
      if (!(error instanceof OperatorError) || error.status === 409) break;
      if (error.status !== undefined && error.status < 500) throw error;
    }
    this.pending--;
  }
}
