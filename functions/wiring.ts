// Every function: what starts it and what it may touch. The CDK stack and the embedded cloud are both built from this.
import { EVENT_TYPES } from '../lib/operator/event-types.ts';
import { ENROLMENT_PATH } from '../lib/protocol/enrolment.ts';
import type { Channel } from '../lib/protocol/topics.ts';
import type { BusEvent } from './events.ts';
import type { Ports } from './platform/ports.ts';

export type Trigger =
  /** A device's message on a channel. */
  | { readonly kind: 'topic'; readonly channel: Channel }
  | { readonly kind: 'event'; readonly types: readonly BusEvent['type'][] }
  | { readonly kind: 'schedule'; readonly everyMinutes: number }
  /** In API Gateway's terms. An `operator` is IAM on AWS, and the holder of a token in the embedded cloud. */
  | {
      readonly kind: 'http';
      readonly method: 'ANY' | 'GET' | 'POST';
      readonly path: string;
      readonly caller: 'operator' | 'anyone';
    };

/** The methods of each port that a function may call. */
export type Uses = { readonly [Port in keyof Ports]?: readonly (keyof Ports[Port])[] };

export interface FunctionSpec {
  readonly description: string;
  readonly triggers: readonly Trigger[];
  readonly uses: Uses;
  readonly timeoutSeconds: number;
  readonly memoryMb: number;
}

/** A function's name is part of its resources' logical ids, so renaming one replaces them. */
export const wiring = {
  operatorApi: {
    description: 'The registry of clusters, pools, tokens and releases, and their status',
    triggers: [{ kind: 'http', method: 'ANY', path: '/v1/{proxy+}', caller: 'operator' }],
    uses: {
      table: ['get', 'query', 'put', 'delete'],
      secrets: ['get', 'put', 'delete'],
      blobs: ['get', 'put', 'list', 'delete'],
      devices: ['remove'],
      eks: ['token', 'role'],
      publisher: ['publish'],
      events: ['put'],
    },
    timeoutSeconds: 29,
    // A whole processor: a large fleet's status is mostly parsing.
    memoryMb: 1769,
  },
  enrol: {
    description: 'Trades a join token for a device certificate and a place on a roster',
    triggers: [{ kind: 'http', method: 'POST', path: ENROLMENT_PATH, caller: 'anyone' }],
    uses: {
      table: ['get', 'query', 'put', 'delete'],
      secrets: ['get'],
      devices: ['broker', 'register', 'keepOnly', 'remove'],
      eks: ['token'],
      publisher: ['publish'],
      events: ['put'],
    },
    timeoutSeconds: 29,
    memoryMb: 512,
  },
  poolReport: {
    description: 'Keeps the leader lease of each pool, and relays its heartbeats',
    triggers: [{ kind: 'topic', channel: 'pool' }],
    uses: { table: ['get', 'put'], secrets: ['get'], eks: ['token'], publisher: ['publish'], events: ['put'] },
    timeoutSeconds: 15,
    // It mostly waits for the table and the broker, and runs more often than all the others together.
    memoryMb: 512,
  },
  feedShift: {
    description: 'Watches clusters for a few minutes, publishes their changes, and notices silent pools',
    triggers: [{ kind: 'event', types: ['FeedShiftDue'] }],
    uses: {
      table: ['get', 'query', 'put'],
      secrets: ['get'],
      eks: ['token'],
      blobs: ['get', 'put'],
      publisher: ['publish'],
      events: ['put'],
    },
    timeoutSeconds: 480,
    memoryMb: 1024,
  },
  feedCatchUp: {
    description: 'Gives a device the feed entries that it missed, or a snapshot',
    triggers: [{ kind: 'topic', channel: 'feed' }],
    uses: { table: ['get', 'query'], blobs: ['presign'], publisher: ['publish'] },
    timeoutSeconds: 15,
    memoryMb: 512,
  },
  dispatch: {
    description: 'Starts the sweeps, and the feed shifts and deployments that are due',
    triggers: [{ kind: 'schedule', everyMinutes: 1 }],
    uses: { table: ['get', 'query'], events: ['put'] },
    timeoutSeconds: 30,
    memoryMb: 256,
  },
  sweep: {
    description: 'Repairs what a lost message left undone, and trims the log of the feed',
    triggers: [{ kind: 'event', types: ['SweepDue'] }],
    uses: {
      table: ['get', 'query', 'put', 'delete'],
      secrets: ['get'],
      eks: ['token'],
      blobs: ['list', 'delete'],
      events: ['put'],
    },
    timeoutSeconds: 55,
    memoryMb: 512,
  },
  deployer: {
    description: 'Installs and repairs the updater in each cluster with add-ons',
    triggers: [{ kind: 'event', types: ['DeployDue'] }],
    uses: { table: ['get', 'query', 'put', 'delete'], secrets: ['get'], eks: ['token'] },
    timeoutSeconds: 55,
    memoryMb: 512,
  },
  versionsReport: {
    description: "Stores a cluster's report on its add-ons, and answers with its assignment",
    triggers: [{ kind: 'topic', channel: 'versions' }],
    uses: {
      table: ['get', 'query', 'put'],
      secrets: ['get'],
      blobs: ['presign', 'put', 'list', 'delete'],
      publisher: ['publish'],
      events: ['put'],
    },
    timeoutSeconds: 29,
    memoryMb: 512,
  },
  rollout: {
    description: 'Opens waves or halts them, and sends each cluster the assignment that it lacks',
    triggers: [
      { kind: 'schedule', everyMinutes: 1 },
      { kind: 'event', types: ['RolloutDue'] },
    ],
    uses: {
      table: ['get', 'query', 'put', 'delete'],
      secrets: ['get'],
      blobs: ['presign', 'put', 'list', 'delete'],
      publisher: ['publish'],
      events: ['put'],
    },
    timeoutSeconds: 55,
    memoryMb: 1024,
  },
  networkReport: {
    description: "Stores a node's network endpoint, and gives the map to a pool that is behind",
    triggers: [{ kind: 'topic', channel: 'network' }],
    uses: {
      table: ['get', 'put'],
      secrets: ['get'],
      blobs: ['get', 'put', 'presign'],
      publisher: ['publish'],
      events: ['put'],
    },
    timeoutSeconds: 29,
    memoryMb: 512,
  },
  networkMap: {
    description: "Draws each pool's network map, and sends what has changed in it",
    triggers: [
      { kind: 'event', types: ['NetworkDue'] },
      { kind: 'event', types: ['NodeRevoked', 'NodeRemoved', 'PoolRemoved', 'ClusterRemoved'] },
    ],
    uses: {
      table: ['get', 'query', 'put', 'delete'],
      secrets: ['get'],
      eks: ['token'],
      blobs: ['get', 'put', 'presign', 'list', 'delete'],
      publisher: ['publish'],
    },
    timeoutSeconds: 55,
    memoryMb: 1024,
  },
  monitoring: {
    description: "Serves the fleet's metrics and service discovery, to the holder of a monitoring token",
    triggers: [{ kind: 'http', method: 'GET', path: '/monitoring/v1/{proxy+}', caller: 'anyone' }],
    uses: { table: ['get', 'query'] },
    timeoutSeconds: 29,
    memoryMb: 1024,
  },
  timeline: {
    description: 'Keeps the domain events for operators to read, and drops the old ones',
    triggers: [
      { kind: 'event', types: EVENT_TYPES },
      { kind: 'schedule', everyMinutes: 10 },
    ],
    uses: { table: ['query', 'put', 'delete'] },
    timeoutSeconds: 55,
    memoryMb: 256,
  },
} as const satisfies Record<string, FunctionSpec>;

export type FunctionName = keyof typeof wiring;

export function isFunctionName(name: string): name is FunctionName {
  return Object.hasOwn(wiring, name);
}

export const FUNCTION_NAMES: readonly FunctionName[] = Object.keys(wiring).filter(isFunctionName);
