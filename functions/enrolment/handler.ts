// The enrolment endpoint. Anyone can call it. A device takes a 4xx as final, and tries again after a 5xx.

import { z } from 'zod';
import { type EnrolmentRequest, enrolmentRequestSchema } from '../../lib/protocol/enrolment.ts';
import { CLUSTER_AGENT_POOL } from '../../lib/protocol/names.ts';
import { signedPetitionSchema } from '../../lib/protocol/petition.ts';
import { httpHandler, json, parseBody, parseInput, Refusal } from '../platform/http.ts';
import type { Handler } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import { ClusterAccess } from '../registry/cluster-access.ts';
import { enrolClusterAgent } from './cluster-agent.ts';
import { enrol } from './enrol.ts';
import { hearPetition } from './petitions.ts';
import type { Desk } from './seats.ts';
import { authenticate } from './token-uses.ts';

async function redeem(office: Omit<Desk, 'cluster'>, request: EnrolmentRequest): Promise<object> {
  const { platform, access } = office;
  const token = await authenticate(platform.table, request.token);
  const { node, signingRequest } = request;
  if (token.pool === CLUSTER_AGENT_POOL) {
    if (node === undefined) return enrolClusterAgent(platform, access, token, signingRequest);
    throw new Refusal(
      403,
      'The token is for a cluster\'s agent. A node needs one from "rockpool token create --pool".',
    );
  }
  if (node !== undefined) return enrol(office, token, { ...request, node });
  throw new Refusal(403, 'The token is for nodes. An agent needs one from "rockpool token create --cluster-agent".');
}

export function enrolHandler(platform: Platform): Handler {
  const access = new ClusterAccess(platform);
  return httpHandler(platform.log, async (event, signal) => {
    const office = { platform, access, signal };
    const body = parseBody(z.looseObject({}), event);
    if ('petition' in body) return json(200, await hearPetition(office, parseInput(signedPetitionSchema, body)));
    return json(200, await redeem(office, parseInput(enrolmentRequestSchema, body)));
  });
}
