# For a Prometheus at a site, to scrape its nodes' agents. List the nodes as targets. Each agent needs metrics.host and
# metrics.tokenFile in its configuration, and agents.token, beside this file, holds the same token.
rule_files:
  - agent-rules.yml

scrape_configs:
  - job_name: rockpool-agents
    scrape_interval: 1m
    authorization:
      credentials_file: agents.token
    static_configs:
      - targets: ["till-1:10272", "till-2:10272"]
