// The operator API's routes for releases, the version list, its rollout, and values.
import { z } from 'zod';
import * as api from '../../lib/operator/rollouts.ts';
import { MAX_CHANGES_BYTES, settingsRequestSchema } from '../../lib/operator/values.ts';
import { MAX_SIGNED_BYTES } from '../../lib/protocol/releases/signed-file.ts';
import { filterOf, pagingSchema, queryOf, type Routes, written } from '../operator/call.ts';
import { pageReply, readPage } from '../operator/pages.ts';
import { json, parseBody, parseInput, Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { AGENT_RELEASES, agentReleaseView, publishAgent } from './agent-releases.ts';
import { command, publish } from './commands.ts';
import { readFleet } from './fleet.ts';
import type { Publication } from './items.ts';
import { proposeList } from './lists.ts';
import { changePublication, readPublication } from './published.ts';
import { publishRelease, RELEASES, releaseView } from './releases.ts';
import { step } from './rollout.ts';
import { changeSettings, settingsReply } from './settings.ts';
import { listView, readRolloutView, rolloutView } from './views.ts';

/** A signed file as base64, and the rest of its request. That is still within Lambda's 6 MiB. */
const MAX_UPLOAD_BYTES = Math.ceil((MAX_SIGNED_BYTES * 4) / 3) + 128 * 1024;

const commandRequestSchema = z.strictObject({ sequence: z.int().optional() });

/** Only a hint: the schedule does the same within a minute, so the change stands whether or not this arrives. */
async function hurry({ events, log }: Platform): Promise<void> {
  await events
    .put([{ type: 'RolloutDue', detail: {} }])
    .catch((err: unknown) => log.warn({ err }, 'could not wake the rollout'));
}

/** Makes the change and the step that follows from it in one write, so no cluster sees a rollout with no wave open. */
async function steer(platform: Platform, change: (current: Publication | undefined, now: number) => Publication) {
  const now = platform.now();
  // Which list the change will meet is not known yet, and a wave with no targets in sight would pass.
  const targets = await readFleet(platform.table, true);
  let isChanged = false;
  const publication = await changePublication(platform.table, (current) => {
    const next = change(current, platform.now());
    isChanged = next !== current;
    return isChanged ? step(next, targets, now).publication : current;
  });
  if (!publication) throw new Error('the publication vanished');
  await hurry(platform);
  return { isChanged, list: listView(publication), rollout: rolloutView(publication, targets, now) };
}

export const rolloutRoutes: Routes = {
  '/v1/releases': {
    async GET(call) {
      return pageReply(await readPage(call.platform.table, RELEASES, queryOf(pagingSchema, call)), releaseView);
    },
    async POST({ platform, event }) {
      return written(await publishRelease(platform, parseBody(api.releaseRequestSchema, event, MAX_UPLOAD_BYTES)));
    },
  },
  '/v1/agent-releases': {
    async GET(call) {
      const page = await readPage(call.platform.table, AGENT_RELEASES, queryOf(pagingSchema, call));
      return pageReply(page, agentReleaseView);
    },
    async POST({ platform, event }) {
      return written(await publishAgent(platform, parseBody(api.releaseRequestSchema, event, MAX_UPLOAD_BYTES)));
    },
  },
  '/v1/version-list': {
    async GET({ platform }) {
      const publication = await readPublication(platform.table);
      return json(200, { list: publication && listView(publication) });
    },
    async PUT({ platform, event }) {
      const proposal = await proposeList(platform, parseBody(api.listRequestSchema, event, MAX_UPLOAD_BYTES));
      const { isChanged, ...views } = await steer(platform, (current, now) => publish(current, proposal, now));
      return written({ outcome: isChanged ? 'created' : 'unchanged', ...views });
    },
  },
  '/v1/rollout': {
    async GET({ platform }) {
      return json(200, { rollout: await readRolloutView(platform.table, platform.now()) });
    },
  },
  '/v1/rollout/:command': {
    async POST({ platform, event, params }) {
      const given = parseInput(api.rolloutCommandSchema, params.command);
      const { sequence } = parseBody(commandRequestSchema, event);
      const { rollout } = await steer(platform, (current, now) => {
        if (!current) throw new Refusal(404, 'There is no rollout. Start one with "rockpool release publish".');
        if ((sequence ?? current.list.sequence) === current.list.sequence) return command(current, given, now);
        throw new Refusal(
          409,
          `The fleet is at list ${current.list.sequence}, not ${sequence}. See "rockpool rollout status".`,
        );
      });
      return json(200, rollout);
    },
  },
  '/v1/values': {
    GET: async (call) => settingsReply(call.platform.table, await filterOf(call)),
    async PATCH({ platform, event }) {
      const { changes } = parseBody(settingsRequestSchema, event, MAX_CHANGES_BYTES);
      const outcomes = await changeSettings(platform.table, changes);
      if (outcomes.includes('changed')) await hurry(platform);
      return json(200, { outcomes });
    },
  },
};
