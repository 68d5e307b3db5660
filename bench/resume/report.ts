// The figures of catching up as text, and against their targets.
import { table } from '../../cli/output.ts';
import { atLeast, atMost, type Check } from '../checks.ts';
import { written } from '../figures.ts';
import type { OutageFigures } from './outage.ts';
import type { RestartFigures } from './restarts.ts';
import type { Spent } from './spent.ts';

export type ResumeFigures = OutageFigures & RestartFigures;

const OUTAGE_SHARE = 0.02;
const LEADER_CHANGE_BYTES = 10_000;

/** TLS hides what the API server's bytes were for, so if any were reads of the feed's data, all of them count. */
function charged({ cloud, apiServer, passedThrough }: Spent): number {
  return cloud + (passedThrough > 0 ? apiServer : 0);
}

export function checkResume({ nodes, nativeRelist, outage, leaderChange, emptyNode, unequal }: ResumeFigures): Check[] {
  return [
    atMost("outage: the pool, of its nodes' relists", charged(outage) / (nodes * nativeRelist), OUTAGE_SHARE, 'share'),
    atMost("outage: the busiest node, of one node's relist", outage.busiestNode / nativeRelist, OUTAGE_SHARE, 'share'),
    atMost('replicas that differ after it', unequal.length, 0, 'count'),
    atMost('bytes for a change of leader', charged(leaderChange), LEADER_CHANGE_BYTES, 'count'),
    atMost("an empty node's snapshots from the cloud", emptyNode.snapshotsFromCloud, 0, 'count'),
    atLeast('and from its peers', emptyNode.snapshotsFromPeers, 1, 'count'),
  ];
}

export function describeResume({ nodes, nativeRelist, outage, leaderChange, emptyNode }: ResumeFigures): string {
  const row = (name: string, { cloud, busiestNode, apiServer, passedThrough, snapshotsFromCloud }: Spent): string[] => [
    name,
    ...[cloud, busiestNode, apiServer, passedThrough, snapshotsFromCloud].map((count) => written(count, 'count')),
  ];
  return [
    `Bytes on the uplinks of ${nodes} nodes until their pool was whole again, both ways, TLS included:`,
    table(
      ['AFTER', 'BROKER AND CLOUD', 'ITS BUSIEST NODE', 'API SERVER', 'READS PASSED THROUGH', 'SNAPSHOTS DOWNLOADED'],
      [
        row(`${outage.seconds} s cut off, ${outage.slicesChanged} slices changed`, outage),
        row('the leader is killed', leaderChange),
        row('a start with an empty store', emptyNode),
      ],
    ),
    `A native relist of Services and EndpointSlices took ${written(nativeRelist, 'count')} bytes, for one node.`,
  ].join('\n\n');
}
