# For "promtool test rules". Each alert has a case in which it fires, and a like one in which it must not.
rule_files: [agent-rules.yml]
evaluation_interval: 1m

tests:
  - name: lasting trouble raises an alert, and passing trouble does not
    interval: 4m
    input_series:
      - { series: 'rockpool_agent_healthy{instance="ill",check="store"}', values: 0x10 }
      - { series: 'rockpool_agent_healthy{instance="well",check="api-server"}', values: 1x8 0 0 }
      - { series: 'rockpool_agent_doctor_verdict{instance="ill",verdict="no"}', values: 1x10 }
      - { series: 'rockpool_agent_doctor_verdict{instance="well",verdict="no"}', values: 0x6 1x3 }
      - { series: 'rockpool_agent_leader_changes_total{instance="ill"}', values: 0+1x10 }
      - { series: 'rockpool_agent_leader_changes_total{instance="well"}', values: 40x5 41x4 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="RockpoolAgentDegraded",instance="ill"}', value: 1 }
          - { labels: '{alertname="RockpoolNodeUnfitForOutage",instance="ill"}', value: 1 }
          - { labels: '{alertname="RockpoolLeaderFlapping",instance="ill"}', value: 1 }
