// The Secrets in which a cluster's updater and manager keep their state, and the cloud its clusters' credentials.
import type { z } from 'zod';
import { decodeDocument, encodeDocument } from '../../../cluster-agent/state/secrets.ts';
import { STATUS, statusSchema } from '../../../cluster-agent/state/status.ts';
import { TARGET, targetSchema } from '../../../cluster-agent/state/target.ts';
import { MEMORY, TRUST } from '../../../cluster-agent/updater/kube-cluster.ts';
import { memorySchema } from '../../../cluster-agent/updater/memory.ts';
import { trustSchema } from '../../../cluster-agent/updater/trust.ts';
import { updaterSettingsSchema } from '../../../lib/addons/updater-objects.ts';
import { kubeConnectionSchema } from '../../../lib/kube/client.ts';
import { examplesOf } from '../examples.ts';
import { type Format, format } from '../format.ts';
import { json } from './messages.ts';

function document<T extends object>({ name }: { name: string }, schema: z.ZodType<T>): Format {
  const read = (bytes: Buffer): T => decodeDocument(name, bytes, schema);
  return format({
    name: `Secret ${name}`,
    examples: examplesOf(schema),
    write: encodeDocument,
    read,
    next: { from: (bytes) => encodeDocument({ ...read(bytes), format: 99 }), refusal: /cannot be read: format/ },
  });
}

export const secrets: Format[] = [
  document(MEMORY, memorySchema),
  document(TRUST, trustSchema),
  document(TARGET, targetSchema),
  document(STATUS, statusSchema),
  json("updater's settings", updaterSettingsSchema),
  json("cluster's credentials", kubeConnectionSchema),
];
