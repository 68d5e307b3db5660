import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { type RenderInputs, render } from '../../../lib/addons/render.ts';
import { checkSettings } from '../../../lib/addons/settings.ts';
import type { Release } from '../../../lib/protocol/releases/bundle.ts';
import { awkwardText, fuzzed } from '../../support/properties.ts';
import { testRelease } from '../../support/releases.ts';
import { addon, CLUSTER, configMap, deployment, object, objectsOf, ref, unitsOf } from './sources.ts';

describe('templates', () => {
  async function rendered(spec: object, settings: object = {}, inputs: Partial<RenderInputs> = {}): Promise<unknown> {
    const release = await testRelease('1.34.2', addon('a', settings, object('example.com/v1', 'Thing', 'a', { spec })));
    return objectsOf(unitsOf(release, inputs), 'Thing')[0]?.spec;
  }

  it("get the cluster's facts, in their own type when they stand alone", async () => {
    const facts = ['name', 'ingressDomain', 'kubernetesVersion', 'kubernetesMinor', 'nodeCount', 'nodeCount | text'];
    const spec = [
      ...facts.map((fact) => ref(`cluster.${fact}`)),
      `v${ref('release.version')}`,
      ref('cluster.name|base64'),
    ];
    expect(await rendered(spec)).toEqual([
      'north',
      'north.example',
      'v1.34.3+k3s1',
      '1.34',
      3,
      '3',
      'v1.34.2',
      'bm9ydGg=',
    ]);
  });

  it("leave other programs' syntax alone", async () => {
    const spec = ['{{ $labels.x }}', `\${1}`, '$(VAR)', `\${{ a }}`, `$\${x}`, `\${rockpool}`];
    const mixed = `${spec.join(' ')} ${ref('cluster.name')} $${ref('cluster.name')}`;
    expect(await rendered([...spec, mixed])).toEqual([...spec, `${spec.join(' ')} north ${ref('cluster.name')}`]);
  });

  it.each([
    [0, 1],
    [9, 1],
    [10, 2],
    [5000, 3],
  ])('size a cluster of %i nodes as %i', async (nodeCount, size) => {
    const sizes = { s: [0, 10, 100].map((nodes, index) => ({ nodes, value: index + 1 })) };
    expect(await rendered([ref('sizes.s')], { sizes }, { cluster: { ...CLUSTER, nodeCount } })).toEqual([size]);
  });

  it("read an operator's value as its declared type, and say when it is missing or wrong", async () => {
    const withValues = (values: Record<string, unknown>): Promise<unknown> =>
      rendered([ref('values.port')], { values: { port: { type: 'integer', maximum: 9000 } } }, { values });
    expect(await withValues({ port: '8080' })).toEqual([8080]);
    await expect(withValues({})).rejects.toThrow('it needs values.port, which is not set');
    await expect(withValues({ port: 9001 })).rejects.toThrow('must be a whole number of at most 9000, and is 9001');
  });

  it('fail alone', async () => {
    const release = await testRelease('1.34.0', {
      ...addon('a', {}, configMap('a', { host: ref('cluster.ingressDomain') })),
      ...addon('b', {}, configMap('b')),
    });
    const units = unitsOf(release, { cluster: { ...CLUSTER, ingressDomain: undefined } });
    expect(units.map(({ state }) => state)).toEqual(['failed', 'rendered']);
  });
});

describe('parameters', () => {
  const parameters = {
    text: { type: 'string', default: 'hello', maxLength: 200 },
    count: { type: 'integer', default: 2, minimum: 1, maximum: 5 },
    memory: { type: 'quantity', default: '64Mi', minimum: '16Mi', maximum: '1Gi' },
    level: { type: 'string', default: 'info', enum: ['info', 'debug'] },
    code: { type: 'string', default: 'ab', pattern: '[a-z]+|x1' },
  };
  const [text, count] = [ref('parameters.text'), ref('parameters.count')];
  let release: Release;

  beforeAll(async () => {
    const data = { text, count, 'a.yaml': `a: ${ref('parameters.text | json')}\nb: 1` };
    const web = deployment({ env: [{ name: 'TEXT', value: text }] }, {}, { replicas: count });
    release = await testRelease('1.34.0', addon('a', { parameters }, configMap('a', data), web));
  });

  const given = (values: object): Partial<RenderInputs> => ({ settings: { a: { parameters: values } } });

  function expectToArrive(value: string): void {
    const [, map, web] = objectsOf(unitsOf(release, given({ text: value })));
    expect(map.data.text).toBe(value);
    expect(parse(map.data['a.yaml'])).toEqual({ a: value, b: 1 });
    // What kubelet makes of a variable's value.
    const expand = (raw: string): string =>
      raw.replace(/\$\$|\$\([^)]*\)/g, (found) => (found === '$$' ? '$' : 'LEAK'));
    expect(expand(web.spec.template.spec.containers[0].env[0].value)).toBe(value);
  }

  it.each(['yes', '0123', '1e3', 'null', 'a: b', 'one\ntwo', '', '$(SECRET)', '$$(A)', "$& $'", ref('cluster.name')])(
    'arrive as the text %j',
    expectToArrive,
  );

  it('arrive as any other text', () => {
    const dollars = fc.string({ unit: fc.constantFrom(...'$()A\u2028\u0085') });
    fc.assert(fc.property(fc.oneof(awkwardText, dollars), expectToArrive), fuzzed());
  });

  it('keep their type, except where Kubernetes takes only text', () => {
    const [, map, web] = objectsOf(unitsOf(release, given({ count: 4 })));
    expect([map.data.count, web.spec.replicas, map.data.text]).toEqual(['4', 4, 'hello']);
  });

  it.each<[unknown, string]>([
    [{ parameters: { count: 6 } }, 'parameter "count" must be a whole number from 1 to 5, and is 6'],
    [{ parameters: { count: 1.5 } }, 'must be a whole number'],
    [{ parameters: { cuont: 1 } }, 'there is no parameter "cuont". Did you mean "count"?'],
    [{ parameters: { constructor: 1 } }, 'there is no parameter "constructor"'],
    [{ parameters: { text: 83 } }, 'and is 83. Put it in quotes'],
    [{ parameters: { text: { image: 'x' } } }, 'must be text of up to 200 characters'],
    [{ parameters: { text: 'x'.repeat(201) } }, 'must be text of up to 200 characters'],
    [{ parameters: { memory: '1025Mi' } }, 'must be a quantity from 16Mi to 1Gi'],
    [{ parameters: { memory: '64m' } }, 'must be a quantity from 16Mi to 1Gi'],
    [{ parameters: { level: 'trace' } }, 'must be one of "info", "debug"'],
    [{ parameters: { code: 'ab\nx1' } }, 'that matches [a-z]+|x1'],
    [{ parameters: [] }, 'parameters must be a map'],
    [{ image: 'x' }, 'there is no setting "image"'],
    [{ enabled: 'perhaps' }, 'enabled must be true or false'],
    [{ enabled: false }, 'it is required, and cannot be switched off'],
    ['on', 'the settings must be a map'],
  ])('report the bad setting %j, and keep the last good ones', (bad, message) => {
    expect(unitsOf(release, { settings: { a: bad } })).toMatchObject([
      { state: 'failed', error: expect.stringContaining(message) },
    ]);
    const good = render(release, { cluster: CLUSTER, ...given({ count: 4, memory: '1G' }) });
    const next = render(release, { cluster: CLUSTER, settings: { a: bad }, lastGood: good.accepted });
    expect(next.units).toEqual([{ ...good.units[0], notice: expect.stringContaining(message) }]);
    expect(next.accepted).toEqual(good.accepted);
  });

  it('do not block a move to a release that lacks one', () => {
    const settings = { a: { parameters: { count: 4, newer: true } } };
    const units = unitsOf(release, { settings, lastGood: settings });
    expect(objectsOf(units, 'Deployment')).toMatchObject([{ spec: { replicas: 4 } }]);
    expect(units[0]?.notice).toContain('no parameter "newer"');
  });

  it('are read from text by their type', () => {
    const [a] = release.addons;
    const { settings } = checkSettings(a, { parameters: { count: '3', text: '3' } });
    expect(settings.parameters).toEqual({ count: 3, text: '3' });
    expect(checkSettings(a, { parameters: { count: '' } }).problems[0]).toContain('must be a whole number');
  });
});

describe('switches', () => {
  let release: Release;

  beforeAll(async () => {
    release = await testRelease('1.34.0', {
      ...addon('dns', {}),
      ...addon('ingress', { mode: 'default' }),
      ...addon('metrics', { mode: 'optional', dependsOn: ['ingress'] }),
      ...addon('panel', { mode: 'optional', dependsOn: ['metrics'] }),
    });
  });

  const [on, off] = [{ enabled: true }, { enabled: false }];

  it.each<[string, Partial<RenderInputs>, string, RegExp?]>([
    ['start as the author set them', {}, 'rendered rendered off off'],
    ['obey users', { settings: { ingress: off } }, 'rendered off off off'],
    ['bring dependencies along', { settings: { panel: on } }, 'rendered rendered rendered rendered'],
    [
      'keep a dependency',
      { settings: { metrics: on, ingress: off } },
      'rendered rendered rendered off',
      /"metrics" needs/,
    ],
    [
      'obey the operator first',
      { switches: { ingress: false }, settings: { ingress: on } },
      'rendered off off off',
      /operator/,
    ],
    [
      'obey the operator despite bad settings',
      { switches: { ingress: false }, settings: { ingress: 1 } },
      'rendered off off off',
      /map/,
    ],
    ['never turn a required add-on off', { switches: { dns: false } }, 'rendered rendered off off', /required/],
    ['hold what needs a barred add-on', { switches: { ingress: false, panel: true } }, 'rendered off off failed'],
    ['hold what an add-on with bad settings may need', { settings: { panel: 1 } }, 'rendered rendered failed failed'],
  ])('%s', (_, inputs, states, notice = /^$/) => {
    const units = unitsOf(release, inputs);
    expect(units.map(({ state }) => state).join(' ')).toBe(states);
    expect(units.map((unit) => unit.notice ?? '').join('')).toMatch(notice);
  });

  it('report settings for an add-on that does not exist', () => {
    const { problems } = render(release, { cluster: CLUSTER, settings: { metrcs: on } });
    expect(problems).toEqual(['there is no add-on "metrcs". Did you mean "metrics"?']);
  });
});
