// `rockpool addons render` needs no cluster. What it and `diff` print holds no secret.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { asYaml, fieldChanges } from '../../../cli/addons/masking.ts';
import { printable } from '../../../lib/runtime/terminal.ts';
import { configMap, object, placeholder } from '../../cluster-agent/manager/test-cluster.ts';
import { testFolder } from '../../support/releases.ts';
import { runCli } from '../run-cli.ts';

test('renders each pool’s copy from a facts file, masks Secrets, and names what is missing', async () => {
  await using folder = await testFolder({
    'release.yaml': 'version: 1.34.0',
    'addons/till/addon.yaml': {
      perPool: { selector: '' },
      values: { shop: { type: 'string' }, pin: { type: 'string' } },
    },
    'addons/till/config.yaml': configMap('till', {
      shop: placeholder('values.shop'),
      cluster: placeholder('cluster.name'),
    }),
    'addons/till/secret.yaml': object('v1', 'Secret', 'pin', { stringData: { pin: placeholder('values.pin') } }),
    'facts.yaml': 'name: north\npools:\n  - { name: a, values: { shop: "0123" } }\n  - { name: b }\n',
  });
  const { code, stdout, stderr } = await runCli([
    'addons',
    'render',
    folder.dir,
    '--facts',
    join(folder.dir, 'facts.yaml'),
    '--value',
    'pin=s3cret',
  ]);
  expect(parseAllDocuments(stdout).map((document) => document.toJS().data)).toEqual([
    undefined,
    { shop: '0123', cluster: 'north' },
    { pin: '***' },
  ]);
  expect(stdout).not.toContain('s3cret');
  expect([code, stderr]).toEqual([1, expect.stringContaining('add-on till, pool b: it needs values.shop')]);
});

test('prints text that kubectl would read back unchanged', () => {
  const data = {
    a: 'yes',
    b: '0123',
    c: '1e3',
    d: 'null',
    e: '1:30',
    f: 'all:\n\tmake\n',
    g: '\u001b[2J\u0085',
    h: ' \n',
    z: 'end\n\n',
  };
  expect(parse(`${printable(asYaml(configMap('c', data)))}\n`, { version: '1.1' }).data).toEqual(data);
});

test('masks a Secret’s added, changed and removed keys, and the copy that kubectl keeps', () => {
  const secret = (data: object, copy: string) =>
    object('v1', 'Secret', 's', { data }, { 'kubectl.kubernetes.io/last-applied-configuration': copy });
  const [before, after] = [
    secret({ gone: 'SECRET', same: 'SECRET', changed: 'SECRET\n1' }, 'SECRET\n1'),
    secret({ same: 'SECRET', changed: 'SECRET\n2', added: 'SECRET' }, 'SECRET\n2'),
  ];
  const lines = fieldChanges(before, after);
  expect(lines.slice(1)).toEqual(['data.gone: *** -> (none)', 'data.changed: *** -> ***', 'data.added: (none) -> ***']);
  expect([...lines, asYaml(after)].join('\n')).not.toContain('SECRET');
});

test('shows only the lines of a long text that differ', () => {
  const [before, after] = ['a\nb\nc\n', 'a\nx\ny\nc\n'].map((file) => configMap('c', { 'app.conf': file }));
  expect(fieldChanges(before, after)).toEqual(['data["app.conf"]:', '  - b', '  + x', '  + y']);
});

test('a command that needs a cluster, and finds no kubeconfig, says how to name one', async () => {
  await using home = await testFolder({});
  expect(await runCli(['addons', 'list'], { env: { HOME: home.dir } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Name the cluster with --kubeconfig, or a dev fleet with --dir'),
  });
});
