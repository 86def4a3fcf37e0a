# Which nodes differ from their peers, and since when. Needs alerts.rules.yml.
#
# A setting is the label `setting` together with the labels of its metric (daemon, kind, name, ...).
# Its value is the label `value`, so that numbers and text are compared in the same way.
groups:
  - name: hpcvet-drift
    interval: 1m
    rules:
      # 1. Nodes with one hash have the same settings: one profile. A node with no hash is a profile of its own.
      - record: instance:hpcvet_profile:info
        expr: |
          count_values by (instance, node_group) ("profile",
            max by (instance) (hpcvet_settings_hash) * on (instance) group_left (node_group) instance:hpcvet_node:info)
          or on (instance)
            group without (job) (label_replace(instance:hpcvet_node:info, "profile", "$1", "instance", "(.*)"))

      # Two nodes speak for a profile, as one may go down while these rules run. If they drift, all its
      # nodes are examined from the next evaluation on, so that each is listed.
      - record: instance:hpcvet_node:examined
        expr: |
          group by (instance, node_group) (
              topk by (node_group, profile) (2, instance:hpcvet_profile:info)
            or
              (instance:hpcvet_profile:info and on (node_group, profile) profile:hpcvet_drift:info)
            or
              (instance:hpcvet_profile:info and on (instance) instance:hpcvet_drift:info)
          )

      # 2. The settings of those nodes. Each must be part of the agent's hash.
      - record: instance:hpcvet_setting:info
        labels: {setting: memlock limit}
        expr: |
          count_values by (instance, node_group, daemon, kind) ("value",
            hpcvet_daemon_memlock_limit_bytes * on (instance) group_left (node_group) instance:hpcvet_node:examined)

      - record: instance:hpcvet_setting:info
        labels: {setting: open files limit}
        expr: |
          count_values by (instance, node_group, daemon, kind) ("value",
            hpcvet_daemon_open_files_limit * on (instance) group_left (node_group) instance:hpcvet_node:examined)

      - record: instance:hpcvet_setting:info
        labels: {setting: stack limit}
        expr: |
          count_values by (instance, node_group, daemon, kind) ("value",
            hpcvet_daemon_stack_limit_bytes * on (instance) group_left (node_group) instance:hpcvet_node:examined)

      # The kernel's default follows the free memory at boot, so like nodes differ by a little.
      - record: instance:hpcvet_setting:info
        labels: {setting: processes limit (nearest power of 2)}
        expr: |
          count_values by (instance, node_group, daemon, kind) ("value",
            2 ^ round(log2(
              hpcvet_daemon_processes_limit * on (instance) group_left (node_group) instance:hpcvet_node:examined)))

      - record: instance:hpcvet_setting:info
        labels: {setting: Slurm propagates}
        expr: |
          count_values by (instance, node_group, resource) ("value",
            hpcvet_slurm_limit_propagated * on (instance) group_left (node_group) instance:hpcvet_node:examined)

      # Those left out follow the free memory too.
      - record: instance:hpcvet_setting:info
        labels: {setting: sysctl}
        expr: |
          count_values by (instance, node_group, name, index) ("value",
            hpcvet_sysctl{name!~"net.ipv4.tcp_mem|net.ipv4.udp_mem|fs.file-max|kernel.threads-max|vm.min_free_kbytes"}
            * on (instance) group_left (node_group) instance:hpcvet_node:examined)
          or
            group by (instance, node_group, name, value) (
              hpcvet_sysctl_info * on (instance) group_left (node_group) instance:hpcvet_node:examined)

      - record: instance:hpcvet_setting:info
        labels: {setting: kernel}
        expr: |
          group by (instance, node_group, value) (
            label_replace(
              hpcvet_node_info * on (instance) group_left (node_group) instance:hpcvet_node:examined,
              "value", "$1", "kernel", "(.*)"))

      - record: instance:hpcvet_port:examined
        expr: |
          group by (instance, node_group, device, port) (
            hpcvet_port_active * on (instance) group_left (node_group) instance:hpcvet_node:examined == 1)

      # A node with no device has 0. One with a device that does not answer has no count.
      - record: instance:hpcvet_setting:info
        labels: {setting: active ports}
        expr: |
          count_values by (instance, node_group) ("value",
              count by (instance, node_group) (instance:hpcvet_port:examined)
            or
              0 * instance:hpcvet_node:examined and on (instance) hpcvet_collector_success{collector="ports"} == 1)
          unless on (instance) hpcvet_device_readable == 0

      - record: instance:hpcvet_setting:info
        labels: {setting: rate in Gb/s}
        expr: |
          count_values by (instance, node_group, device, port) ("value",
            hpcvet_port_rate_bytes_per_second
            * on (instance, device, port) group_left (node_group) instance:hpcvet_port:examined * 8 / 1e9)

      - record: instance:hpcvet_setting:info
        labels: {setting: MTU}
        expr: |
          count_values by (instance, node_group, device, port, interface) ("value",
              hpcvet_port_mtu_bytes
              * on (instance, device, port) group_left (node_group) instance:hpcvet_port:examined
            or
              hpcvet_netdev_mtu_bytes * on (instance) group_left (node_group) instance:hpcvet_node:examined
              and on (instance, interface) hpcvet_netdev_up == 1)

      - record: instance:hpcvet_setting:info
        labels: {setting: firmware}
        expr: |
          group by (instance, node_group, board, value) (
            label_replace(
              hpcvet_device_info{board!="", firmware!=""}
              * on (instance) group_left (node_group) instance:hpcvet_node:examined,
              "value", "$1", "firmware", "(.*)"))

      # How many nodes of a group have each value. After a restart of Prometheus, a node's former profile
      # lingers for five minutes, so the latest is taken.
      - record: node_group:hpcvet_setting:count
        expr: |
          sum without (profile) (
            group without (instance) (
              instance:hpcvet_setting:info
              * on (instance) group_left (profile) topk by (instance) (1, timestamp(instance:hpcvet_profile:info)))
            * on (node_group, profile) group_left () count by (node_group, profile) (instance:hpcvet_profile:info))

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

      # Each value beside its group's majority, and a `subject` to show, such as "slurmd soft" or "mlx5_0:1".
      - record: node_group:hpcvet_setting:compared
        expr: |
          label_replace(label_replace(label_join(
              (node_group:hpcvet_setting:count or 0 * node_group:hpcvet_setting:established)
              * ignoring (value, majority) group_left (majority)
                group without (value) (label_replace(node_group:hpcvet_setting:majority, "majority", "$1", "value", "(.*)")),
            "subject", " ", "daemon", "kind", "resource", "name", "index", "device", "port", "interface", "board"),
            "subject", "$1", "subject", " *(.*?) *"),
            "subject", "$1:$2", "subject", "(.+) ([0-9]+)")

      # 4. Values other than the majority: the established one marks a change, and any other is drift.
      - record: node_group:hpcvet_setting:replaced
        expr: |
          node_group:hpcvet_setting:compared
          and ignoring (majority, subject) (node_group:hpcvet_setting:established unless node_group:hpcvet_setting:majority)

      - record: node_group:hpcvet_setting:drifted
        expr: |
          node_group:hpcvet_setting:compared
          unless ignoring (majority, subject) (node_group:hpcvet_setting:established or node_group:hpcvet_setting:majority)

      # 5. The nodes that have a drifted value.
      - record: instance:hpcvet_drift:info
        expr: |
          group by (instance, node_group, setting, subject, name, value, majority) (
            instance:hpcvet_setting:info
            * ignoring (instance, majority, subject) group_left (majority, subject) node_group:hpcvet_setting:drifted
          )

      - record: profile:hpcvet_drift:info
        expr: group by (node_group, profile) (instance:hpcvet_profile:info and on (instance) instance:hpcvet_drift:info)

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
