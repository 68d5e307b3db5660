# Alerts for a central Prometheus. "promtool test rules rules.test.yml" tests them.
groups:
  - name: rockpool-fleet
    rules:
      - alert: RockpoolFleetUnreachable
        expr: absent(up{job="rockpool"} == 1)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The fleet cannot be scraped, so its other alerts cannot fire. Check the token.

      - alert: RockpoolRolloutHalted
        expr: rockpool_rollout_state{state="halted"} == 1
        labels: { severity: critical }
        annotations:
          summary: A rollout halted, and is being reverted. See "rockpool rollout status".

      - alert: RockpoolRolloutStuck
        expr: rockpool_rollout_waiting_seconds > 3600 and ignoring (state) rockpool_rollout_state{state="running"} == 1
        labels: { severity: warning }
        annotations:
          summary: A wave has been waiting for an hour. "rockpool rollout status" says for what.

      - alert: RockpoolClusterSilent
        expr: rockpool_cluster_state{state="unknown"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Cluster {{ $labels.cluster }} does not report.

      - alert: RockpoolReleaseFailed
        expr: rockpool_cluster_state{state="failed"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Cluster {{ $labels.cluster }} has given up on the release that it should run.

      - alert: RockpoolPoolReleaseFailed
        expr: rockpool_pool_failed == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.cluster }}/{{ $labels.pool }} has given up on the release that it should run.

      - alert: RockpoolAddonUnhealthy
        expr: count by (cluster, addon) (rockpool_addon_healthy == 0)
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Add-on {{ $labels.addon }} is not healthy at its desired version in {{ $labels.cluster }}.

      - alert: RockpoolClusterBehind
        expr: >-
          rockpool_cluster_list_sequence < ignoring (cluster) group_left rockpool_fleet_list_sequence
          unless ignoring (state) rockpool_cluster_state{state="unknown"} == 1
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Cluster {{ $labels.cluster }} reports, but does not take the latest list. Check its pinned keys.

      - alert: RockpoolUpdaterProblem
        expr: rockpool_cluster_updater_problem == 1
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: See "rockpool monitoring clusters --cluster {{ $labels.cluster }}" for what stops its updater.

      - alert: RockpoolDataBudgetExceeded
        expr: rockpool_pool_data_budget_state{state="exceeded"} == 1
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.cluster }}/{{ $labels.pool }} is over its data budget. See "rockpool pool usage".

      - alert: RockpoolDataBudgetAtRisk
        expr: rockpool_pool_data_budget_state{state="at-risk"} == 1
        labels: { severity: info }
        annotations:
          summary: Pool {{ $labels.cluster }}/{{ $labels.pool }} is forecast to exceed its data budget this month.

  # These need the clusters' own metrics, by federation.
  - name: rockpool-clusters
    rules:
      - alert: RockpoolManagerStalled
        expr: time() - max by (cluster) (rockpool_manager_last_pass_timestamp_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The manager of {{ $labels.cluster }} has finished no pass for 15 minutes, so drift is not repaired.

      - alert: RockpoolUpdaterRefusing
        expr: sum by (cluster) (increase(rockpool_updater_refusals_total[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: The updater of {{ $labels.cluster }} was sent something whose signature or digest did not verify.
