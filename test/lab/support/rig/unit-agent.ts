// Stands for the agent's program under its real systemd unit, and runs only a route agent, on the map that it is given.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { vxlanFabric } from '../../../../edge-agent/network/plan/vxlan.ts';
import { RouteAgent } from '../../../../edge-agent/network/route-agent.ts';
import { createLogger } from '../../../../lib/runtime/log.ts';

const map = JSON.parse(readFileSync(process.argv.at(-1) ?? '', 'utf8'));
const agent = new RouteAgent({
  ...{ node: 'n1', stateDir: '/var/lib/rockpool', log: createLogger(), changed: [] },
  map: () => map,
  peers: () => [],
  fabric: async () => vxlanFabric(),
});
const { signal } = new AbortController();
agent.changed.subscribe(() => {
  const { role, problems } = agent.status;
  if (role === 'active' || problems.length > 0)
    execFileSync('systemd-notify', ['--ready', `--status=${role}${problems}`]);
}, signal);
await agent.run(signal);
