// Runs the guard's real script in a shell whose clock, systemd and network follow a story.
import { execFile } from 'node:child_process';
import { existsSync, readlinkSync } from 'node:fs';
import { promisify } from 'node:util';
import { beforeEach, describe, expect, it } from 'vitest';
import { configSchema } from '../../../edge-agent/host/config.ts';
import { guardScript, probeOptions } from '../../../edge-agent/install/guard.ts';
import { createAuthority } from '../../../lib/pki/certificates.ts';
import { Bench } from './bench.ts';

const run = promisify(execFile);

/** A story has a letter for each tick of 2 s: the agent is Up or Down, and in lower case the node is offline.
 * A digit is no tick, but a step of an upgrade: 1 is "due", 2 "trial", 3 "failed" and 4 "probation". */
const WORLD = `
  now=0 kubelet_state=\${KUBELET:-active}
  sleep() {
    read -r letter || return
    case $letter in
      [1-4]) echo due trial failed probation | cut -d' ' -f$letter > "$choice"; sleep $1 ;;
      *) now=$((now + $1)) ;;
    esac
  }
  ip() { echo "@$now ip $*"; }
  kill() { echo "@$now kill $1"; }
  sync() { :; }
  curl() {
    case $letter in [ud]) echo 000 ;; *) if [ -n "$REAL_CURL" ]; then command curl "$@"; else echo 200; fi ;; esac
  }
  systemctl() {
    case $1 in
      is-active) [ $letter = U ] || [ $letter = u ] ;;
      kill) [ -z "$STOPPED" ] && echo "@$now ended" ;;
      show) echo "ActiveState=$kubelet_state" ;;
      restart) if [ -e "$fallback" ]; then echo "@$now direct"; else echo "@$now agent"; fi ;;
    esac
  }`;

const seconds = (letter: string, count: number): string => letter.repeat(count / 2);

describe.runIf(process.platform === 'linux')('the guard', () => {
  const bench = new Bench();
  let settings: Record<string, unknown>;

  beforeEach(async () => {
    const { host, outside } = bench;
    await host.enterCluster();
    const certFile = host.layout.kubeadmCertificate;
    const apiServer = { url: outside.url, caFile: host.at('/home/me/ca.crt'), certFile, keyFile: certFile };
    host.write("/var/lib/it's here/kept", '');
    host.write('/opt/rockpool/releases/choice', '');
    settings = { node: 'till-1', stateDir: host.at("/var/lib/it's here"), apiServer, cloud: { url: outside.url } };
  });

  /** Gives what it did, each with its time. */
  async function guard(story: string, env: Record<string, string> = {}): Promise<string[]> {
    const { host } = bench;
    const config = configSchema('/').parse(settings);
    host.write('/etc/rockpool/guard.curlrc', probeOptions(config));
    const script = `${WORLD}\n${guardScript(config, host.layout)}`;
    const running = run('/bin/sh', ['-c', script], { env: { PATH: process.env.PATH, ...env } });
    running.child.stdin?.end(story.replace(/./g, '$&\n'));
    const { stdout } = await running;
    return stdout.match(/(?<=^@).*/gm) ?? [];
  }

  it.each([
    ['leaves kubelet alone while the agent restarts now and then', `UUDD${seconds('U', 70)}`.repeat(5), []],
    ['falls back when the agent never starts', seconds('D', 60), ['20 direct']],
    ['falls back at the third crash in a row', 'UUUD'.repeat(6), ['24 direct']],
    ['returns once the agent has stayed up', seconds('D', 20) + seconds('U', 80), ['20 direct', '80 agent']],
    [
      'stays away from an agent that keeps crashing',
      seconds('D', 20) + `${seconds('U', 50)}D`.repeat(4),
      ['20 direct'],
    ],
    ['does nothing offline', seconds('d', 200), []],
    ['falls back when the link returns', seconds('d', 40) + seconds('D', 20), ['48 direct']],
    ['does not fall back from an agent that recovered offline', `${seconds('d', 40)}uu${seconds('U', 90)}`, []],
    [
      'does not return while offline',
      seconds('D', 20) + seconds('u', 100) + seconds('U', 20),
      ['20 direct', '122 agent'],
    ],
    ['leaves kubelet alone through a slow upgrade', `UU1${seconds('D', 14)}2${seconds('D', 14)}UU4UU`, []],
    ['and through one that crashes after an earlier restart', 'UUDUU1DD2DUUD3DDUU', []],
    ['ends a new version that does not start, and lets the old one', `U1D2${seconds('D', 22)}3DDDUU`, ['26 ended']],
    ['ends one that never reaches a verdict', `1D2${seconds('U', 300)}`, ['242 ended']],
    ['falls back if the old one is broken too', `1D2D3${seconds('D', 30)}`, ['26 direct']],
  ])('%s', async (_, story, done) => {
    expect(await guard(story)).toEqual(done);
  });

  it('waits twice as long before each further return', async () => {
    const story = [60, 120, 240].map((hold) => seconds('D', 20) + seconds('U', hold)).join('');
    expect(await guard(story)).toEqual(['20 direct', '80 agent', '100 direct', '220 agent', '240 direct', '480 agent']);
  });

  it('does not start a kubelet that was stopped, but sends it to the API server for when it is', async () => {
    expect(await guard(seconds('D', 30), { KUBELET: 'inactive' })).toEqual([]);
    expect(bench.host.read(bench.host.layout.fallback)).toBe('ROCKPOOL_KUBELET_ARGS=\n');
  });

  it('falls back from an agent that someone stopped in its trial', async () => {
    expect(await guard(`2U${seconds('D', 30)}`, { STOPPED: 'yes' })).toEqual(['22 direct']);
  });

  it('finishes a switch that it died in', async () => {
    for (const name of ['fallback.env', 'fallback.env.owed']) bench.host.write(`/run/rockpool/${name}`, '');
    expect(await guard('DDD')).toEqual(['2 direct']);
  });

  it('restarts kube-proxy and DNS at each switch, and tells the agent which containers do not trust it', async () => {
    const { host } = bench;
    settings.listen = { podAddress: '169.254.20.1' };
    const processes = {
      1: ['kube-proxy', '169.254.20.1'],
      2: ['coredns', '10.96.0.1'],
      3: ['web', '169.254.20.1'],
      4: ['web', '169.254.20.11'],
      5: ['coredns'],
    };
    for (const [pid, [name, server]] of Object.entries(processes)) {
      host.write(`/proc/${pid}/comm`, `${name}\n`);
      host.write(`/proc/${pid}/environ`, `A=1\0${server ? `KUBERNETES_SERVICE_HOST=${server}\0` : ''}`);
      host.write(`/proc/${pid}/cgroup`, `0::/kubepods/cri-containerd-${pid.repeat(64)}.scope\n`);
    }
    const done = await guard(seconds('D', 20) + seconds('U', 60));
    expect(done).toEqual([
      '0 ip address replace 169.254.20.1/32 dev lo',
      '20 direct',
      '20 kill 1',
      '80 agent',
      '80 kill 2',
    ]);
    expect(host.read("/var/lib/it's here/bypassers")).toBe(`${'2'.repeat(64)}\n${'4'.repeat(64)}\n`);
  });

  describe('with a real curl', () => {
    const fallBack = () => guard(seconds('D', 20), { REAL_CURL: 'yes' });
    const refused = async () => bench.outside.nodePem('till-1', await createAuthority('another'));
    const renew = (pem: string) => bench.host.write("/var/lib/it's here/node-client.pem", pem);

    it('gives kubelet the renewed certificate', async () => {
      const renewed = await bench.outside.nodePem('till-1');
      renew(renewed);
      expect(await fallBack()).toEqual(['20 direct']);
      expect(bench.host.read(readlinkSync(bench.host.layout.kubeadmCertificate))).toBe(renewed);
    });

    it('gives it to kubelet within the hour even with no fallback, and asks the API server only once', async () => {
      settings.proxy = bench.outside.proxy;
      const renewed = await bench.outside.nodePem('till-1');
      renew(renewed);
      expect(await guard(seconds('U', 7200), { REAL_CURL: 'yes' })).toEqual([]);
      expect([bench.host.read(bench.host.layout.kubeadmCertificate), bench.outside.tunnels.length]).toEqual([
        renewed,
        1,
      ]);
    });

    it('parts it into a certificate and a key for a kubelet that has two files', async () => {
      const [certFile, keyFile] = ['/node.crt', '/node.key'].map((path) => bench.host.at(path));
      settings.apiServer = { ...Object(settings.apiServer), certFile, keyFile };
      for (const path of ['/node.crt', '/node.key']) bench.host.write(path, 'expired');
      const renewed = await bench.outside.nodePem('till-1');
      renew(renewed);
      await fallBack();
      expect(bench.host.read('/node.crt') + bench.host.read('/node.key')).toBe(renewed);
      expect(bench.host.read('/node.crt')).not.toContain('KEY');
    });

    it("keeps kubelet's own certificate if the API server refuses the agent's", async () => {
      renew(await refused());
      expect(await fallBack()).toEqual(['20 direct']);
      expect(readlinkSync(bench.host.layout.kubeadmCertificate)).toBe('kubelet-client-1.pem');
    });

    it('does not fall back if it refuses both, since kubelet would exit', async () => {
      bench.host.write('/var/lib/kubelet/pki/kubelet-client-1.pem', await refused());
      expect(await fallBack()).toEqual([]);
      expect(existsSync(bench.host.layout.fallback)).toBe(false);
    });

    it('goes through the proxy, checks the name that it was given, and needs no certificate for a plugin', async () => {
      const { outside, host } = bench;
      const apiServer = { url: outside.url, caFile: host.at('/home/me/ca.crt'), exec: { command: 'plugin' } };
      settings = { ...settings, proxy: outside.proxy, apiServer: { ...apiServer, serverName: 'other.test' } };
      expect(await fallBack()).toEqual([]);
      settings.apiServer = { ...apiServer, serverName: 'api.test' };
      expect(await fallBack()).toEqual(['20 direct']);
      expect(outside.tunnels).toEqual([1, 2].map(() => new URL(outside.url).host));
    });
  });
});
