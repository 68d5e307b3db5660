import { describe, expect, it } from 'vitest';
import { type Named, Patient, podOf } from './patient.ts';

const YES = { verdict: 'yes', troubles: [] };
const inShop = (name: string, more: object = {}): Named => ({ metadata: { name, namespace: 'shop' }, ...more });
const app = (more: object): object[] => [{ name: 'app', image: 'app:1', ...more }];

async function running(spec: object, metadata?: object): Promise<Patient> {
  const patient = await Patient.create();
  await patient.runs(podOf('till', spec, metadata));
  return patient;
}

describe.each([
  { kind: 'Secret', plural: 'secrets', field: 'secret', nameField: 'secretName' },
  { kind: 'ConfigMap', plural: 'configmaps', field: 'configMap', nameField: 'name' },
])('a $kind', ({ kind, plural, field, nameField }) => {
  const ways = (optional: boolean): object => {
    const items = [{ key: 'pin', path: 'pin' }];
    return {
      initContainers: app({ envFrom: [{ [`${field}Ref`]: { name: 'of-init', optional } }] }),
      containers: app({ env: [{ valueFrom: { [`${field}KeyRef`]: { name: 'of-env', key: 'pin', optional } } }] }),
      volumes: [
        { name: 'a', [field]: { [nameField]: 'of-volume', items, optional } },
        { name: 'b', projected: { sources: [{ [field]: { name: 'of-projection', items, optional } }] } },
      ],
    };
  };
  const names = ['of-init', 'of-env', 'of-volume', 'of-projection'];
  const failures = (why: string) => names.map((name) => `fail: Pod shop/till needs ${kind} ${name}, which ${why}`);

  it('must be on disk, however the pod names it, with the keys that it names', async () => {
    const patient = await running(ways(false));
    expect(await patient.examined()).toEqual({ verdict: 'no', troubles: failures('is not in the store') });
    for (const name of names) await patient.knowsAbsent(plural, name);
    expect((await patient.examined()).troubles).toEqual(failures('does not exist'));
    for (const name of names) await patient.holds(plural, inShop(name, { data: { other: '' } }));
    expect((await patient.examined()).troubles).toEqual(
      names.slice(1).map((name) => `fail: Pod shop/till needs the key pin, which ${kind} ${name} lacks`),
    );
    for (const name of names) await patient.holds(plural, inShop(name, { data: { pin: '' } }));
    expect(await patient.examined()).toEqual(YES);
  });

  it('that is optional may be known not to exist, but may not be unknown', async () => {
    const patient = await running(ways(true));
    expect((await patient.examined()).troubles).toEqual(failures('is not in the store'));
    for (const name of names) await patient.knowsAbsent(plural, name);
    expect(await patient.examined()).toEqual(YES);
  });
});

it("does not count a Secret that only another caller read, or another namespace's", async () => {
  const patient = await running({ volumes: [{ name: 'a', secret: { secretName: 'pin' } }] });
  await patient.read('secrets', [inShop('pin')], {}, 'serviceaccount:shop:reader');
  await patient.holds('secrets', { metadata: { name: 'pin', namespace: 'depot' } });
  expect((await patient.examined()).verdict).toBe('no');
});

it('only warns of a pull Secret, a token for another audience, and a pod that is never restarted', async () => {
  const sources = [{ serviceAccountToken: {} }, { serviceAccountToken: { audience: 'vault' } }];
  const volumes = [{ name: 'a', projected: { sources } }];
  const patient = await running({ imagePullSecrets: [{ name: 'hub' }], restartPolicy: 'Never', volumes });
  expect(await patient.examined()).toEqual({
    verdict: 'yes',
    troubles: [/^warn: .*restartPolicy Never/, /^warn: .*pull Secret hub/, /^warn: .*stand-in .* vault/].map((text) =>
      expect.stringMatching(text),
    ),
  });
});

it('follows a claim to its volume, and cannot vouch for a CSI driver', async () => {
  const patient = await running({ volumes: [{ name: 'scratch', ephemeral: {} }] });
  const trouble = async (): Promise<string> => (await patient.examined()).troubles.join();
  expect(await trouble()).toMatch(/^fail: .*PersistentVolumeClaim till-scratch, which is not in the store/);
  await patient.holds('persistentvolumeclaims', inShop('till-scratch', { spec: {} }));
  expect(await trouble()).toMatch(/^fail: .*is not bound/);
  await patient.holds('persistentvolumeclaims', inShop('till-scratch', { spec: { volumeName: 'pv' } }));
  expect(await trouble()).toMatch(/^fail: .*PersistentVolume pv, which is not in the store/);
  for (const [source, verdict] of Object.entries({ csi: 'unknown', nfs: 'yes', local: 'yes' })) {
    const spec = { [source]: {}, capacity: {}, claimRef: {}, accessModes: [] };
    await patient.holds('persistentvolumes', { metadata: { name: 'pv' }, spec });
    expect((await patient.examined()).verdict, source).toBe(verdict);
  }
  expect(await patient.examined()).toEqual(YES);
});

it('wants the images of init containers and volumes too, and none that is always pulled', async () => {
  const patient = await running({
    initContainers: app({ image: 'setup@sha256:00' }),
    containers: app({ imagePullPolicy: 'Always' }),
    volumes: [{ name: 'a', image: { reference: 'model:2' } }],
  });
  patient.images.delete('pause:3');
  expect((await patient.examined()).troubles).toEqual([
    'fail: The sandbox image pause:3 is missing, so no pod would start',
    'fail: Pod shop/till needs image setup@sha256:00, which is not on this node',
    'fail: Pod shop/till has imagePullPolicy Always for app:1, so it needs the registry',
    'fail: Pod shop/till needs image model:2, which is not on this node',
  ]);
});

it('cannot tell when the runtime fails, or hides its sandbox image', async () => {
  const patient = await running({});
  for (const [sandbox, verdict] of [
    ['secret', 'unknown'],
    ['pinned', 'yes'],
  ] as const) {
    patient.sandbox = sandbox;
    expect((await patient.examined()).verdict).toBe(verdict);
  }
  patient.runtimeFails = true;
  expect((await patient.examined()).troubles).toContain('unknown: The runtime did not say which images it has');
});

it('leaves out pods that have ended or are going, and only warns of one that needs the uplink anyway', async () => {
  const patient = await Patient.create();
  const spec = { containers: app({ image: 'gone:1' }) };
  await patient.runs(
    { ...podOf('done', spec), status: { phase: 'Succeeded' } },
    podOf('going', spec, { deletionTimestamp: '2030-01-01T00:00:00Z' }),
    podOf('sync', spec, { annotations: { 'rockpool.dev/needs-uplink': 'true' } }),
  );
  const troubles = ['warn: Pod shop/sync needs image gone:1, which is not on this node'];
  expect(await patient.examined()).toEqual({ verdict: 'yes', troubles });
});

it('wants DNS at the site, and it and kube-proxy to have read through the agent', async () => {
  const client = podOf('till', { dnsPolicy: 'ClusterFirst' });
  const patient = await Patient.create();
  await patient.runs(client);
  expect((await patient.examined()).troubles).toEqual([expect.stringMatching(/^fail: No pod at this site serves DNS/)]);

  const dns = podOf('dns', {}, { labels: { 'app.kubernetes.io/name': 'rockpool-dns' } });
  await patient.runs(client, dns, podOf('proxy', {}, { labels: { 'k8s-app': 'kube-proxy' } }));
  expect((await patient.examined()).troubles).toEqual(
    ['proxy', 'dns'].map((pod) => `fail: Pod shop/${pod} has not read Services and their endpoints through the agent`),
  );
  for (const plural of ['services', 'endpointslices'])
    await patient.read(plural, [], {}, 'serviceaccount:shop:default');
  expect(await patient.examined()).toEqual(YES);
});
