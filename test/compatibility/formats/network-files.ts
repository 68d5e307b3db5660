// What a node keeps so that its network outlives the agent, and starts without the cloud.
import { HeldMap } from '../../../edge-agent/network/exchange/held-map.ts';
import { learnedSchema, readLearned, writeLearned } from '../../../edge-agent/network/learned.ts';
import { recallZone, zoneFile, zoneSchema } from '../../../edge-agent/network/ovn/zone.ts';
import { networkMapSchema } from '../../../lib/protocol/network/map.ts';
import { packMap, sealMap } from '../../../lib/protocol/network/sealed-map.ts';
import { writeAtomically } from '../../../lib/runtime/files.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { examplesOf } from '../examples.ts';
import { type Format, format, packFolder, restampedIn, unpackFolder } from '../format.ts';
import { KEY, VERIFIER } from '../keys.ts';

const owner = {
  identity: { clusterKey: VERIFIER, enrolment: { cluster: 'cluster', pool: 'pool' } },
  log: createLogger('silent'),
};

export const networkFiles: Format[] = [
  format({
    name: 'held map',
    examples: examplesOf(networkMapSchema).slice(0, 1),
    write: (map) =>
      packFolder(async (dir) => {
        const held = await HeldMap.load(dir, owner);
        using scope = new Scope();
        const saving = held.run(scope.signal);
        held.offer(packMap(sealMap(map, KEY)));
        scope.abort();
        await saving;
      }),
    read: async (bytes) => (await HeldMap.load(await unpackFolder(bytes), owner)).map,
  }),
  format({
    name: 'learned addresses',
    examples: examplesOf(learnedSchema),
    write: (learned) => packFolder((dir) => writeLearned(dir, learned)),
    read: async (bytes) => readLearned(await unpackFolder(bytes)),
    next: { from: restampedIn('network/learned.json'), takenFor: { lan: {}, endpoints: {} } },
  }),
  format({
    name: 'OVN zone',
    examples: examplesOf(zoneSchema),
    write: (zone) => packFolder((dir) => writeAtomically(zoneFile(dir), JSON.stringify(zone))),
    read: async (bytes) => recallZone(await unpackFolder(bytes)),
    next: { from: restampedIn('network/ovn.json'), takenFor: undefined },
  }),
];
