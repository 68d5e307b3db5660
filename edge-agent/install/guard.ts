// The guard, which takes kubelet off a broken agent and puts it back. It is a shell script, because Node.js or the
// bundle may be what is broken. It switches only while the API server answers: an offline kubelet that is restarted
// without the agent forgets its pods, and one that returns to the agent offline would be shown an old list of them.
import { join } from 'node:path';
import { endpointOf } from '../../lib/net/dial.ts';
import type { AgentConfig } from '../host/config.ts';
import { renewedCertificatePath } from '../host/node-certificate.ts';
import { BYPASSERS_FILE, localAddressesOf } from '../host/pod-door.ts';
import { CHOICE_FILE } from '../upgrade/choice.ts';
import { trialTimes } from '../upgrade/health.ts';
import { HANDED_BACK_FILE } from './certificate.ts';
import { AGENT_UNIT, KUBELET_UNIT, type Layout } from './layout.ts';
import { KUBELET_VARIABLE, NOTICE, shellScript } from './units.ts';

const SCRIPT = `
tick=2
rest=14
longest_hold=3600
share_every=3600
owed=$fallback.owed

status_with() { curl --disable --config "$probe" "$@"; }
accepts() { [ "$(status_with --cert "$1" --key "$2")" = 200 ]; }
is_reachable() { case $(status_with) in 200 | 401 | 403) ;; *) return 1 ;; esac; }
put() { cat > "$1.new" && sync "$1.new" && mv -f "$1.new" "$1"; }

# kubelet insists that its current certificate be a link, if it made it one.
hand_back() {
  if [ "$cert" != "$key" ]; then
    sed -n '/BEGIN.* KEY/,/END.* KEY/p' "$renewed" | put "$key" &&
      sed -n '/BEGIN CERT/,/END CERT/p' "$renewed" | put "$cert"
  elif [ -L "$cert" ]; then
    put "$handed_back" < "$renewed" && ln -sfn "$handed_back" "$cert.new" && mv -f "$cert.new" "$cert"
  else
    put "$cert" < "$renewed"
  fi
}

# The API server is the judge of a certificate, since this clock may be wrong. A node without $cert has left its cluster.
offer_renewed() { [ -e "$cert" ] && [ -s "$renewed" ] && accepts "$renewed" "$renewed" && hand_back; }

# "kubeadm upgrade" uses kubelet's certificate too, so that is kept current even with no fallback.
share_renewal() {
  [ -s "$renewed" ] && sum=$(cksum < "$renewed") && [ "$sum" != "$shared" ] && offer_renewed && shared=$sum
}

# Whether kubelet could work by itself.
prepare_credential() {
  is_reachable && { [ -z "$cert" ] || offer_renewed || accepts "$cert" "$key"; }
}

# The folders in /proc of the containers' processes that were told of the agent (-l), or were not (-L).
processes() {
  grep -lsz '^KUBERNETES_SERVICE_HOST=' "$proc"/[0-9]*/environ |
    xargs -r grep "$1" -szxF "KUBERNETES_SERVICE_HOST=$pod_address" | sed 's,/environ$,,'
}

# These two serve the whole node, and stay with the server that they started with. kubelet starts them again.
restart_services() {
  for process in $(processes "$1"); do
    case $(cat "$process/comm") in kube-proxy | coredns) kill "$(basename "$process")" ;; esac
  done
}

# Containers that started in a fallback do not trust the agent, so it must not lead the ClusterIP to itself yet.
note_bypassers() {
  processes -L | sed 's,$,/cgroup,' | xargs -r grep -hsoE '[0-9a-f]{64}' | sort -u | put "$bypassers"
}

# Makes kubelet follow the fallback file. It stays owed until it is done, so it is done even if this script dies.
switch_kubelet() {
  if [ -e "$fallback" ]; then stale=-l; else stale=-L; note_bypassers; fi
  # A kubelet that someone has stopped stays stopped.
  if systemctl show --property=ActiveState,Job "$kubelet" | grep -qE '^ActiveState=(act|rel|fail)|^Job=[1-9]'; then
    systemctl reset-failed "$kubelet"
    systemctl restart --job-mode=ignore-dependencies "$kubelet" || return
    [ -e "$fallback" ] || note_bypassers
    [ -z "$pod_address" ] || restart_services $stale
  fi
  rm -f "$owed"
}

# An upgrade restarts the agent on purpose, so the counts start again at each of its stages. A new version that does not
# start, or never reaches a verdict on itself, is ended here, and the launcher then goes back to the old one.
watch_upgrade() {
  last_stage=$stage stage=
  if [ -s "$choice" ]; then read -r stage _ < "$choice"; fi
  if [ "$stage" != "$last_stage" ]; then trial=0 ended= down=0 crashes=0; fi
  [ "$stage" = trial ] && [ -z "$ended" ] || return
  trial=$((trial + tick))
  [ $trial -ge $longest_trial ] || { [ $up = 0 ] && [ $down -ge $fall_back_after ]; } || return
  # A service that someone has stopped has no process to end, and then kubelet falls back as ever.
  systemctl kill --kill-who=main --signal=KILL "$agent" 2> /dev/null || return
  echo "The new version of the agent has not proved itself in $trial s, so it is ended."
  ended=yes down=0
}

mkdir -p "$(dirname "$fallback")"
# The node's DNS needs its address even if the agent never starts.
for address in $addresses; do ip address replace "$address/32" dev lo; done

# In seconds: how long the agent has now been up, and how long it has been down since it was last steady.
up=0 down=0 crashes=0 hold=$return_after pause=0 hour=0 shared= stage=
while sleep $tick; do
  pause=$((pause > tick ? pause - tick : 0))
  if systemctl is-active --quiet "$agent"; then
    up=$((up < longest_hold ? up + tick : up))
  else
    crashes=$((crashes + (up > 0))) up=0 down=$((down < longest_hold ? down + tick : down))
  fi
  if [ $up -ge $return_after ]; then down=0 crashes=0; fi
  watch_upgrade
  hour=$(((hour + tick) % share_every))
  if [ $hour = 0 ] && [ ! -e "$fallback" ]; then share_renewal; fi

  if [ $pause -gt 0 ]; then
    continue
  elif [ -e "$fallback" ] && [ $up -ge $hold ]; then
    pause=$rest
    is_reachable || continue
    echo "The agent has been up for $up s, so kubelet returns to it."
    touch "$owed" && rm -f "$fallback"
    # An agent that fails only under kubelet's load must prove itself for longer each time.
    hold=$((2 * hold < longest_hold ? 2 * hold : longest_hold)) up=$tick pause=0
  elif [ ! -e "$fallback" ] && [ $up = 0 ] && [ $((down >= fall_back_after || crashes >= 3)) = 1 ]; then
    pause=$rest
    if ! prepare_credential; then
      echo "The agent is down, but kubelet stays with it: the API server is out of reach, or refuses the node."
      continue
    fi
    echo "The agent has been down for $down s, with $crashes crashes, so kubelet goes to the API server."
    touch "$owed" && echo "$variable=" | put "$fallback"
    pause=0
  elif [ $up -ge $longest_hold ]; then
    hold=$return_after
  fi
  if [ -e "$owed" ]; then switch_kubelet || pause=$rest; fi
done
`;

export function guardScript(config: AgentConfig, layout: Layout): string {
  const { certFile = '', keyFile = '' } = config.apiServer;
  const settings = {
    agent: AGENT_UNIT,
    kubelet: KUBELET_UNIT,
    variable: KUBELET_VARIABLE,
    fall_back_after: config.supervision.fallBackSeconds,
    return_after: config.supervision.returnSeconds,
    longest_trial: trialTimes(config.upgrade).longestMs / 1000,
    choice: join(layout.releases, CHOICE_FILE),
    fallback: layout.fallback,
    probe: layout.probe,
    proc: layout.proc,
    cert: certFile,
    key: keyFile,
    renewed: renewedCertificatePath(config),
    handed_back: join(certFile, '..', HANDED_BACK_FILE),
    bypassers: join(config.stateDir, BYPASSERS_FILE),
    pod_address: config.listen.podAddress ?? '',
    addresses: localAddressesOf(config.listen).join(' '),
  };
  return shellScript(settings, SCRIPT);
}

/** curl's options for asking the API server its version. They are in a file, since the proxy's may hold a password. */
export function probeOptions({ apiServer, proxy }: AgentConfig): string {
  const url = new URL(apiServer.url);
  const address = `${url.hostname}:${endpointOf(url).port}`;
  url.hostname = apiServer.serverName ?? url.hostname;
  const options = {
    url: `${url.href.replace(/\/$/, '')}/version`,
    'connect-to': `::${address}`,
    cacert: apiServer.caFile,
    proxy: proxy ?? '',
    noproxy: '',
    'max-time': '10',
    output: '/dev/null',
    'write-out': '%{http_code}',
  };
  const lines = Object.entries(options).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  return [NOTICE, 'silent', 'globoff', ...lines, ''].join('\n');
}
