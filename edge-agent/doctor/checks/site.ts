// Whether pods that have started could find and reach each other: kube-proxy and DNS need the API too.
import type { Pod } from '../../../lib/kube/pod-needs.ts';
import { DNS_ADDRESS } from '../../install/units.ts';
import { principalOf } from '../../proxy/pod-tokens.ts';
import type { Evidence } from '../evidence.ts';
import { type Finding, fail, pass, passUnless, skipped, warn } from '../finding.ts';
import { nameOf, podsOf } from './pods.ts';

const APPLY_DNS = 'Run "kubectl apply -f deploy/coredns.yaml", which puts a DNS server on every node of a pool.';

function appOf({ metadata: { labels } }: Pod): string | undefined {
  return labels['k8s-app'] ?? labels['app.kubernetes.io/name'];
}

function usesClusterDns({ spec: { dnsPolicy, hostNetwork } }: Pod): boolean {
  return dnsPolicy === 'ClusterFirstWithHostNet' || (dnsPolicy === 'ClusterFirst' && !hostNetwork);
}

/** The agent answers a pod offline only with what its ServiceAccount was allowed online, through the agent. */
async function troublesOfReader(evidence: Evidence, pod: Pod): Promise<Finding[]> {
  if (!(await evidence.config()).listen.podAddress) {
    const fix = 'Set listen.podAddress, as "rockpool join" does, and then delete the pod while the node is online.';
    return [fail(`Pod ${nameOf(pod)} has no way to the agent, so offline it would know no Service`, fix)];
  }
  const { namespace, name } = pod.metadata;
  const owner = principalOf({ namespace, account: pod.spec.serviceAccountName, spec: {} });
  const listable = (await evidence.records()).listableBy(owner);
  if (listable.includes('services') && listable.includes('endpointslices')) return [];
  const fix = `It may have started before the agent. While online, run "kubectl -n ${namespace} delete pod ${name}".`;
  return [fail(`Pod ${nameOf(pod)} has not read Services and their endpoints through the agent`, fix)];
}

export async function checkServices(evidence: Evidence): Promise<Finding[]> {
  const proxy = (await podsOf(evidence)).find((pod) => appOf(pod) === 'kube-proxy');
  if (await evidence.devNode()) return [skipped('A dev node has no kube-proxy')];
  if (!proxy) return [skipped('No pod is kube-proxy. See for yourself that what routes Services works offline')];
  return passUnless(await troublesOfReader(evidence, proxy), 'kube-proxy would get Services and their endpoints');
}

export async function checkDns(evidence: Evidence): Promise<Finding[]> {
  if (await evidence.devNode()) return [skipped('A dev node runs no containers, and so no DNS')];
  const pods = await podsOf(evidence);
  const { clusterDns } = await evidence.kubelet();
  if (clusterDns.length === 0 || !pods.some(usesClusterDns)) return [pass("No pod uses the cluster's DNS")];

  const own = pods.find((pod) => appOf(pod) === 'rockpool-dns');
  if (own && clusterDns.includes(DNS_ADDRESS)) {
    if (!(await evidence.config()).listen.extraAddresses.includes(DNS_ADDRESS)) {
      return [fail(`Nothing would give this node its DNS address, ${DNS_ADDRESS}`, 'Add it to listen.extraAddresses.')];
    }
    return passUnless(await troublesOfReader(evidence, own), `Pod ${nameOf(own)} would answer at ${DNS_ADDRESS}`);
  }
  const records = await evidence.records();
  const atSite = clusterDns.flatMap(records.nodesBehind).filter((node) => records.members.includes(node));
  if (atSite.length > 0) {
    const where = [...new Set(atSite)].sort().join(', ');
    return [warn(`DNS rests on the cluster's own server on ${where}, which may be moved elsewhere`, APPLY_DNS)];
  }
  const fix = own ? `Run "rockpool join", or put ${DNS_ADDRESS} first in kubelet's clusterDNS.` : APPLY_DNS;
  return [fail(`No pod at this site serves DNS at ${clusterDns.join(' or ')}, so no name would resolve`, fix)];
}
