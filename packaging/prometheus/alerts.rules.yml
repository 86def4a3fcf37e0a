# Alerts on the agents' findings and on the agents themselves. This file works alone; drift.rules.yml and
# jobs.rules.yml build on its recording rules. severity="critical" is a page and "warning" is a ticket.
groups:
  - name: hpcvet-findings
    rules:
      # One series for each watched node, with its group of like nodes. A node stays known while its agent
      # is down. A target that never answered counts if all that answer in its scrape job are agents.
      - record: instance:hpcvet_node:info
        expr: |
          topk by (instance) (1,
            group by (job, instance, node_group) (
                hpcvet_node_info{hpcvet_ignore!="true", node_group!=""}
              or
                label_replace(hpcvet_node_info{hpcvet_ignore!="true", node_group=""},
                              "node_group", "$1", "class", "(.*)")
            )
            or on (instance)
              (instance:hpcvet_node:info and on (job, instance) up{hpcvet_ignore!="true"})
            or on (instance)
              group by (job, instance, node_group) (
                  up{hpcvet_ignore!="true"} == 0
                and on (job)
                  count by (job) (up == 1) == count by (job) (hpcvet_node_info)
              )
          )

      # Ports whose port-down only means that no subnet manager has set them up. A link that comes back
      # after a real outage passes through INIT too, and keeps its alert unless it stays there.
      - record: instance:hpcvet_port:unmanaged
        expr: |
          group by (instance, subject) (hpcvet_finding{check="port-no-subnet-manager"})
          unless on (instance, subject) (
              instance:hpcvet_finding:root_cause{check="port-down"}
            and
              instance:hpcvet_finding:root_cause{check="port-down"} offset 1m
            unless on (instance, subject)
              label_join(hpcvet_port_state == 2 and changes(hpcvet_port_state[2m]) == 0,
                         "subject", ":", "device", "port")
          )

      # Findings above info, less those that only follow from another finding on the same node.
      - record: instance:hpcvet_finding:root_cause
        expr: |
          group by (instance, check, finding_severity, job_id, subject, cause) (
            label_replace(
              (
                  # It takes the place of a critical port-down, so it must page as that would.
                  label_replace(hpcvet_finding{check="port-no-subnet-manager"}, "severity", "critical", "", "")
                  and on (instance, subject) hpcvet_finding{check="port-down", severity="critical"}
                or ignoring (severity)
                  hpcvet_finding{severity!="info"} == 1
              )
              unless (hpcvet_finding{check="port-down"} and on (instance, subject) instance:hpcvet_port:unmanaged)
              unless ignoring (severity) (hpcvet_finding{check="port-no-subnet-manager"}
                                          unless on (instance, subject) instance:hpcvet_port:unmanaged)
              unless (hpcvet_finding{check="job-memlock-low", cause="daemon"}
                      and on (instance) hpcvet_finding{check="daemon-memlock-low"})
              unless (hpcvet_finding{check="daemon-limit-pending"}
                      and on (instance, subject) hpcvet_finding{check="daemon-memlock-low"})
              unless (hpcvet_finding{check=~"port-(errors|flapping|rate-low)"}
                      and on (instance, subject) hpcvet_finding{check="port-down", severity="critical"})
              unless (hpcvet_finding{check=~"job-device-unusable|job-tcp-fallback"}
                      and on (instance) hpcvet_finding{check=~"port-down|port-no-subnet-manager|rdma-driver-missing",
                                                       severity="critical"}),
              "finding_severity", "$1", "severity", "(.*)")
          )
          * on (instance) group_left (node_group) instance:hpcvet_node:info

      # The only page. It fires before the tickets for the same nodes, so that it can inhibit them.
      - alert: HpcvetNodesCritical
        expr: |
          count by (check, node_group) (
            group by (check, node_group, instance) (
              instance:hpcvet_finding:root_cause{job_id="", finding_severity="critical"}
            )
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Nodes have a fault that makes jobs fail.
          description: >-
            {{ $labels.check }} is critical on {{ $value }} node(s) of group {{ $labels.node_group }}:
            {{- range $i, $node := printf `group by (instance) (instance:hpcvet_finding:root_cause{check=%q,
            node_group=%q, job_id="", finding_severity="critical"})` $labels.check $labels.node_group
            | query | sortByLabel "instance" }}
            {{- if lt $i 10 }} {{ $node.Labels.instance }}{{ else if eq $i 10 }} and more{{ end }}
            {{- end }}. Run `hpcvet check` on one for the evidence and the fix.
          runbook_url: file:///usr/share/doc/hpcvet/checks.md#{{ $labels.check }}

      # The finding decides. The limit only supplies the value, which is -1 when it is unknown.
      - alert: HpcvetDaemonMemlockLow
        expr: |
          max without (cause) (
              instance:hpcvet_finding:root_cause{check="daemon-memlock-low"}
            * on (instance, subject) group_left ()
              label_replace(
                min by (instance, daemon) (
                  hpcvet_daemon_memlock_limit_bytes and on (instance) hpcvet_finding{check="daemon-memlock-low"}),
                "subject", "$1", "daemon", "(.*)")
            or
              -instance:hpcvet_finding:root_cause{check="daemon-memlock-low"}
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A daemon that launches jobs has a low locked-memory limit.
          description: >-
            {{ $labels.subject }} on {{ $labels.instance }} was found with a low memlock limit, which its jobs
            inherit. The limit is now {{ if lt $value 0.0 }}unknown{{ else if gt $value 1e18 }}unlimited
            {{- else }}{{ $value | humanize1024 }}B{{ end }}.
          runbook_url: file:///usr/share/doc/hpcvet/checks.md#daemon-memlock-low

      - alert: HpcvetPortDown
        expr: group without (cause) (instance:hpcvet_finding:root_cause{check="port-down"})
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A fabric port is down.
          description: >-
            {{ with $labels.subject }}Port {{ . }}{{ else }}A port{{ end }} on {{ $labels.instance }} should be
            active and is not. Run `hpcvet check` there for its state.
          runbook_url: file:///usr/share/doc/hpcvet/checks.md#port-down

      - alert: HpcvetNodeFinding
        expr: |
          group without (cause) (
            instance:hpcvet_finding:root_cause{job_id="", check!~"daemon-memlock-low|port-down"}
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A node check has found a fault.
          description: >-
            {{ $labels.instance }} has the {{ $labels.finding_severity }} finding {{ $labels.check }}
            {{- with $labels.subject }} for {{ . }}{{ end }}. Run `hpcvet check` there for the evidence and the fix.
          runbook_url: file:///usr/share/doc/hpcvet/checks.md#{{ $labels.check }}

      # A job's alerts are one for all its nodes. Their `for` is shorter than the agent's `hold`, so a job
      # that failed within a second is still reported.
      - alert: HpcvetJobMemlockLow
        expr: |
          count by (check, job_id, cause) (
            group by (check, job_id, cause, instance) (instance:hpcvet_finding:root_cause{check="job-memlock-low"})
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A job has a low locked-memory limit.
          description: >-
            Job {{ $labels.job_id }} has a low memlock limit
            {{- range printf `min(hpcvet_job_memlock_limit_bytes{job_id=%q}) < Inf` $labels.job_id | query }}
            of {{ .Value | humanize1024 }}B{{ end }} (cause: {{ $labels.cause }}) on {{ $value }} node(s), such as
            {{ with printf `instance:hpcvet_finding:root_cause{check="job-memlock-low", job_id=%q, cause=%q}`
            $labels.job_id $labels.cause | query }}{{ . | sortByLabel "instance" | first | label "instance" }}{{ end }}.
            `journalctl HPCVET_JOB_ID={{ $labels.job_id }}` there has the evidence and the fix.
          runbook_url: file:///usr/share/doc/hpcvet/checks.md#job-memlock-low

      - alert: HpcvetJobFinding
        expr: |
          count by (check, job_id) (
            group by (check, job_id, instance) (
              instance:hpcvet_finding:root_cause{job_id!="", check!="job-memlock-low"}
            )
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A job check has found a fault.
          description: >-
            Job {{ $labels.job_id }} has the finding {{ $labels.check }} on {{ $value }} node(s), such as
            {{ with printf `instance:hpcvet_finding:root_cause{check=%q, job_id=%q}` $labels.check $labels.job_id
            | query }}{{ . | sortByLabel "instance" | first | label "instance" }}{{ end }}.
            `journalctl HPCVET_JOB_ID={{ $labels.job_id }}` there has the evidence and the fix.
          runbook_url: file:///usr/share/doc/hpcvet/checks.md#{{ $labels.check }}

  - name: hpcvet-agents
    rules:
      - alert: HpcvetAgentDown
        expr: instance:hpcvet_node:info and on (job, instance) up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An agent does not answer.
          description: Prometheus has not been able to scrape {{ $labels.instance }} for 10 minutes or more.
          runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetagentdown

      # The age alone would accuse a node whose clock is behind, and the counter alone one with a long interval.
      - alert: HpcvetAgentStale
        expr: |
          max by (instance) (
              time() - hpcvet_sample_timestamp_seconds > 3 * hpcvet_sample_interval_seconds
            and
              hpcvet_samples_total == hpcvet_samples_total offset 2m
          )
          * on (instance) group_left (node_group) instance:hpcvet_node:info
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: An agent answers with old data.
          description: The last sample of {{ $labels.instance }} is {{ $value | humanizeDuration }} old.
          runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetagentstale

      # One cause, such as a missing capability, often fails several collectors.
      - alert: HpcvetCollectorFailing
        expr: |
          count by (instance) (hpcvet_collector_success == 0)
          * on (instance) group_left (node_group) instance:hpcvet_node:info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot read part of its node.
          description: >-
            On {{ $labels.instance }} these collectors fail:
            {{- range printf `hpcvet_collector_success{instance=%q} == 0` $labels.instance
            | query | sortByLabel "collector" }} {{ .Labels.collector }}{{ end }}.
            Run `hpcvet check` there for the reason.
          runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetcollectorfailing

      - alert: HpcvetConfigRejected
        expr: instance:hpcvet_node:info and on (instance) hpcvet_config_reload_success == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An agent has rejected its new settings.
          description: >-
            {{ $labels.instance }} runs on its old settings, and will not start again until the file is fixed.
          runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetconfigrejected

      - alert: HpcvetNoAgents
        expr: absent(instance:hpcvet_node:info) unless on () up{hpcvet_ignore="true"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus knows of no agent.
          description: No target exports hpcvet_node_info, so no node is being watched.
          runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetnoagents
