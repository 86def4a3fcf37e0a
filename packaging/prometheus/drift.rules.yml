# Which nodes differ from their peers, and since when. Needs alerts.rules.yml.
#
# The agent packs its settings into a few series, whose label `list` holds up to 16 entries of the form
# "setting|subject|value;". Like nodes have equal lists, so few lists are unpacked however many nodes there are.
groups:
  - name: hpcvet-drift
    interval: 1m
    rules:
      # 1. How many nodes of a group have each list, and each entry of it.
      - record: node_group:hpcvet_list:count
        expr: |
          count by (node_group, list) (
            hpcvet_settings_info * on (instance) group_left (node_group) instance:hpcvet_node:info)

      - record: node_group:hpcvet_list_entry:count
        expr: |
          label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){0}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){1}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){2}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){3}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){4}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){5}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){6}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){7}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){8}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){9}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){10}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){11}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){12}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){13}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){14}([^;]*).*")
          or label_replace(node_group:hpcvet_list:count, "entry", "$1", "list", "(?:[^;]*;){15}([^;]*).*")

      # 2. How many have each value. A sysctl also gets its `name`, by which a finding refers to it.
      - record: node_group:hpcvet_setting:count
        expr: |
          sum without (entry) (
            label_replace(label_replace(label_replace(label_replace(
              sum without (list) (node_group:hpcvet_list_entry:count{entry!=""}),
              "setting", "$1", "entry", "([^|]*).*"),
              "subject", "$1", "entry", "[^|]*[|]([^|]*).*"),
              "value", "$1", "entry", "[^|]*[|][^|]*[|](.*)"),
              "name", "$1", "entry", "sysctl[|]([^|:]*).*"))

      # 3. The value of more than half of at least three nodes. A tie has none.
      - record: node_group:hpcvet_setting:majority
        expr: |
          node_group:hpcvet_setting:count
          > ignoring (value) group_left () (sum without (value) (node_group:hpcvet_setting:count) >= 3) / 2
          and on (node_group) count by (node_group) (instance:hpcvet_node:info) >= 3

      # The value that was the majority for longest in two days. A new one takes over after a day, and one
      # that was rolled back never does, whereas `offset 1d` would bring it back the next day.
      - record: node_group:hpcvet_setting:established
        expr: topk without (value) (1, count_over_time(node_group:hpcvet_setting:majority[2d]))

      # Each value beside its group's majority.
      - record: node_group:hpcvet_setting:compared
        expr: |
          (node_group:hpcvet_setting:count or 0 * node_group:hpcvet_setting:established)
          * ignoring (value, majority) group_left (majority)
            group without (value) (label_replace(node_group:hpcvet_setting:majority, "majority", "$1", "value", "(.*)"))

      # 4. Values other than the majority: the established one marks a change, and any other is drift.
      - record: node_group:hpcvet_setting:replaced
        expr: |
          node_group:hpcvet_setting:compared
          and ignoring (majority) (node_group:hpcvet_setting:established unless node_group:hpcvet_setting:majority)

      - record: node_group:hpcvet_setting:drifted
        expr: |
          node_group:hpcvet_setting:compared
          unless ignoring (majority) (node_group:hpcvet_setting:established or node_group:hpcvet_setting:majority)

      # 5. The nodes that have a drifted value. Their lists are unpacked in turn, since PromQL cannot join many
      # nodes to many entries.
      - record: node_group:hpcvet_entry:drifted
        expr: label_join(node_group:hpcvet_setting:drifted, "entry", "|", "setting", "subject", "value")

      - record: node_group:hpcvet_list:drifted
        expr: |
          group by (node_group, list) (
            node_group:hpcvet_list_entry:count and on (node_group, entry) node_group:hpcvet_entry:drifted)

      # The first filter only spares most nodes the join.
      - record: instance:hpcvet_list:drifted
        expr: |
          group by (instance, node_group, list) (
            (hpcvet_settings_info and on (list) node_group:hpcvet_list:drifted)
            * on (instance) group_left (node_group) instance:hpcvet_node:info
            and on (node_group, list) node_group:hpcvet_list:drifted)

      - record: instance:hpcvet_drift:info
        expr: |
          group by (instance, node_group, setting, subject, name, value, majority) (
            (
              label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){0}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){1}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){2}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){3}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){4}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){5}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){6}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){7}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){8}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){9}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){10}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){11}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){12}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){13}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){14}([^;]*).*")
              or label_replace(instance:hpcvet_list:drifted, "entry", "$1", "list", "(?:[^;]*;){15}([^;]*).*")
            )
            * on (node_group, entry) group_left (setting, subject, name, value, majority)
              node_group:hpcvet_entry:drifted
          )

      # The time is kept over a reboot or a restart of Prometheus of up to an hour.
      - record: instance:hpcvet_drift:since_timestamp_seconds
        expr: |
          (last_over_time(instance:hpcvet_drift:since_timestamp_seconds[1h]) and instance:hpcvet_drift:info)
          or instance:hpcvet_drift:info * time()

      # 6. Settings for which the node has a finding. That has its own alert.
      - record: instance:hpcvet_setting:explained
        expr: |
          group by (instance, node_group, setting, name) (
              label_replace(instance:hpcvet_finding:root_cause{check="daemon-memlock-low"},
                            "setting", "memlock limit", "", "")
            or
              label_replace(instance:hpcvet_finding:root_cause{check=~"port-down|port-no-subnet-manager|rdma-driver-missing"},
                            "setting", "active ports", "", "")
            or
              label_replace(instance:hpcvet_finding:root_cause{check="port-rate-low"},
                            "setting", "rate in Gb/s", "", "")
            or
              label_replace(label_replace(instance:hpcvet_finding:root_cause{check="sysctl-unexpected"},
                                          "setting", "sysctl", "", ""), "name", "$1", "subject", "(.*)")
          )

      - record: instance:hpcvet_drift:unexplained
        expr: |
          instance:hpcvet_drift:since_timestamp_seconds
          unless on (instance, setting, name) instance:hpcvet_setting:explained
          unless (instance:hpcvet_drift:info{setting=~".* limit.*"}
                  and on (instance) instance:hpcvet_finding:root_cause{check="daemon-limit-pending"})

      - record: node_group:hpcvet_setting:replaced_unexplained
        expr: |
          node_group:hpcvet_setting:replaced
          unless on (node_group, setting, name)
            count by (node_group, setting, name) (instance:hpcvet_setting:explained)
            >= max by (node_group, setting, name) (node_group:hpcvet_setting:majority) / 2

      # One alert for a node or a group, as one wrong image changes many settings.
      - alert: HpcvetNodeDrift
        expr: count by (instance, node_group) (instance:hpcvet_drift:unexplained)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node differs from most nodes of its group.
          description: >-
            {{ $labels.instance }} differs from group {{ $labels.node_group }} in {{ $value }} setting(s).
            {{- range $i, $drift := printf `instance:hpcvet_drift:unexplained{instance=%q}` $labels.instance
            | query | sortByLabel "subject" | sortByLabel "setting" }}{{ if lt $i 10 }}
            {{ .Labels.setting }}{{ with .Labels.subject }} {{ . }}{{ end }}: {{ .Labels.value }}, not
            {{ .Labels.majority }}, since {{ (toTime .Value).Format "2006-01-02 15:04 MST" }}.{{ end }}{{ end }}
          runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetnodedrift

      - alert: HpcvetMajorityChanged
        expr: count by (node_group) (node_group:hpcvet_setting:replaced_unexplained)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Most nodes of a group have a new value for a setting.
          description: >-
            The majority of group {{ $labels.node_group }} has changed in {{ $value }} setting(s).
            {{- range $i, $change := printf `node_group:hpcvet_setting:replaced_unexplained{node_group=%q}` $labels.node_group
            | query | sortByLabel "subject" | sortByLabel "setting" }}{{ if lt $i 10 }}
            {{ .Labels.setting }}{{ with .Labels.subject }} {{ . }}{{ end }}: now {{ .Labels.majority }}, was
            {{ .Labels.value }}, which {{ .Value }} node(s) still have.{{ end }}{{ end }}
          runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetmajoritychanged
