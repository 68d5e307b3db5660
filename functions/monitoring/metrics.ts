// The fleet as Prometheus metrics. Names and labels are a compatibility promise, and docs/monitoring.md lists them.
import { Registry } from 'prom-client';
import { CLUSTER_STATES } from '../../lib/operator/monitoring.ts';
import { ROLLOUT_STATES, VERDICTS } from '../../lib/operator/rollouts.ts';
import type { Member } from '../rollouts/fleet.ts';
import type { Publication } from '../rollouts/items.ts';
import { judgeAll } from '../rollouts/rollout.ts';
import type { SeenTarget } from '../rollouts/verdict.ts';
import { countsOf } from '../rollouts/views.ts';
import { isActive, wavesOf } from '../rollouts/waves.ts';
import { gauge } from './gauge.ts';
import { stateOf } from './state.ts';
import { addUsage, type MeteredPool } from './usage.ts';

export interface FleetSnapshot {
  readonly publication?: Publication;
  readonly members: readonly Member[];
  readonly targets: readonly SeenTarget[];
  readonly usage: readonly MeteredPool[];
  readonly now: number;
}

function addRollout(to: Registry, publication: Publication, { targets, now }: FleetSnapshot): void {
  const { list, rollout } = publication;
  gauge(to, 'fleet_list_sequence', 'The sequence of the published version list.').set(list.sequence);
  const state = gauge(to, 'rollout_state', "1 for the state that the list's rollout is in.", 'state');
  for (const one of ROLLOUT_STATES) state.set({ state: one }, Number(one === rollout.state));
  gauge(to, 'rollout_waves', "The waves in the rollout's plan.").set(wavesOf(rollout.plan).length);
  gauge(to, 'rollout_waves_opened', 'The waves that have opened.').set(rollout.opened.length);
  if (!isActive(rollout)) return;

  const since = rollout.soakEndsAt ?? rollout.opened.at(-1)?.at ?? rollout.startedAt;
  gauge(to, 'rollout_waiting_seconds', 'How long the open wave has been waiting for anything but its soak.').set(
    Math.max(0, now - since) / 1000,
  );
  const counts = countsOf(judgeAll(publication, targets, now).filter(({ wave }) => wave !== undefined));
  const judged = gauge(to, 'rollout_targets', 'The clusters and pools in opened waves.', 'verdict');
  for (const verdict of VERDICTS) judged.set({ verdict }, counts[verdict] ?? 0);
}

function addClusters(to: Registry, { members, now }: FleetSnapshot): void {
  const state = gauge(to, 'cluster_state', '1 for the state that the cluster is in.', 'cluster', 'state');
  const label = gauge(to, 'cluster_label', "One of the cluster's labels.", 'cluster', 'key', 'value');
  const versions = ['kubernetes', 'channel', 'updater', 'manager', 'desired', 'running'] as const;
  const info = gauge(to, 'cluster_info', 'The versions that the cluster last reported.', 'cluster', ...versions);
  const heard = gauge(to, 'cluster_last_report_timestamp_seconds', 'When it last reported.', 'cluster');
  const sequence = gauge(to, 'cluster_list_sequence', 'The version list that it last reported.', 'cluster');
  const held = gauge(to, 'cluster_held', '1 if its users have paused or pinned it.', 'cluster');
  const blocked = gauge(to, 'cluster_updater_problem', '1 if its updater reports a problem of its own.', 'cluster');

  for (const { cluster: registered, sighting } of members) {
    const cluster = registered.name;
    const current = stateOf(sighting, now);
    for (const one of CLUSTER_STATES) state.set({ cluster, state: one }, Number(one === current));
    for (const [key, value] of Object.entries(registered.labels)) label.set({ cluster, key, value }, 1);
    if (!sighting) continue;
    const { report, receivedAt } = sighting;
    const { kubernetes, channel, updater, manager = '', running = '' } = report;
    info.set({ cluster, kubernetes, channel, updater, manager, desired: report.outcome?.release ?? '', running }, 1);
    heard.set({ cluster }, receivedAt / 1000);
    sequence.set({ cluster }, report.sequence);
    held.set({ cluster }, Number(report.paused || Boolean(report.pinned)));
    if (current !== 'unknown') blocked.set({ cluster }, Number(Boolean(report.problem)));
  }
}

function addAddons(to: Registry, { members, now }: FleetSnapshot): void {
  const where = ['cluster', 'addon', 'pool'] as const;
  const versions = ['desired', 'applied', 'healthy'] as const;
  const info = gauge(to, 'addon_info', 'The versions of an add-on that were last reported.', ...where, ...versions);
  const well = gauge(to, 'addon_healthy', '1 if it is healthy at the desired version. Absent if unknown.', ...where);
  const failed = gauge(to, 'pool_failed', "1 if the pool's release has failed. Absent if unknown.", 'cluster', 'pool');

  for (const {
    cluster: { name: cluster },
    sighting,
  } of members) {
    if (!sighting) continue;
    const isKnown = stateOf(sighting, now) !== 'unknown';
    for (const { name: addon, pool, desired = '', applied = '', healthy = '' } of sighting.report.addons) {
      const labels = { cluster, addon, ...(pool && { pool }) };
      info.set({ ...labels, desired, applied, healthy }, 1);
      // An add-on that is switched off, or on its way out, is desired at no version.
      if (isKnown && desired) well.set(labels, Number(healthy === desired));
    }
    for (const { name: pool, state } of isKnown ? sighting.report.pools : []) {
      failed.set({ cluster, pool }, Number(state === 'failed'));
    }
  }
}

export function renderMetrics(fleet: FleetSnapshot): Promise<string> {
  const registry = new Registry();
  if (fleet.publication) addRollout(registry, fleet.publication, fleet);
  addClusters(registry, fleet);
  addAddons(registry, fleet);
  addUsage(registry, fleet.usage);
  return registry.metrics();
}
