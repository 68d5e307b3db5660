# Alerts on the agents' own metrics. "promtool test rules agent-rules.test.yml" tests them.
groups:
  - name: rockpool-agents
    rules:
      - alert: RockpoolAgentDegraded
        expr: rockpool_agent_healthy == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The check {{ $labels.check }} fails on {{ $labels.instance }}. Its /readyz says why.

      - alert: RockpoolNodeUnfitForOutage
        expr: rockpool_agent_doctor_verdict{verdict="no"} == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Node {{ $labels.instance }} would not survive a reboot with no uplink. See "rockpool status".

      - alert: RockpoolLeaderFlapping
        expr: increase(rockpool_agent_leader_changes_total[1h]) > 6
        labels: { severity: warning }
        annotations:
          summary: The pool of {{ $labels.instance }} keeps changing its leader. Check its uplink and its LAN.
