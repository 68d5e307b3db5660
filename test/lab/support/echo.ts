// Pods that say who is calling, over TCP and UDP, and the clients that call them.
import type { Command } from '../../../local/lab/commands.ts';
import type { Container } from './containers.ts';
import { IMAGES } from './images.ts';
import type { LabNode } from './node.ts';

export const ECHO_PORT = 8080;
export const PROTOCOLS = ['tcp', 'udp'] as const;
export type Protocol = (typeof PROTOCOLS)[number];

const SERVER = `
  const name = process.env.NODE;
  require('net')
    .createServer((socket) => socket.on('error', () => {}).on('data', (said) => {
      socket.write(name + ' hears ' + socket.remoteAddress + ' say ' + said);
    }))
    .listen(${ECHO_PORT}, '0.0.0.0', () => console.log('serving on ' + name));
  const udp = require('dgram').createSocket('udp4').bind(${ECHO_PORT});
  udp.on('message', (said, from) => udp.send(name + ' hears ' + from.address + ' say ' + said, from.port, from.address));`;

/** busybox has no client for UDP, so the machine lends its bash. */
const BASH = '/usr/bin/bash';

/** A pod and a Service, both with the node's name. The container is called `echo`. */
export function echoOn({ name }: LabNode): object[] {
  const metadata = { name, namespace: 'default', labels: { app: name } };
  const lent = Object.entries({ '/opt/node': process.execPath, '/usr': '/usr' });
  const container = {
    name: 'echo',
    image: IMAGES.busybox,
    command: ['node', '-e', SERVER],
    env: [{ name: 'NODE', value: name }],
    volumeMounts: lent.map(([mountPath], index) => ({ name: `lent-${index}`, mountPath, readOnly: true })),
  };
  const volumes = lent.map(([, path], index) => ({ name: `lent-${index}`, hostPath: { path } }));
  const ports = PROTOCOLS.map((name) => ({ name, protocol: name.toUpperCase(), port: ECHO_PORT }));
  return [
    { apiVersion: 'v1', kind: 'Pod', metadata, spec: { nodeName: name, containers: [container], volumes } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: metadata.labels, ports } },
  ];
}

/** Prints "NODE hears ADDRESS say WORD". It runs in an echo pod or on a node. */
export function call(protocol: Protocol, host: string, word: string): Command {
  const ask = `exec 3<>/dev/${protocol}/${host}/${ECHO_PORT}; echo ${word} >&3; exec head -n 1 <&3`;
  return ['timeout', '3', BASH, '-c', ask];
}

/** Opens one connection, and never another. Gives the means to count the lines that have come back on it. */
export async function startStream(client: Container, host: string): Promise<() => Promise<number>> {
  const talk = `exec 3<>/dev/tcp/${host}/${ECHO_PORT}; while echo more >&3 && read -u 3; do echo; sleep 0.2; done`;
  await client.exec('sh', '-c', `${BASH} -c "$0" </dev/null >/tmp/stream 2>/dev/null &`, talk);
  return async () => Number(await client.exec('sh', '-c', 'wc -l </tmp/stream'));
}

/** It writes its tally once every answer is in, or 5 s after its last datagram. */
const FLOW = `
  const fs = require('fs');
  const udp = require('dgram').createSocket('udp4');
  let [sent, answered, overtime] = [0, 0, 0];
  udp.on('message', () => answered++);
  setInterval(() => {
    if (!fs.existsSync('/tmp/flow-end')) return udp.send(String(++sent), ${ECHO_PORT}, process.argv[1]);
    if (answered < sent && ++overtime < 100) return;
    fs.writeFileSync('/tmp/flow', JSON.stringify({ sent, lost: sent - answered }));
    process.exit();
  }, 50);`;

/** Sends 20 datagrams a second, and none twice, so that no loss is hidden. Gives the means to stop and count. */
export async function startFlow(
  client: Container,
  host: string,
): Promise<() => Promise<{ sent: number; lost: number }>> {
  const start = 'rm -f /tmp/flow /tmp/flow-end; node -e "$0" "$1" </dev/null >/dev/null 2>&1 &';
  await client.exec('sh', '-c', start, FLOW, host);
  const end = 'touch /tmp/flow-end; until [ -s /tmp/flow ]; do sleep 0.1; done; cat /tmp/flow';
  return async () => JSON.parse(await client.exec('timeout', '30', 'sh', '-c', end));
}
