// Keeps docs/limits.md equal to the source. The constants are read as text, so that none is exported only for this.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';

/** How each row of the page starts, and the file and constant behind it. */
const ROWS: Readonly<Record<string, string>> = {
  'A file of settings, a key or a certificate': 'lib/runtime/user-text.ts MAX_FILE_MEGABYTES',
  'A file of manifests': 'lib/addons/source/manifests.ts MAX_FILE_MEGABYTES',
  'A manifest, as JSON': 'lib/addons/source/manifests.ts MAX_OBJECT_BYTES',
  'Documents in a file': 'lib/runtime/user-syntax.ts MAX_DOCUMENTS',
  'Keys and values in a file': 'lib/runtime/user-syntax.ts MAX_VALUES',
  'Text in a file': 'lib/runtime/user-document.ts MAX_CHARACTERS',
  'Words, marks, spaces and line breaks in a file': 'lib/runtime/user-syntax.ts MAX_TOKENS',
  'Levels of nesting in a file': 'lib/runtime/user-syntax.ts MAX_DEPTH',
  "A join token's file": 'edge-agent/install/token.ts MAX_BYTES',
  'A bundle, an agent release or a list': 'lib/protocol/releases/signed-file.ts MAX_SIGNED_BYTES',
  'The same, unpacked': 'lib/protocol/releases/signed-file.ts MAX_CONTENT_BYTES',
  'Files in an agent release': 'lib/protocol/releases/agent-release.ts MAX_AGENT_FILES',
  'Channels with an agent': 'functions/rollouts/agent-releases.ts MAX_CHANNELS',
  'Rotations of a key': 'lib/protocol/releases/keys.ts MAX_ROTATIONS',
  'Waves in a rollout': 'lib/protocol/versions/plan.ts MAX_WAVES',
  'DaemonSets that wait for approval on one node': 'functions/workloads/room.ts DaemonSet',
  "One DaemonSet's offer": 'functions/workloads/room.ts MAX_OFFER_BYTES',
  'StaticPodSets on one node': 'functions/workloads/room.ts StaticPodSet',
  "Levels of nesting in a static pod's template or manifest": 'lib/protocol/workloads/nesting.ts MAX_POD_DEPTH',
  "A request's body": 'functions/platform/http.ts MAX_BODY_BYTES',
  'Levels of nesting in JSON': 'lib/kube/raw-json.ts MAX_JSON_DEPTH',
  "Operators' requests a second": 'cdk/api.ts OPERATOR_REQUESTS_PER_SECOND',
  'Enrolments a second': 'cdk/settings.ts ENROLMENTS_PER_SECOND',
  'Nodes in a pool': 'lib/protocol/names.ts MAX_POOL_SIZE',
  'Labels on a pool or a cluster': 'lib/operator/api.ts MAX_LABELS',
  'Uses of a join token': 'lib/operator/tokens.ts MAX_TOKEN_USES',
  'Resources that a cluster adds to its feed': 'lib/operator/clusters.ts MAX_ADDED_RESOURCES',
  "A cluster's values and settings": 'lib/operator/values.ts cluster',
  "A pool's values": 'lib/operator/values.ts pool',
  "A request's path, selectors and headers": 'edge-agent/proxy/server.ts MAX_HEADER_BYTES',
  'A write that the agent can answer itself': 'edge-agent/proxy/writes/held-write.ts MAX_BODY_BYTES',
  "One object's changes, waiting for the API server": 'edge-agent/cache/outbox.ts MAX_ITEM_BYTES',
  "Connections to one of the agent's addresses": 'edge-agent/proxy/server.ts MAX_CONNECTIONS',
  'Connections from one pod': 'edge-agent/proxy/server.ts CONNECTIONS_PER_POD',
  'An object in a list, a watch or the feed': 'lib/kube/object.ts MAX_OBJECT_BYTES',
  'An MQTT message': 'lib/protocol/topics.ts MAX_MESSAGE_BYTES',
  "A message's header": 'lib/protocol/envelope.ts MAX_HEADER_BYTES',
  "Parts in a message's body": 'lib/protocol/envelope.ts MAX_PARTS',
  'A feed entry, unpacked': 'lib/protocol/feed/entry.ts MAX_EXPANDED_BYTES',
  "Copies in one object's difference": 'lib/protocol/feed/delta.ts MAX_COPIES',
  'A snapshot of the feed': 'lib/protocol/feed/snapshot.ts MAX_SNAPSHOT_BYTES',
  'A snapshot, unpacked': 'lib/protocol/feed/snapshot.ts MAX_STATE_BYTES',
  'One part of a snapshot, unpacked': 'lib/protocol/feed/snapshot.ts MAX_RUN_BYTES',
  'Objects in a snapshot': 'lib/protocol/feed/snapshot.ts MAX_OBJECTS',
  'A network map, unpacked': 'lib/protocol/network/sealed-map.ts MAX_MAP_BYTES',
  "A cluster's assignment, unpacked": 'lib/protocol/versions/assignment.ts MAX_ASSIGNMENT_BYTES',
  "A cluster's report, unpacked": 'lib/protocol/versions/report.ts MAX_REPORT_BYTES',
  "A batch of nodes' notes, unpacked": 'lib/protocol/notes/messages.ts MAX_BATCH_BYTES',
  "An answer from OVN's database": 'edge-agent/network/ovn/ovsdb.ts MAX_MESSAGE_LENGTH',
  "Warnings a minute about one peer's bad messages": 'edge-agent/peers/peer.ts WARNINGS_A_MINUTE',
};

const UNITS: Readonly<Record<string, number>> = { KiB: 2 ** 10, MiB: 2 ** 20 };

const read = (path: string): string => readFileSync(join(import.meta.dirname, '../..', path), 'utf8');

function constantAt(place: string): number {
  const [path = '', name = ''] = place.split(' ');
  const [, product] = new RegExp(`\\b${name}(?: =|:) (\\d[\\d_ *]*?) ?[;,}]`).exec(read(path)) ?? [];
  if (!product) throw new Error(`${path} does not set ${name} to a product of numbers`);
  const factors = product.split('*').map((factor) => Number(factor.replaceAll('_', '')));
  return factors.reduce((all, factor) => all * factor, name.endsWith('_MEGABYTES') ? 2 ** 20 : 1);
}

it('the page of limits has the figures of the source, and no others', () => {
  const rows = [...read('docs/limits.md').matchAll(/^\| (?!what |---)(.+) \| (\S+) ?(\w*) \|$/gm)];
  const starts = Object.keys(ROWS).sort((a, b) => b.length - a.length);
  const stated = rows.map(([, what = '', figure = '', unit = '']) => [
    starts.find((start) => what.startsWith(start)) ?? what,
    Number(figure.replaceAll(',', '')) * (unit ? (UNITS[unit] ?? Number.NaN) : 1),
  ]);
  expect(stated).toEqual(Object.entries(ROWS).map(([start, place]) => [start, constantAt(place)]));
});
