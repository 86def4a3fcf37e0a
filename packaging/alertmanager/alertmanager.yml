# Grouping and inhibition for hpcvet's alerts. Give the two receivers a destination, or merge the route,
# the receivers and the inhibit rules into your own file.
route:
  receiver: hpcvet-tickets
  routes:
    - matchers: [alertname=~"Hpcvet.*"]
      receiver: hpcvet-tickets
      # One message for a check, however many nodes and groups have it, and one for each job.
      group_by: [cluster, alertname, check, job_id]
      group_wait: 2m
      group_interval: 15m
      repeat_interval: 24h
      routes:
        - matchers: [severity="critical"]
          receiver: hpcvet-pages
          group_wait: 1m
          group_interval: 5m
          repeat_interval: 4h

inhibit_rules:
  # The page has already counted these nodes.
  - source_matchers: [alertname="HpcvetNodesCritical"]
    target_matchers: [alertname=~"Hpcvet.*", finding_severity="critical"]
    equal: [cluster, check, node_group]

  # All else that a stale agent says is old.
  - source_matchers: [alertname="HpcvetAgentStale"]
    target_matchers: [alertname=~"Hpcvet.*", alertname!="HpcvetAgentStale"]
    equal: [cluster, instance]

receivers:
  - name: hpcvet-pages
    # webhook_configs: [{url: "https://pager.example.org/hook"}]
  - name: hpcvet-tickets
    # email_configs: [{to: hpc-tickets@example.org, from: alerts@example.org, smarthost: "localhost:25"}]
