// A platform for testing handlers: real stores in a temporary folder, and a publisher and bus that only record.
import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { BusEvent } from '../../functions/events.ts';
import { checkMessage } from '../../functions/platform/aws/iot-limits.ts';
import type { Invocation } from '../../functions/platform/invocation.ts';
import type { Platform } from '../../functions/platform/ports.ts';
import { createAuthority } from '../../lib/pki/certificates.ts';
import { createLogger } from '../../lib/runtime/log.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import { LocalBlobs } from '../../local/cloud/blobs.ts';
import { LocalDevices } from '../../local/cloud/devices.ts';
import { NO_EKS } from '../../local/cloud/eks.ts';
import { ensureFleetSecret, LocalSecrets } from '../../local/cloud/secrets.ts';
import { openTestTable } from './table.ts';

const authority = await createAuthority('Rockpool test platform');

export interface TestPlatform extends Platform, AsyncDisposable {
  /** Nothing serves its presigned URLs: `keyGrantedBy` tells which blob one stands for. */
  readonly blobs: LocalBlobs;
  readonly devices: LocalDevices;
  readonly published: { readonly topic: string; readonly payload: Buffer }[];
  readonly sentEvents: BusEvent[];
  /** `now()` adds the offset to the real time, or to the time at which a test stopped the clock. */
  readonly clock: { offsetMs: number; stoppedAt?: number };
}

export async function createTestPlatform(): Promise<TestPlatform> {
  const dir = await mkdtemp(join(tmpdir(), 'rockpool-platform-'));
  const table = await openTestTable();
  const secrets = new LocalSecrets(join(dir, 'secrets'));
  await ensureFleetSecret(secrets);
  const published: TestPlatform['published'] = [];
  const sentEvents: BusEvent[] = [];
  const clock: TestPlatform['clock'] = { offsetMs: 0 };
  const now = (): number => (clock.stoppedAt ?? Date.now()) + clock.offsetMs;
  return {
    fleet: 'test',
    log: createLogger('silent'),
    now,
    table,
    secrets,
    eks: NO_EKS,
    endpoint: { url: 'https://cloud.invalid' },
    blobs: new LocalBlobs({ dir: join(dir, 'blobs'), signingKey: 'test', origin: () => 'https://blobs.invalid', now }),
    devices: await LocalDevices.open({ dir: join(dir, 'devices'), authority, brokerPort: () => 8883 }),
    publisher: {
      async publish(topic, payload) {
        checkMessage(topic, payload);
        published.push({ topic, payload });
      },
    },
    events: {
      async put(events) {
        sentEvents.push(...events);
      },
    },
    published,
    sentEvents,
    clock,
    async [Symbol.asyncDispose]() {
      await rm(dir, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

export function testInvocation(timeoutMs = 60_000): Invocation {
  const endsAt = monotonicNow() + timeoutMs;
  return {
    awsRequestId: randomUUID(),
    getRemainingTimeInMillis: () => Math.max(0, Math.floor(endsAt - monotonicNow())),
  };
}
