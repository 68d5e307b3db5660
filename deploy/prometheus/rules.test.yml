# For "promtool test rules". Each alert has a case in which it fires, and a like one in which it must not.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: the fleet cannot be scraped
    interval: 1m
    input_series:
      - { series: 'up{job="rockpool"}', values: 1x5 0x20 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 12m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="RockpoolFleetUnreachable"}', value: 1 }

  - name: a rollout waits while paused, then while running, and then halts
    interval: 1m
    input_series:
      - { series: rockpool_rollout_waiting_seconds, values: 3700+60x3 stale }
      - { series: 'rockpool_rollout_state{state="running"}', values: 0 0 1 1 0 }
      - { series: 'rockpool_rollout_state{state="halted"}', values: 0 0 0 0 1 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 1m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="RockpoolRolloutStuck"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="RockpoolRolloutHalted"}', value: 1 }

  - name: a silent cluster is not also behind, and one that recovers raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="rockpool"}', values: 1x30 }
      - { series: rockpool_fleet_list_sequence, values: 7x30 }
      - { series: 'rockpool_cluster_list_sequence{cluster="silent"}', values: 6x30 }
      - { series: 'rockpool_cluster_list_sequence{cluster="ill"}', values: 6x30 }
      - { series: 'rockpool_cluster_list_sequence{cluster="well"}', values: 6x3 7x26 }
      - { series: 'rockpool_cluster_state{cluster="silent",state="unknown"}', values: 1x30 }
      - { series: 'rockpool_cluster_state{cluster="well",state="unknown"}', values: 1x3 0x26 }
      - { series: 'rockpool_cluster_state{cluster="ill",state="failed"}', values: 1x30 }
      - { series: 'rockpool_cluster_state{cluster="well",state="failed"}', values: 1x3 0x26 }
      - { series: 'rockpool_cluster_updater_problem{cluster="ill"}', values: 1x30 }
      - { series: 'rockpool_cluster_updater_problem{cluster="well"}', values: 1x3 0x26 }
      - { series: 'rockpool_pool_failed{cluster="ill",pool="leeds"}', values: 1x30 }
      - { series: 'rockpool_pool_failed{cluster="well",pool="york"}', values: 0x30 }
      - { series: 'rockpool_addon_healthy{cluster="ill",addon="till",pool="leeds"}', values: 0x30 }
      - { series: 'rockpool_addon_healthy{cluster="ill",addon="till",pool="bath"}', values: 0x30 }
      - { series: 'rockpool_addon_healthy{cluster="well",addon="dns"}', values: 0x10 1x19 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 3m, exp_samples: [] }
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="RockpoolClusterSilent",cluster="silent"}', value: 1 }
          - { labels: '{alertname="RockpoolClusterBehind",cluster="ill"}', value: 1 }
          - { labels: '{alertname="RockpoolReleaseFailed",cluster="ill"}', value: 1 }
          - { labels: '{alertname="RockpoolUpdaterProblem",cluster="ill"}', value: 1 }
          - { labels: '{alertname="RockpoolPoolReleaseFailed",cluster="ill"}', value: 1 }
          - { labels: '{alertname="RockpoolAddonUnhealthy",cluster="ill"}', value: 1 }
    alert_rule_test:
      - alertname: RockpoolAddonUnhealthy
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: ill, addon: till }
            exp_annotations: { summary: Add-on till is not healthy at its desired version in ill. }

  - name: a manager's standby does not count as stalled, and an old refusal is not news
    interval: 1m
    input_series:
      - { series: 'up{job="rockpool"}', values: 1x30 }
      - { series: 'rockpool_manager_last_pass_timestamp_seconds{cluster="ill",pod="a"}', values: 60x30 }
      - { series: 'rockpool_manager_last_pass_timestamp_seconds{cluster="well",pod="a"}', values: 0+60x30 }
      - { series: 'rockpool_manager_last_pass_timestamp_seconds{cluster="well",pod="b"}', values: 0x30 }
      - { series: 'rockpool_updater_refusals_total{cluster="ill"}', values: 0x20 1x9 }
      - { series: 'rockpool_updater_refusals_total{cluster="well"}', values: 3x30 }
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="RockpoolManagerStalled",cluster="ill"}', value: 1 }
          - { labels: '{alertname="RockpoolUpdaterRefusing",cluster="ill"}', value: 1 }

  - name: a pool that is over its budget is not also at risk, and one within it is neither
    interval: 1h
    input_series:
      - { series: 'rockpool_pool_data_budget_state{pool="over",state="exceeded"}', values: 1x1 }
      - { series: 'rockpool_pool_data_budget_state{pool="over",state="at-risk"}', values: 0x1 }
      - { series: 'rockpool_pool_data_budget_state{pool="heading",state="at-risk"}', values: 1x1 }
      - { series: 'rockpool_pool_data_budget_state{pool="well",state="within"}', values: 1x1 }
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - { labels: '{alertname="RockpoolDataBudgetExceeded",pool="over"}', value: 1 }
          - { labels: '{alertname="RockpoolDataBudgetAtRisk",pool="heading"}', value: 1 }
