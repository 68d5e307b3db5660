// One API server with the workloads feature installed, and the cloud's own confined account on it.
import { afterAll, beforeAll } from 'vitest';
import { z } from 'zod';
import { KubeClient } from '../../lib/kube/client.ts';
import { accessObjects, CLOUD_NAME } from '../../lib/operator/onboarding/access-objects.ts';
import { install, waitFor } from '../../lib/operator/onboarding/installation.ts';
import { missingPermissions } from '../../lib/operator/onboarding/permissions.ts';
import { startTestControlPlane, type TestControlPlane } from '../support/control-plane.ts';

export class Ground {
  plane!: TestControlPlane;
  admin!: KubeClient;
  cloud!: KubeClient;
  /** The cloud's. */
  readonly requests: string[] = [];

  /** The reason and message of an object's first condition. */
  async stateOf(path: string): Promise<string> {
    const conditions = z.array(z.object({ reason: z.string(), message: z.string() })).default([]);
    const { status } = await this.admin.get(path, z.object({ status: z.object({ conditions }).prefault({}) }));
    return Object.values(status.conditions[0] ?? {}).join(': ');
  }

  async eventsAbout(name: string): Promise<string[]> {
    const schema = z.object({ type: z.string(), reason: z.string(), lastTimestamp: z.string() });
    const events = await this.admin.list('/api/v1/events', schema, {
      query: { fieldSelector: `involvedObject.name=${name}` },
    });
    return events.map(({ type, reason }) => `${type} ${reason}`).sort();
  }
}

export function useGround(): Ground {
  const ground = new Ground();
  beforeAll(async () => {
    ground.plane = await startTestControlPlane();
    ground.admin = KubeClient.connect(ground.plane.admin, 'test');
    const features = ['pools', 'workloads'] as const;
    await install(ground.admin, accessObjects([], { features, signIns: ['eks'] }));
    const identity = { 'impersonate-user': CLOUD_NAME, 'impersonate-group': CLOUD_NAME };
    ground.cloud = new KubeClient((request) => {
      ground.requests.push(`${request.method} ${request.path.split('?')[0]}`);
      return ground.admin.transport({ ...request, headers: { ...request.headers, ...identity } });
    });
    const hasRights = async () => (await missingPermissions(ground.cloud, { features, resources: [] })).length === 0;
    await waitFor('the cloud still lacks its rights', hasRights);
  });
  afterAll(async () => {
    ground.admin?.[Symbol.dispose]();
    await ground.plane?.[Symbol.asyncDispose]();
  });
  return ground;
}
