// The commands with --fleet, against the real handlers and a mock of CloudFormation.
import { createHash, createHmac } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer, type IncomingMessage } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeEach, expect, test } from 'vitest';
import { DOMAIN_SOURCE } from '../../functions/events.ts';
import { updateItem } from '../../functions/platform/table.ts';
import { STATES } from '../../functions/pools/items.ts';
import { POOLS } from '../../functions/registry/items.ts';
import { timelineHandler } from '../../functions/timeline/handler.ts';
import { listen } from '../../lib/net/listen.ts';
import { DEFAULT_POOL_SETTINGS } from '../../lib/protocol/roster.ts';
import { TestRegistry } from '../functions/operator/test-registry.ts';
import { testInvocation } from '../support/platform.ts';
import { type CliResult, runCli } from './run-cli.ts';

let registry: TestRegistry;
beforeEach(async () => {
  registry = await TestRegistry.withPool();
});
afterEach(() => registry[Symbol.asyncDispose]());

const cloudFormation = createServer(async (request, response) => {
  if (new URLSearchParams(await text(request)).get('StackName') !== 'Fleet') {
    const error = '<Code>ValidationError</Code><Message>Stack does not exist</Message>';
    response.writeHead(400).end(`<ErrorResponse><Error>${error}</Error></ErrorResponse>`);
    return;
  }
  const output = `<member><OutputKey>ApiUrl</OutputKey><OutputValue>${registry.url}/</OutputValue></member>`;
  const result = `<DescribeStacksResult><Stacks><member><Outputs>${output}</Outputs></member></Stacks></DescribeStacksResult>`;
  response.end(`<DescribeStacksResponse>${result}</DescribeStacksResponse>`);
});
const env = {
  AWS_ENDPOINT_URL: `http://127.0.0.1:${await listen(cloudFormation, { host: '127.0.0.1', port: 0 }, 'a mock')}`,
  AWS_REGION: 'eu-west-1',
  AWS_ACCESS_KEY_ID: 'dummy',
  AWS_SECRET_ACCESS_KEY: 'dummy-secret',
};
const dir = await mkdtemp(join(tmpdir(), 'rockpool-cli-'));
afterAll(async () => {
  cloudFormation.close();
  await rm(dir, { recursive: true });
});

const rockpool = (line: string): Promise<CliResult> => runCli([...line.split(' '), '--fleet', 'Fleet'], { env });

function failure(code: number, message: RegExp): CliResult {
  return { code, stdout: '', stderr: expect.stringMatching(message) };
}

/** Signature Version 4 of a request with no body, worked out from what arrived. */
function signatureOf({ method, url = '', headers }: IncomingMessage): string {
  const sha256 = (content: string): string => createHash('sha256').update(content).digest('hex');
  const signed = /SignedHeaders=([^,]+)/.exec(headers.authorization ?? '')?.[1] ?? '';
  const lines = signed.split(';').map((name) => `${name}:${headers[name]}\n`);
  const canonical = [method, ...url.split('?'), lines.join(''), signed, sha256('')].join('\n');
  const time = String(headers['x-amz-date']);
  const scope = [time.slice(0, 8), 'eu-west-1', 'execute-api', 'aws4_request'];
  let key: Buffer = Buffer.from('AWS4dummy-secret');
  for (const part of [...scope, ['AWS4-HMAC-SHA256', time, scope.join('/'), sha256(canonical)].join('\n')]) {
    key = createHmac('sha256', key).update(part).digest();
  }
  return key.toString('hex');
}

test('a fleet is found by its stack, and requests to it are signed', async () => {
  const { code, stdout, stderr } = await rockpool('status --cluster shops --json');
  expect([code, stderr]).toEqual([0, '']);
  const usage = expect.objectContaining({ used: 0, measuredAt: null });
  expect(JSON.parse(stdout).pools).toEqual([
    { cluster: 'shops', name: 'shop', labels: {}, leader: null, epoch: 0, usage, nodes: [] },
  ]);
  const [request] = registry.requests.slice(-1);
  expect(request?.headers.authorization).toContain(`Signature=${request && signatureOf(request)}`);
  expect(await runCli(['status', '--fleet', 'Other'], { env })).toEqual(failure(1, /"Other": Stack does not exist/));
});

test('pools are created, changed, selected and removed', async () => {
  expect((await rockpool('pool create depot --label tier=gold,old= --heartbeat-relay off')).code).toBe(0);
  expect((await rockpool('pool set depot --remove-label old --preferred-leaders a,b')).stdout).toContain('changed');
  expect((await rockpool('pool list -l tier=gold')).stdout).toBe(
    'CLUSTER   NAME    PHASE    NODES   RELAY   PREFERRED LEADERS   LABELS\n' +
      'shops     depot   active   0       off     a,b                 tier=gold\n',
  );
  expect(await rockpool('pool create depot')).toEqual(failure(1, /^error: .*already has a pool[^\n]*\n$/));
  expect((await rockpool('pool remove depot')).stdout).toBe('pool shops/depot removed\n');
});

test('filters and the stay of a dark pool are set by option and by file', async () => {
  const settings = async () => (await registry.operator.listPools())[0]?.settings;
  await rockpool(
    'pool set shop --filter poolNodes=flanneld,* --filter nodePorts= --keep-pods-while-dark 3d --metered on',
  );
  expect(await settings()).toMatchObject({
    metered: true,
    filters: { poolNodes: ['flanneld', '*'], nodePorts: [], cloudOnlyServices: ['kube-proxy'] },
    keepPodsWhileDark: '3d',
  });
  await writeFile(join(dir, 'pools.yaml'), 'pools:\n- name: shop\n  settings: { keepPodsWhileDark: 0 }');
  expect((await rockpool(`pool apply -f ${join(dir, 'pools.yaml')}`)).stdout).toContain('filter nodePorts: [] ->');
  expect(await settings()).toMatchObject({ filters: { poolNodes: [] }, keepPodsWhileDark: '0' });
  expect(await rockpool('pool set shop --filter nodes=a')).toEqual(failure(2, /one of: serviceTopology/));
  expect(await rockpool('pool set shop --keep-pods-while-dark 12')).toEqual(failure(2, /forever, 0, or a time/));
});

test('a token is for a pool, one name, a replacement or the cluster agent, and never for two of them', async () => {
  expect(await rockpool('token create')).toEqual(failure(2, /give --pool <name>, --replace <node> or --cluster-agent/));
  expect(await rockpool('token create --replace till --pool shop')).toEqual(failure(2, /cannot be used with/));
  expect(await rockpool('token create --replace till')).toEqual(failure(1, /No device is enrolled as "till"/));
  expect(await rockpool('token create --cluster-agent')).toEqual(failure(1, /does not have the feature "addons"/));
  const { stdout, stderr } = await rockpool('token create --pool shop --node till');
  expect(stderr).toContain('admits node "till" to shops/shop');
  expect([(await registry.enrol(stdout, 'other')).status, (await registry.enrol(stdout, 'till')).status]).toEqual([
    403, 200,
  ]);
});

test('a new token is all of standard output, and revoking it does not send its secret', async () => {
  const { stdout } = await rockpool('token create --pool shop --uses 2 --ttl 1h30m');
  expect(stdout).toMatch(/^\S+\n$/);
  expect((await registry.enrol(stdout, 'a')).status).toBe(200);
  expect((await rockpool(`token revoke ${stdout.trim()}`)).code).toBe(0);
  expect((await rockpool('token list')).stdout).toMatch(/shop +revoked +1\/2/);
  expect(registry.requests.map(({ url }) => url).join()).not.toContain(stdout.trim().slice(-32));
});

test('applying a file writes only what differs, and a dry run writes nothing', async () => {
  const apply = async (flags = ''): Promise<[string, boolean]> => {
    registry.requests.length = 0;
    const { stdout } = await rockpool(`pool apply -f examples/pools.yaml${flags}`);
    return [stdout, registry.requests.some(({ method }) => method !== 'GET')];
  };
  await registry.operator.createPool({ cluster: 'shops', name: 'depot', labels: { region: 'west', old: 'x' } });
  const changes =
    'changed (dry run)\n  heartbeatRelay: true -> false\n  keepPodsWhileDark: "forever" -> "12h"\n' +
    '  label old: "x" -> none\n';
  expect(await apply(' --dry-run')).toEqual([expect.stringContaining(changes), false]);
  expect(await apply()).toEqual([expect.stringContaining('2 created, 1 changed, 0 unchanged\n'), true]);
  expect(await apply()).toEqual([expect.stringContaining('0 created, 0 changed, 3 unchanged\n'), false]);
});

test.each([
  ['pools:\n- name: a\n- name: b\n- name: a', /pools\.yaml:4: .*"a" is listed twice/],
  ['pools:\n- name: a\n- name: b\n  cluster: ships', /pools\.yaml:4: .*no such cluster. The fleet has: shops/],
])('a fault anywhere in a file stops all of it: %j', async (content, message) => {
  await writeFile(join(dir, 'pools.yaml'), content);
  expect(await rockpool(`pool apply -f ${join(dir, 'pools.yaml')}`)).toEqual(failure(1, message));
  expect(await registry.operator.listPools()).toHaveLength(1);
});

test('wrong usage exits with 2, other failures with 1, and a reader that leaves is no failure', async () => {
  expect(await rockpool('status --dir x')).toEqual(failure(2, /cannot be used with/));
  expect(await rockpool('pool set shop')).toEqual(failure(2, /give --label/));
  expect(await rockpool('token create --pool shop --ttl \x1b[2J')).toEqual(failure(2, /'\\u001b\[2J' is invalid/));
  expect(await runCli(['status', '--dir', dir])).toEqual(failure(1, /No dev fleet is running/));
  expect(await runCli(['--help'], { unread: true })).toEqual({ code: 0, stdout: '', stderr: '' });
  expect((await runCli(['--version'])).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
});

test('a removal says which Nodes it may delete, and one that is resumed without --force deletes none', async () => {
  await registry.enrol(await registry.token(), 'till');
  const current = { epoch: 1, nodes: [{ name: 'till', state: 'dark' as const, since: 0 }] };
  await registry.platform.table.put(STATES, 'shops/shop', { current }, undefined);
  await updateItem(registry.platform.table, POOLS, 'shops/shop', (pool) => {
    return pool && { ...pool, members: pool.members.map((member) => ({ ...member, unproven: undefined })) };
  });
  registry.beforeCall = (call) => call === 'devices.remove' && Promise.reject(new Error('IoT Core is slow'));
  const { stderr } = await rockpool('pool remove shop --force');
  expect(stderr).toMatch(/Unknown is deleted from Kubernetes, with its pods.*running but cut off.*--nodes keep/);
  expect(stderr).toContain('Dark now, and perhaps still running: till');

  registry.beforeCall = () => {};
  expect((await rockpool('pool remove shop')).stdout).toBe('pool shops/shop removed\n');
  expect(registry.requests.at(-1)?.url).toContain('nodes=keep');
});

test('a channel, a maintenance window and a data budget are set by option and by file, and taken away', async () => {
  const settings = async () => (await registry.operator.listPools())[0]?.settings;
  const window = ['--maintenance-window', 'Sun 02:00-05:00 Europe/Berlin', '--fleet', 'Fleet'];
  await runCli(['pool', 'create', 'depot', '--channel', 'candidate', '--data-budget', '2GB', ...window], { env });
  expect((await rockpool('pool list')).stdout).toMatch(/depot .* candidate +Sun 02:00-05:00 Europe\/Berlin +2 GB\n/);
  expect((await rockpool('pool usage')).stdout).toMatch(/depot .* not measured yet +2 GB \(within\)/);
  await rockpool('pool set depot --channel none --maintenance-window none --data-budget none');
  expect(await settings()).toEqual(DEFAULT_POOL_SETTINGS);

  const declared = '{ channel: beta, dataBudget: 500MB, maintenanceWindow: "01:00-02:00 UTC" }';
  await writeFile(join(dir, 'pools.yaml'), `pools:\n- name: depot\n  settings: ${declared}`);
  await rockpool(`pool apply -f ${join(dir, 'pools.yaml')}`);
  expect(await settings()).toMatchObject({ channel: 'beta', dataBudget: 5e8, maintenanceWindow: '01:00-02:00 UTC' });
  expect(await rockpool('pool set depot --data-budget 500')).toEqual(failure(2, /with its unit/));
  expect(await rockpool('pool set depot --maintenance-window nights')).toEqual(failure(1, /times and a zone/));
});

test('status finds a node by its name, and fails for a problem only when asked to check', async () => {
  await registry.enrol(await registry.token(), 'till');
  const current = { epoch: 1, nodes: [{ name: 'till', state: 'dark' as const, since: 0 }] };
  await registry.platform.table.put(STATES, 'shops/shop', { current }, undefined);
  expect(await rockpool('status till')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Node +shops\/shop\/till/),
  });
  expect((await rockpool('status --check critical')).code).toBe(3);
  await registry.operator.createPool({ cluster: 'shops', name: 'depot' });
  expect((await rockpool('status depot --check')).code).toBe(0);
  expect(await rockpool('status typo')).toEqual(failure(1, /no cluster, pool or node "typo"/));
});

test('events tell an outage in order, with how long it lasted', async () => {
  const record = timelineHandler(registry.platform);
  const happened = { PoolReturned: '2026-03-01T09:45:00Z', PoolDark: '2026-03-01T09:30:00Z' };
  for (const [type, time] of Object.entries(happened)) {
    const detail = { cluster: 'shops', pool: 'shop' };
    await record({ source: DOMAIN_SOURCE, 'detail-type': type, time, detail }, testInvocation());
  }
  expect((await rockpool('events shop')).stdout).toMatch(
    /09:30:00Z +shops\/shop +PoolDark.*\n.*PoolReturned.*after 15m\n$/,
  );
  const { stdout } = await rockpool('events --type dark --since 2026-03-01 --json');
  expect(JSON.parse(stdout)).toMatchObject([{ type: 'PoolDark' }]);
  expect(await rockpool('events --since 2026-02-30')).toEqual(failure(2, /how long ago/));
});
