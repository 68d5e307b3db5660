import { appendFileSync, chmodSync, readdirSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, expect, it } from 'vitest';
import { readConfig } from '../../../edge-agent/host/config.ts';
import { AGENT_UNIT } from '../../../edge-agent/install/layout.ts';
import { listen } from '../../../lib/net/listen.ts';
import { createAuthority } from '../../../lib/pki/certificates.ts';
import { Bench, TOKEN } from './bench.ts';
import { BOOTSTRAP_TOKEN, host as loopback, PLUGIN_TOKEN } from './outside.ts';

describe.runIf(process.platform === 'linux')('join', () => {
  const bench = new Bench();
  const config = () => readConfig(bench.host.layout.config);
  const execStart = (path: string) => bench.host.read(path).match(/(?<=^ExecStart=).+/m)?.[0];

  it("takes the agent's settings from kubelet's, and points kubelet at it last", async () => {
    const { host, outside } = bench;
    await host.enterCluster('till-1.shop-17');
    await bench.join();
    expect(await config()).toMatchObject({
      node: 'till-1.shop-17',
      apiServer: { url: outside.url, certFile: host.layout.kubeadmCertificate },
      listen: { podAddress: '169.254.20.1', extraAddresses: ['169.254.20.10'], clusterDomain: 'shops.local' },
    });
    expect(execStart(host.layout.dropIn)).toBe(
      '/usr/bin/kubelet --cluster-dns=169.254.20.10,10.96.0.10 $KUBELET_KUBECONFIG_ARGS $KUBELET_EXTRA_ARGS $ROCKPOOL_KUBELET_ARGS',
    );
    expect(bench.restarted).toEqual(['agent', 'guard', 'kubelet']);
    expect(JSON.stringify([host.snapshot(), host.said, host.commands])).not.toContain(TOKEN.text.slice(-32));
  });

  it('keeps the settings of a file that was there before, however it spells them', async () => {
    await bench.host.enterCluster();
    bench.host.write(
      '/etc/rockpool/agent.yaml',
      'lan:\r\n  broadcast: no\r\nstore:\r\n  cacheMegabytes: "64"\r\nlisten:\r\n',
    );
    await bench.join();
    expect(await config()).toMatchObject({ lan: { broadcast: false }, store: { cacheMegabytes: 64 } });
  });

  it('shows the plan in a dry run, and changes nothing', async () => {
    const { host, outside } = bench;
    await host.enterCluster();
    const before = host.snapshot();
    await bench.join({ dryRun: true });
    expect(host.said.join('\n')).toMatch(/enrol till-1 in the pool shop-17.*zz-rockpool.conf\n- restart kubelet/s);
    expect([host.snapshot(), outside.enrolled, bench.restarted]).toEqual([before, undefined, []]);
  });

  it('changes nothing when it is repeated, even with no network', async () => {
    await bench.host.enterCluster();
    await bench.join();
    const before = bench.host.snapshot();
    bench.outside[Symbol.dispose]();
    await bench.join();
    await bench.rejoin();
    expect([bench.host.snapshot(), bench.restarted]).toEqual([before, []]);
    expect(bench.host.said.at(-1)).toBe('Nothing to change. till-1 is in the pool shop-17 of the cluster shops.');
  });

  it('takes up a changed setting, keeps comments, and restarts kubelet only if it must', async () => {
    const { host } = bench;
    await host.enterCluster();
    await bench.join();
    appendFileSync(host.layout.config, '# While we look into it.\nlogLevel: debug\n');
    await bench.rejoin();
    expect(bench.restarted).toEqual(['agent', 'guard']);

    await bench.rejoin({ mqttPort: '443', set: ['lan.seeds=[{host: till-2}]'], unset: ['listen.extraAddresses'] });
    expect(await config()).toMatchObject({
      logLevel: 'debug',
      cloud: { mqttPort: 443 },
      lan: { seeds: [{ host: 'till-2' }] },
    });
    expect(host.read(host.layout.config)).toContain('# While we look into it.');
    expect(execStart(host.layout.dropIn)).not.toContain('--cluster-dns');
    expect([bench.restarted.at(-1), [...host.addresses]]).toEqual(['kubelet', ['127.0.0.1', '169.254.20.1']]);
  });

  it('runs its own copy of the program, and of a Node.js from a home folder, and replaces an older copy', async () => {
    const { host } = bench;
    await host.enterCluster();
    host.write('/home/me/.nvm/node', 'a runtime');
    host.node = { ...host.node, path: host.at('/home/me/.nvm/node') };
    await bench.join();
    host.write('/home/me/.npm/_npx/rockpool/main.js', 'version 2');
    await bench.rejoin();
    rmSync(host.at('/home'), { recursive: true });
    expect(execStart(host.layout.unit(AGENT_UNIT))).toBe(`/bin/sh ${host.layout.launcher}`);
    const [, node = '', joined] = /^node='(.*)'\njoined='(.*)'$/m.exec(host.read(host.layout.launcher)) ?? [];
    const main = `${joined}/main.js`;
    expect([host.read(node), statSync(node).mode & 0o100, host.read(main)]).toEqual(['a runtime', 0o100, 'version 2']);
    expect(readdirSync(host.layout.programs)).toHaveLength(2);
  });

  it("converts a hybrid node, whose plugin gets kubelet's variables", async () => {
    const { host } = bench;
    const status = `{"kind":"ExecCredential","status":{"token":"'$TOKEN_FILE$AWS_PROFILE'"}}`;
    host.write('/usr/local/bin/authenticator', `#!/bin/sh\necho '${status}'\n`);
    chmodSync(host.at('/usr/local/bin/authenticator'), 0o755);
    const env = [{ name: 'AWS_PROFILE', value: PLUGIN_TOKEN.slice(4) }];
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1beta1',
      command: host.at('/usr/local/bin/authenticator'),
      env,
    };
    host.writeKubeconfig({ exec }, '/var/lib/kubelet/kubeconfig');
    host.write(
      '/etc/eks/environment',
      'NODEADM_ARGS="--hostname-override=mi-0123 --cluster-dns=172.20.0.10"\nTOKEN_FILE=from\n',
    );
    const command = '/usr/bin/kubelet \\\n  --kubeconfig ROOT/var/lib/kubelet/kubeconfig \\\n  $NODEADM_ARGS';
    rmSync(host.at('/lib/systemd/system/kubelet.service.d'), { recursive: true });
    host.write(
      '/lib/systemd/system/kubelet.service',
      `[Service]\nEnvironmentFile=ROOT/etc/eks/environment\nExecStart=${command}\n`,
    );
    await bench.join();
    expect(await config()).toMatchObject({
      node: 'mi-0123',
      apiServer: { exec: { env: [{ name: 'TOKEN_FILE' }, ...env] } },
    });
    expect(execStart(host.layout.dropIn)).toMatch(/^\/usr\/bin\/kubelet --cluster-dns=169.254.20.10 --kubeconfig /);
    expect(host.read(host.layout.unit(AGENT_UNIT))).toContain('ProtectHome=read-only');
  });

  it('runs kubeadm on a machine that is in no cluster, and shows its token to nobody else', async () => {
    const { host } = bench;
    let discovery = '';
    host.onCommand = (line) => {
      if (line.startsWith('kubeadm join')) discovery = host.read(host.layout.discovery);
    };
    await bench.join({ kubeadmFlags: ['--cri-socket=unix:///run/crio.sock'] });
    expect(host.commands).toContainEqual(expect.stringMatching(/^kubeadm join .* --node-name=till-1 --cri-socket=/));
    expect(discovery).toContain(BOOTSTRAP_TOKEN);
    expect(JSON.stringify([host.snapshot(), host.said, host.commands])).not.toContain(BOOTSTRAP_TOKEN);
    expect(bench.restarted).toEqual(['agent', 'guard', 'kubelet']);
    await bench.reset();
    expect(host.commands).toContain('kubeadm reset --force --cri-socket=unix:///run/crio.sock');
  });

  it.each([
    ['a new machine', ['sh -c kill "$@" || true sh 1 2']],
    ['a converted node', []],
  ])('on %s, ends only the services that came up between kubeadm and the agent', async (kind, expected) => {
    const { host } = bench;
    if (kind === 'a converted node') await host.enterCluster();
    const processes = [
      'kube-proxy 10.96.0.1',
      'coredns 10.96.0.1',
      'coredns 169.254.20.1',
      'coredns',
      'till 10.96.0.1',
    ];
    for (const [index, [name, server]] of processes.map((each) => each.split(' ')).entries()) {
      host.write(`/proc/${index + 1}/comm`, `${name}\n`);
      host.write(`/proc/${index + 1}/environ`, server ? `KUBERNETES_SERVICE_HOST=${server}\0` : '');
    }
    await bench.join();
    expect(host.commands.filter((line) => line.includes('kill'))).toEqual(expected);
  });

  it('goes through a proxy for everything, and keeps its password to itself', async () => {
    const { host, outside } = bench;
    await host.enterCluster();
    const wrong = await bench.join({ proxy: outside.proxy.replace('cret', 'wrong') }).catch(String);
    expect(wrong).toMatch(/cloud at .* through .*answered 407.*API server at .* through .*takes this login/s);
    expect(wrong).not.toContain('wrong');
    outside.brokerPort = bench.ports.spare;
    await bench.join({ proxy: outside.proxy });
    expect(outside.tunnels).toContain(`${loopback}:${bench.ports.spare}`);
    const holders = Object.values(host.snapshot().files).filter(({ text }) => text?.includes('cret@'));
    expect(new Set(holders.map(({ mode = 0 }) => mode & 0o777))).toEqual(new Set([0o600]));
  });

  it('lets only one run at a time', async () => {
    await bench.host.enterCluster();
    let second: Promise<unknown> | undefined;
    bench.host.onCommand = (line) => {
      if (line.includes('daemon-reload')) second ??= bench.reset().catch(String);
      return line.includes('daemon-reload') && second;
    };
    await bench.join();
    expect(await second).toMatch(/Another .* is running/);
  });

  it('refuses to move a node that has joined', async () => {
    await bench.host.enterCluster();
    await bench.join();
    await expect(bench.rejoin({ token: { ...TOKEN, pool: 'shop-18' } })).rejects.toThrow(
      /pool shop-17.*rockpool reset/,
    );
    await expect(bench.rejoin({ set: ['stateDir=/srv/state'] })).rejects.toThrow(/stateDir cannot change.*reset/);
    rmSync(bench.host.layout.kubeadmKubeconfig);
    await expect(bench.rejoin()).rejects.toThrow(/has left its cluster/);
  });

  describe('names what is in the way, and changes nothing:', () => {
    const lacking = (program: string) => () => {
      bench.host.onCommand = (line) => line.startsWith(program) && Promise.reject(new Error('ENOENT'));
    };
    const leaving = () => bench.host.run(['kubeadm', 'reset']);
    const dropIn = (name: string, text: string) => () =>
      bench.host.write(`/etc/systemd/system/kubelet.service.d/${name}`, `[Service]\nExecStart=\nExecStart=${text}`);
    type Case = [what: string, message: RegExp, arrange: () => unknown, options?: () => Parameters<Bench['join']>[0]];
    const given = (what: string, message: RegExp, options: Case[3]): Case => [what, message, () => {}, options];

    it.each<Case>([
      ['no root', /needs root.*sudo/, () => Object.assign(bench.host, { isRoot: false })],
      ['no systemd', /not running systemd/, () => rmSync(bench.host.layout.systemdMark, { recursive: true })],
      [
        'an old Node.js',
        /20\.19 or later, and this is 20\.9\.0/,
        () => Object.assign(bench.host.node, { version: '20.9.0' }),
      ],
      ['no curl', /Cannot run curl\. Install/, lacking('curl')],
      ['k3s', /runs k3s, whose kubelet is built in/, () => bench.host.active.add('k3s-agent.service')],
      ['no kubelet', /no kubelet\.service.*Install/, () => rmSync(bench.host.at('/lib/systemd'), { recursive: true })],
      ['a wrapped kubelet', /starts \/bin\/sh, so/, dropIn('20.conf', '/bin/sh -c kubelet')],
      ['a later drop-in', /zzz\.conf would override/, dropIn('zzz.conf', '/usr/bin/kubelet')],
      ['a kubelet by itself', /no --kubeconfig/, dropIn('20.conf', '/usr/bin/kubelet')],
      ["another tool's kubelet", /nodeadm init/, dropIn('20.conf', '/usr/bin/kubelet --kubeconfig=ROOT/none')],
      ['no kubeadm', /Cannot run kubeadm.*in no cluster/, () => leaving().then(lacking('kubeadm'))],
      ['an old cluster', /left from another cluster/, () => rmSync(bench.host.layout.kubeadmKubeconfig)],
      ['an inline certificate', /inline/, () => bench.host.writeKubeconfig({ 'client-certificate-data': 'eA==' })],
      ['a static token', /neither a client certificate nor/, () => bench.host.writeKubeconfig({ token: 'x' })],
      [
        'a refused certificate',
        /refuses kubelet's credential/,
        async () => {
          const pem = await bench.outside.nodePem('till-1', await createAuthority('another'));
          bench.host.write('/var/lib/kubelet/pki/kubelet-client-1.pem', pem);
        },
      ],
      [
        'a refused token',
        /refused to enrol till-1: .*revoked/,
        () => Object.assign(bench.outside, { cloudStatus: 403 }),
      ],
      [
        'a broker out of reach',
        /broker at 127\.0\.0\.1, port \d+: .*ECONNREFUSED.*--proxy.*undone/s,
        () => Object.assign(bench.outside, { brokerPort: bench.ports.spare }),
      ],
      [
        'a damaged journal',
        /rockpool-join\.json is damaged/,
        () => bench.host.write('/var/lib/rockpool-join.json', '{'),
      ],
      given('no token', /--token-file or in ROCKPOOL_TOKEN/, () => ({ token: undefined })),
      given('a token as an argument', /takes no argument/, () => ({ kubeadmFlags: [TOKEN.text] })),
      given('no cloud', /with --cloud/, () => ({ cloud: undefined })),
      given('a cloud without TLS', /cloud\.url: must be a URL/, () => ({ cloud: `http://${loopback}` })),
      given('an unknown authority', /cloud at .*--cloud-ca/, () => ({ cloudCa: undefined })),
      given('another name', /already in its cluster as till-1/, () => ({ nodeName: 'till-2' })),
      given('an unknown setting', /lan: .*"prot"/, () => ({ set: ['lan.prot=1'] })),
      given('a setting with no value', /--set lan\.port=10300/, () => ({ set: ['logLevel'] })),
      given('a token as a setting', /Use --token-file/, () => ({ set: ['cloud.joinToken=x'] })),
      given('a folder that a unit cannot name', /cannot name/, () => ({ set: ['stateDir=/a\nExecStartPre=/b'] })),
    ])('%s', async (_, message, arrange, options) => {
      await bench.host.enterCluster();
      await arrange();
      const before = bench.host.snapshot();
      await expect(bench.join(options?.())).rejects.toMatchObject({
        name: 'InputError',
        message: expect.stringMatching(message),
      });
      expect([bench.host.snapshot(), bench.outside.enrolled]).toEqual([before, undefined]);
    });

    it('a busy port and a cloud out of reach, both at once', async () => {
      await bench.host.enterCluster();
      const squatter = createServer();
      await listen(squatter, { host: loopback, port: bench.ports.lan }, 'a test');
      const joined = bench.join({ cloud: `https://${loopback}:${bench.ports.spare}` }).finally(() => squatter.close());
      await expect(joined).rejects.toThrow(/\n- .*--set lan\.port=N.*in use.*\n- Cannot reach the cloud.*ECONNREFUSED/);
    });
  });
});
