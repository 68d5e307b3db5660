// The text of the agent's unit, the guard's, and kubelet's drop-in.
import { dirname } from 'node:path';
import type { AgentConfig } from '../host/config.ts';
import { kubeletKubeconfigPath } from '../host/local-trust.ts';
import type { Kubelet } from './kubelet.ts';
import { AGENT_UNIT, KUBELET_UNIT, type Layout } from './layout.ts';

/** As in deploy/coredns.yaml. */
export const DNS_ADDRESS = '169.254.20.10';
/** Holds the flags that point kubelet at the agent. The guard empties it to fall back. */
export const KUBELET_VARIABLE = 'ROCKPOOL_KUBELET_ARGS';
export const NOTICE = '# Written by "rockpool join", which overwrites any change.';

/** A script that begins by setting these variables. */
export function shellScript(variables: Readonly<Record<string, string | number>>, body: string): string {
  const lines = Object.entries(variables).map(([name, value]) => `${name}='${String(value).replaceAll("'", `'\\''`)}'`);
  return ['#!/bin/sh', NOTICE, ...lines, body].join('\n');
}

/** The digest makes the unit change with the settings, so that `join` restarts the agent after an edit by hand too. */
export function agentUnit(config: AgentConfig, layout: Layout, digest: string): string {
  const writable = new Set([config.stateDir, dirname(config.store.keyFile)]);
  if (config.upgrade.keys.length > 0) writable.add(layout.releases);
  const { cniConfigDir = '/etc/cni/net.d' } = config.network;
  return `${NOTICE} Add your own with "systemctl edit".
# Settings: ${digest}
[Unit]
Description=Rockpool agent
# Not network-online.target: a dark site must boot.
After=network.target
RequiresMountsFor=${[...writable].join(' ')}
StartLimitIntervalSec=0

[Service]
Type=notify
# The agent speaks to systemd through systemd-notify, which is a child of it.
NotifyAccess=all
ExecStart=/bin/sh ${layout.launcher}
ExecStopPost=-/bin/sh ${layout.launcher} stopped
# Or the log would name the shell.
SyslogIdentifier=rockpool-agent
Restart=always
# Longer than the guard's tick, so that it sees every crash.
RestartSec=3
TimeoutStopSec=10
# wireguard-go must outlive the agent, or each restart would cut the site off. It ends when its link is deleted.
KillMode=process
WatchdogSec=${config.supervision.watchdogSeconds}
# The default would dump the node's keys and secrets into a core file.
WatchdogSignal=SIGKILL
LimitCORE=0
LimitNOFILE=16384
OOMScoreAdjust=-999

# Root, to read kubelet's key, but with none of root's powers except those over the network.
User=root
CapabilityBoundingSet=CAP_NET_ADMIN CAP_NET_RAW
NoNewPrivileges=yes
UMask=0077
ProtectSystem=strict
ReadWritePaths=${[...writable, ...(config.staticPods ? [`-${config.staticPods.folder}`] : [])].join(' ')}
ProtectHome=${config.apiServer.exec ? 'read-only' : 'yes'}
PrivateTmp=yes
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
LockPersonality=yes
RestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

# For the network between pools, which is turned on from afar, with nobody on site to change this file.
BindPaths=-/dev/net/tun
DeviceAllow=/dev/net/tun rw
RuntimeDirectory=wireguard
RuntimeDirectoryPreserve=yes
ReadWritePaths=-/proc/sys/net/ipv4/conf -${cniConfigDir}

[Install]
WantedBy=multi-user.target
`;
}

/** It has little sandbox, since it must start whatever else is broken. */
export function guardUnit(layout: Layout): string {
  return `${NOTICE}
[Unit]
Description=Rockpool guard, which points kubelet at the API server while the agent is broken
After=network.target
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/sh ${layout.guard}
Restart=always
RestartSec=3
OOMScoreAdjust=-999
CapabilityBoundingSet=CAP_DAC_OVERRIDE CAP_KILL CAP_NET_ADMIN CAP_SYS_PTRACE
NoNewPrivileges=yes
ProtectSystem=yes
UMask=0077

[Install]
WantedBy=multi-user.target
`;
}

/** kubelet reads its kubeconfig only at the start. Naming the agent's address makes `join` restart it for a new one. */
export function kubeletDropIn(config: AgentConfig, { command, configuredDns }: Kubelet, layout: Layout): string {
  // Of most flags the last counts. Those for DNS add up, so there the node's own goes first, and the cluster's
  // servers stay behind it for when deploy/coredns.yaml is not applied.
  const servers = [DNS_ADDRESS, ...configuredDns.filter((each) => each !== DNS_ADDRESS && /^[\da-f.:]+$/i.test(each))];
  const dns = config.listen.extraAddresses.includes(DNS_ADDRESS) ? `--cluster-dns=${servers.join(',')}` : '';
  const flags = `--kubeconfig=${kubeletKubeconfigPath(config)} --bootstrap-kubeconfig= --rotate-certificates=false`;
  return `${NOTICE} Run it again if ${KUBELET_UNIT} gets another ExecStart.
# The agent is at ${config.listen.host}:${config.listen.port}.
[Unit]
After=${AGENT_UNIT}

[Service]
Environment="${KUBELET_VARIABLE}=${flags}"
# This exists only during a fallback, and then empties that variable.
EnvironmentFile=-${layout.fallback}
ExecStart=
ExecStart=${[command.program, dns, command.args, `$${KUBELET_VARIABLE}`].filter(Boolean).join(' ')}
`;
}
