// What travels: MQTT and LAN messages, their bodies, and a device's calls over HTTPS.
import { z } from 'zod';
import { claimSchema } from '../../../edge-agent/network/gateway/claims.ts';
import { Beacon } from '../../../edge-agent/peers/beacon.ts';
import { peerMessageSchema } from '../../../edge-agent/peers/messages.ts';
import { upgradeMessageSchema } from '../../../edge-agent/upgrade/messages.ts';
import { beatSchema, isGenuine, packBeats, signBeat, unpackBeats } from '../../../lib/protocol/beat.ts';
import * as enrolment from '../../../lib/protocol/enrolment.ts';
import { decodeMessage, encodeMessage, PROTOCOL_VERSION, parseJson } from '../../../lib/protocol/envelope.ts';
import { catchUpSchema, cloudMessageSchema, reportSchema } from '../../../lib/protocol/messages.ts';
import { networkMapSchema } from '../../../lib/protocol/network/map.ts';
import { networkRequestSchema } from '../../../lib/protocol/network/messages.ts';
import { openMap, packMap, sealMap, unpackMap } from '../../../lib/protocol/network/sealed-map.ts';
import { notesRequestSchema, packBatch, unpackBatch } from '../../../lib/protocol/notes/messages.ts';
import { noteSchema } from '../../../lib/protocol/notes/note.ts';
import { isStatementBy, readStatement, type Statement, sealStatement } from '../../../lib/protocol/notes/statements.ts';
import * as petition from '../../../lib/protocol/petition.ts';
import { openPulse, sealPulse } from '../../../lib/protocol/pulse.ts';
import { digestOf } from '../../../lib/protocol/releases/signed-file.ts';
import { memberSchema, openRoster, poolSettingsSchema, sealRoster } from '../../../lib/protocol/roster.ts';
import * as orders from '../../../lib/protocol/versions/agent-assignment.ts';
import { assignmentSchema, sealAssignment, unsealAssignment } from '../../../lib/protocol/versions/assignment.ts';
import { versionsMessageSchema, versionsRequestSchema } from '../../../lib/protocol/versions/messages.ts';
import { clusterReportSchema, packReport, unpackReport } from '../../../lib/protocol/versions/report.ts';
import { examplesOf } from '../examples.ts';
import { type Format, format } from '../format.ts';
import { KEY, PUBLIC_KEY, VERIFIER } from '../keys.ts';

const BODY = Buffer.from('a body\n\0');
const OWNER = { cluster: 'cluster', pool: 'pool' };
const SENDER = { cluster: 'cluster', node: 'node' };

function message<T extends { type: string }>(name: string, schema: z.ZodType<T>): Format {
  return format({
    name,
    examples: examplesOf(schema).map((header) => ({ header, body: BODY })),
    write: ({ header, body }) => encodeMessage(header, body),
    read(bytes) {
      const { body, ...header } = decodeMessage(bytes, schema);
      return { header, body };
    },
    next: {
      from: (bytes) => Buffer.concat([Buffer.of(PROTOCOL_VERSION + 1), bytes.subarray(1)]),
      refusal: /has protocol version \d+, and this release reads version \d+\. Upgrade/,
    },
  });
}

export function json<T>(name: string, schema: z.ZodType<T>): Format {
  const write = (content: T): Buffer => Buffer.from(JSON.stringify(content));
  return format({ name, examples: examplesOf(schema), write, read: (bytes) => parseJson(bytes, schema) });
}

const maps = examplesOf(networkMapSchema);
/** Any bytes do as the base of a step. These are what old steps were made from. */
const MAP_BASE = Buffer.from('{"cluster":"cluster","pool":"pool","version":6,"nodes":[{"node":"node"}]}');

export const messages: Format[] = [
  message('pool request', reportSchema),
  message('feed request', catchUpSchema),
  message('notes request', notesRequestSchema),
  message('network request', networkRequestSchema),
  message('agent request', orders.agentRequestSchema),
  message('updater request', versionsRequestSchema),
  message('cloud to agent', cloudMessageSchema),
  message('cloud to updater', versionsMessageSchema),
  message('peer to peer', peerMessageSchema),
  message('peer to peer, upgrades', upgradeMessageSchema),
  message('gateway claim', claimSchema),
  format({
    name: 'beacon',
    examples: [{ type: 'beacon', device: 'device' }],
    write: (beacon) => encodeMessage(beacon),
    async read(bytes) {
      const heard: object[] = [];
      const lan = { host: '127.0.0.1', port: 0, broadcast: false, seeds: [] };
      using beacon = await Beacon.open(lan, 'listener', (device) => heard.push({ type: 'beacon', device }));
      Reflect.get(beacon, 'socket').emit('message', bytes, { address: lan.host, port: 1 });
      return heard[0];
    },
  }),
  json('enrolment request', enrolment.enrolmentRequestSchema),
  json('enrolment answer', enrolment.enrolmentAnswerSchema),
  json('updater enrolment answer', enrolment.clusterEnrolmentSchema),
  json('confirmation', petition.confirmationSchema),
  json('recovery', petition.recoverySchema),
  json('departure', petition.departureSchema),
  json('note', noteSchema),
  format<petition.Petition>({
    name: 'petition',
    examples: [
      { ...SENDER, type: 'rotate', signingRequest: 'request' },
      { ...SENDER, type: 'confirm' },
      { ...SENDER, type: 'recover', signingRequest: 'request' },
      { ...SENDER, type: 'leave' },
    ],
    write: (content) => Buffer.from(JSON.stringify(petition.signPetition(content, [KEY]))),
    read(bytes) {
      const signed = parseJson(bytes, petition.signedPetitionSchema);
      return petition.isSignedBy(signed, PUBLIC_KEY) && petition.readPetition(signed);
    },
  }),
  format({
    name: 'beats',
    examples: [examplesOf(beatSchema.omit({ signature: true }))],
    write: (beats) => packBeats(beats.map((beat) => signBeat(beat, KEY))),
    read: (bytes) => unpackBeats(bytes).filter((beat) => isGenuine(beat, VERIFIER)),
  }),
  format({
    name: 'pulse',
    examples: [
      {
        ...{ pool: 'pool', tick: 1, epoch: 2, leader: 'node', relayed: ['a'], renewed: ['b'], network: 3, agents: 4 },
        head: { seq: 5, digest: 'digest', confirmedAt: 6 },
      },
    ],
    write: (pulse) => sealPulse(pulse, KEY),
    read: (bytes) => openPulse(bytes, VERIFIER, 'pool'),
  }),
  format({
    name: 'roster',
    examples: examplesOf(z.object({ settings: poolSettingsSchema, members: z.array(memberSchema) })).map((part) => ({
      ...part,
      pool: 'pool',
      version: 3,
      graceSeconds: 50,
    })),
    write: (roster) => sealRoster(roster, KEY),
    read: (bytes) => openRoster(bytes, VERIFIER, 'pool'),
  }),
  ...[undefined, MAP_BASE].map((base) =>
    format({
      name: base ? 'network map, as a step' : 'network map',
      examples: base ? maps.slice(0, 1) : maps,
      write: (map) => packMap(sealMap(map, KEY), base),
      read: (bytes) => openMap(unpackMap(bytes, base), VERIFIER, OWNER).map,
    }),
  ),
  format<Statement[]>({
    name: 'statements',
    examples: [
      [
        { kind: 'note', node: 'node', tick: 1, count: 2, sections: { versions: { agent: '0.1.0' } } },
        {
          kind: 'reading',
          node: 'a',
          tick: 3,
          note: { tick: 1, count: 2 },
          meter: 'm',
          used: 4,
          saved: 5,
          feedLagMs: 6,
        },
      ],
    ],
    write: (statements) => packBatch(statements.map((statement) => sealStatement(statement, KEY))),
    read: (bytes) => unpackBatch(bytes).map((sealed) => isStatementBy(sealed, VERIFIER) && readStatement(sealed)),
  }),
  format({
    name: 'assignment',
    examples: examplesOf(assignmentSchema),
    write: (assignment) => sealAssignment(assignment, KEY),
    read: (bytes) => unsealAssignment(bytes, VERIFIER),
  }),
  format({ name: 'cluster report', examples: examplesOf(clusterReportSchema), write: packReport, read: unpackReport }),
  format<orders.AgentOrders>({
    name: 'agent orders',
    examples: [
      {
        list: BODY,
        assignment: {
          ...{ pool: 'pool', generation: 1, stamp: 2, list: digestOf(BODY), channel: 'stable', attempt: 3 },
          take: 'previous',
          recalled: true,
          window: { opensAt: 4, closesAt: 5 },
        },
      },
    ],
    write: (content) => orders.packAgentOrders(content, KEY),
    read: (bytes) => orders.openAgentOrders(bytes, VERIFIER, 'pool'),
  }),
];
