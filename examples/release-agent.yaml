# A version list that upgrades the nodes' agent. From the repository's root:
#
#   rockpool keys create
#   rockpool release build --agent --agent-version 0.2.0 --output examples/
#   rockpool release publish examples/release-agent.yaml
#
# A fleet has one list. If it has add-ons too, put "agents" in the file that has its "channels".
agents:
  # A file's path, or the version of one that is already published.
  stable: rockpool-0.2.0.agent
rollout:
  canary:
    pools: tier=canary
    soak: 1h
  waves:
    - percent: 10
    - percent: 50
  # Otherwise a wave passes over the pools whose maintenance window is closed.
  waitForWindows: true
