// What scripts/lab.mjs has prepared for real nodes, beyond the namespaces.
import { join } from 'node:path';
import { z } from 'zod';
import { enclosure as namespaces, REPOSITORY } from '../../../local/lab/enclosure.ts';

const given = z.object({ ROCKPOOL_LAB_BIN: z.string(), ROCKPOOL_LAB_CGROUP: z.string() }).parse(process.env);

export { REPOSITORY };

export const enclosure = {
  ...namespaces,
  /** Holds Kubernetes' programs, etcd and CoreDNS. */
  bin: given.ROCKPOOL_LAB_BIN,
  /** Holds the kubelet of the minor before. */
  olderBin: join(given.ROCKPOOL_LAB_BIN, '../older/bin'),
  /** The name of the cgroup that is removed after the run. */
  cgroup: given.ROCKPOOL_LAB_CGROUP,
} as const;
