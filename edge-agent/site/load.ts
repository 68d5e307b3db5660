// Takes up this node's pods and its site's truth from what the agent remembers.

import type { Footing } from '../footing.ts';
import type { Memory } from '../memory.ts';
import { Outage } from './outage.ts';
import { OwnPods } from './own-pods.ts';
import { Site } from './site.ts';

export async function loadSite(
  { config: { node }, affiliation, upstream, log }: Footing,
  memory: Memory,
): Promise<{ pods: OwnPods; site: Site }> {
  const { store, holdings, outbox, ownNode } = memory;
  const { timing, roster } = affiliation;
  // After a reboot the link may return before it was ever found dead, and then only the outbox tells of the outage.
  const cutOff = new Outage(() => !upstream.isUplinkUp || outbox.size > 0, timing);
  const pods = new OwnPods(node, holdings, outbox, cutOff);
  await pods.load();
  const site = await Site.load({
    ...{ node, store, timing, log },
    members: () => roster()?.members.map((member) => member.node) ?? [],
    own: () => ({
      cutOff: cutOff.isRecent,
      kubeletPort: ownNode.facts.kubeletPort,
      pods: pods.announced,
    }),
    ownChanged: [pods.changed, ownNode.changed],
    isBlind: () => !upstream.isUplinkUp && !affiliation.pool?.isLed,
  });
  return { pods, site };
}
