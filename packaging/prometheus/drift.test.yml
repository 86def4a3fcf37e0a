rule_files: [alerts.rules.yml, drift.rules.yml]
evaluation_interval: 1m
group_eval_order: [hpcvet-findings, hpcvet-agents, hpcvet-drift]

tests:
  - name: a node that differs in several settings is one alert, with both values and the time
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="5.14.0-503"}', values: 1x40}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="5.14.0-503"}', values: 1x40}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="5.14.0-427"}', values: 1x40}
      - {series: 'hpcvet_sysctl{instance="n1", name="net.ipv4.tcp_rmem", index="2"}', values: 6291456x40}
      - {series: 'hpcvet_sysctl{instance="n2", name="net.ipv4.tcp_rmem", index="2"}', values: 6291456x40}
      - {series: 'hpcvet_sysctl{instance="n3", name="net.ipv4.tcp_rmem", index="2"}', values: 6291456x4 4096x35}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n1", daemon="slurmd", kind="soft"}', values: Inf+0x40}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n2", daemon="slurmd", kind="soft"}', values: Inf+0x40}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n3", daemon="slurmd", kind="soft"}', values: 8388608x40}
    alert_rule_test:
      - {eval_time: 14m, alertname: HpcvetNodeDrift}
      - eval_time: 30m
        alertname: HpcvetNodeDrift
        exp_alerts:
          - exp_labels: {severity: warning, instance: n3, node_group: c}
            exp_annotations:
              summary: A node differs from most nodes of its group.
              description: >-
                n3 differs from group c in 3 setting(s).
                kernel: 5.14.0-427, not 5.14.0-503, since 1970-01-01 00:00 UTC.
                memlock limit slurmd soft: 8388608, not +Inf, since 1970-01-01 00:00 UTC.
                sysctl net.ipv4.tcp_rmem:2: 4096, not 6291456, since 1970-01-01 00:05 UTC.
              runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetnodedrift
      - {eval_time: 30m, alertname: HpcvetMajorityChanged}

  - name: each kind of setting is compared
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c"}', values: 1x5}
      - {series: 'hpcvet_daemon_open_files_limit{instance="n1", daemon="slurmd", kind="hard"}', values: 131072x5}
      - {series: 'hpcvet_daemon_open_files_limit{instance="n2", daemon="slurmd", kind="hard"}', values: 131072x5}
      - {series: 'hpcvet_daemon_open_files_limit{instance="n3", daemon="slurmd", kind="hard"}', values: 1024x5}
      - {series: 'hpcvet_daemon_stack_limit_bytes{instance="n1", daemon="slurmd", kind="hard"}', values: 8388608x5}
      - {series: 'hpcvet_daemon_stack_limit_bytes{instance="n2", daemon="slurmd", kind="hard"}', values: 8388608x5}
      - {series: 'hpcvet_daemon_stack_limit_bytes{instance="n3", daemon="slurmd", kind="hard"}', values: 4194304x5}
      - {series: 'hpcvet_daemon_processes_limit{instance="n1", daemon="slurmd", kind="hard"}', values: 1029345x5}
      - {series: 'hpcvet_daemon_processes_limit{instance="n2", daemon="slurmd", kind="hard"}', values: 1029345x5}
      - {series: 'hpcvet_daemon_processes_limit{instance="n3", daemon="slurmd", kind="hard"}', values: 4096x5}
      - {series: 'hpcvet_slurm_limit_propagated{instance="n1", resource="memlock"}', values: 0x5}
      - {series: 'hpcvet_slurm_limit_propagated{instance="n2", resource="memlock"}', values: 0x5}
      - {series: 'hpcvet_slurm_limit_propagated{instance="n3", resource="memlock"}', values: 1x5}
      - {series: 'hpcvet_sysctl_info{instance="n1", name="net.ipv4.tcp_congestion_control", value="cubic"}', values: 1x5}
      - {series: 'hpcvet_sysctl_info{instance="n2", name="net.ipv4.tcp_congestion_control", value="cubic"}', values: 1x5}
      - {series: 'hpcvet_sysctl_info{instance="n3", name="net.ipv4.tcp_congestion_control", value="bbr"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n1", device="d", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n2", device="d", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n3", device="d", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n1", device="e", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n2", device="e", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n3", device="e", port="1"}', values: 0x5}
      - {series: 'hpcvet_port_rate_bytes_per_second{instance="n1", device="d", port="1"}', values: 25e9x5}
      - {series: 'hpcvet_port_rate_bytes_per_second{instance="n2", device="d", port="1"}', values: 25e9x5}
      - {series: 'hpcvet_port_rate_bytes_per_second{instance="n3", device="d", port="1"}', values: 12.5e9x5}
      - {series: 'hpcvet_port_mtu_bytes{instance="n1", device="d", port="1"}', values: 4096x5}
      - {series: 'hpcvet_port_mtu_bytes{instance="n2", device="d", port="1"}', values: 4096x5}
      - {series: 'hpcvet_port_mtu_bytes{instance="n3", device="d", port="1"}', values: 1024x5}
      - {series: 'hpcvet_netdev_up{instance="n1", interface="ib0"}', values: 1x5}
      - {series: 'hpcvet_netdev_up{instance="n2", interface="ib0"}', values: 1x5}
      - {series: 'hpcvet_netdev_up{instance="n3", interface="ib0"}', values: 1x5}
      - {series: 'hpcvet_netdev_mtu_bytes{instance="n1", interface="ib0"}', values: 4092x5}
      - {series: 'hpcvet_netdev_mtu_bytes{instance="n2", interface="ib0"}', values: 4092x5}
      - {series: 'hpcvet_netdev_mtu_bytes{instance="n3", interface="ib0"}', values: 2044x5}
      - {series: 'hpcvet_device_info{instance="n1", device="d", board="cx6", firmware="20.39"}', values: 1x5}
      - {series: 'hpcvet_device_info{instance="n2", device="d", board="cx6", firmware="20.39"}', values: 1x5}
      - {series: 'hpcvet_device_info{instance="n3", device="d", board="cx6", firmware="20.31"}', values: 1x5}
    promql_expr_test:
      - expr: sum by (instance, setting, subject, value, majority) (instance:hpcvet_drift:info)
        eval_time: 1m
        exp_samples:
          - labels: '{instance="n3", setting="open files limit", subject="slurmd hard", value="1024", majority="131072"}'
            value: 1
          - labels: '{instance="n3", setting="stack limit", subject="slurmd hard", value="4194304", majority="8388608"}'
            value: 1
          - labels: '{instance="n3", setting="processes limit (nearest power of 2)", subject="slurmd hard", value="4096", majority="1048576"}'
            value: 1
          - labels: '{instance="n3", setting="Slurm propagates", subject="memlock", value="1", majority="0"}'
            value: 1
          - labels: '{instance="n3", setting="sysctl", subject="net.ipv4.tcp_congestion_control", value="bbr", majority="cubic"}'
            value: 1
          - labels: '{instance="n3", setting="active ports", value="1", majority="2"}'
            value: 1
          - labels: '{instance="n3", setting="rate in Gb/s", subject="d:1", value="100", majority="200"}'
            value: 1
          - labels: '{instance="n3", setting="MTU", subject="d:1", value="1024", majority="4096"}'
            value: 1
          - labels: '{instance="n3", setting="MTU", subject="ib0", value="2044", majority="4092"}'
            value: 1
          - labels: '{instance="n3", setting="firmware", subject="cx6", value="20.31", majority="20.39"}'
            value: 1

  - name: two nodes speak for those with their hash, and all that drift are listed a minute later
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n4", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n5", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n6", class="c", kernel="b"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n7", class="c", kernel="b"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n8", class="c", kernel="b"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n9", class="c", kernel="b"}', values: 1x5}
      # The agent of n9 has no hash.
      - {series: 'hpcvet_settings_hash{instance="n1"}', values: 281474976710655x5}
      - {series: 'hpcvet_settings_hash{instance="n2"}', values: 281474976710655x5}
      - {series: 'hpcvet_settings_hash{instance="n3"}', values: 281474976710655x5}
      - {series: 'hpcvet_settings_hash{instance="n4"}', values: 281474976710655x5}
      - {series: 'hpcvet_settings_hash{instance="n5"}', values: 281474976710655x5}
      - {series: 'hpcvet_settings_hash{instance="n6"}', values: 281474976710654x5}
      - {series: 'hpcvet_settings_hash{instance="n7"}', values: 281474976710654x5}
      - {series: 'hpcvet_settings_hash{instance="n8"}', values: 281474976710654x5}
    promql_expr_test:
      - expr: sum by (value) (node_group:hpcvet_setting:count)
        eval_time: 0m
        exp_samples: &counts [{labels: '{value="a"}', value: 5}, {labels: '{value="b"}', value: 4}]
      - {expr: 'sum by (value) (node_group:hpcvet_setting:count)', eval_time: 5m, exp_samples: *counts}
      - expr: count by (value) (instance:hpcvet_setting:info)
        eval_time: 0m
        exp_samples: [{labels: '{value="a"}', value: 2}, {labels: '{value="b"}', value: 3}]
      - expr: count by (value) (instance:hpcvet_setting:info)
        eval_time: 5m
        exp_samples: [{labels: '{value="a"}', value: 2}, {labels: '{value="b"}', value: 4}]
      - expr: count by (instance) (instance:hpcvet_drift:info{setting="kernel", value="b", majority="a"})
        eval_time: 1m
        exp_samples:
          - {labels: '{instance="n6"}', value: 1}
          - {labels: '{instance="n7"}', value: 1}
          - {labels: '{instance="n8"}', value: 1}
          - {labels: '{instance="n9"}', value: 1}

  - name: a node that leaves its profile, or goes down, takes only its own vote along
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x1 stale}
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="b"}', values: _x2 1x3}
      - {series: 'hpcvet_settings_hash{instance="n1"}', values: 7x1 8x3}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x1 stale}
      - {series: 'hpcvet_settings_hash{instance="n2"}', values: 7x1 stale}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n4", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n5", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_settings_hash{instance="n3"}', values: 7x5}
      - {series: 'hpcvet_settings_hash{instance="n4"}', values: 7x5}
      - {series: 'hpcvet_settings_hash{instance="n5"}', values: 7x5}
    promql_expr_test:
      - expr: sum by (value) (node_group:hpcvet_setting:count)
        eval_time: 2m
        exp_samples: [{labels: '{value="a"}', value: 3}, {labels: '{value="b"}', value: 1}]
      - expr: count by (instance) (instance:hpcvet_drift:info)
        eval_time: 2m
        exp_samples: [{labels: '{instance="n1"}', value: 1}]

  - name: drifting nodes stay listed as their hash changes, and mended ones do not have all others examined
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x6}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x6}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x6}
      - {series: 'hpcvet_node_info{instance="n4", class="c", kernel="a"}', values: 1x6}
      - {series: 'hpcvet_node_info{instance="n5", class="c", kernel="a"}', values: 1x6}
      - {series: 'hpcvet_node_info{instance="n6", class="c", kernel="a"}', values: 1x6}
      - {series: 'hpcvet_node_info{instance="n7", class="c", kernel="a"}', values: 1x6}
      - {series: 'hpcvet_sysctl{instance="n1", name="s"}', values: 1x6}
      - {series: 'hpcvet_sysctl{instance="n2", name="s"}', values: 1x6}
      - {series: 'hpcvet_sysctl{instance="n3", name="s"}', values: 1x6}
      - {series: 'hpcvet_sysctl{instance="n4", name="s"}', values: 1x6}
      - {series: 'hpcvet_sysctl{instance="n5", name="s"}', values: 2 2 3 3 1 1 1}
      - {series: 'hpcvet_sysctl{instance="n6", name="s"}', values: 2 2 3 3 1 1 1}
      - {series: 'hpcvet_sysctl{instance="n7", name="s"}', values: 2 2 3 3 1 1 1}
      - {series: 'hpcvet_settings_hash{instance="n1"}', values: 1x6}
      - {series: 'hpcvet_settings_hash{instance="n2"}', values: 1x6}
      - {series: 'hpcvet_settings_hash{instance="n3"}', values: 1x6}
      - {series: 'hpcvet_settings_hash{instance="n4"}', values: 1x6}
      - {series: 'hpcvet_settings_hash{instance="n5"}', values: 2 2 3 3 1 1 1}
      - {series: 'hpcvet_settings_hash{instance="n6"}', values: 2 2 3 3 1 1 1}
      - {series: 'hpcvet_settings_hash{instance="n7"}', values: 2 2 3 3 1 1 1}
    promql_expr_test:
      - {expr: 'count(instance:hpcvet_drift:info{value="3"})', eval_time: 2m, exp_samples: [{labels: '{}', value: 3}]}
      - {expr: 'max_over_time(count(instance:hpcvet_node:examined)[6m:1m])', eval_time: 6m, exp_samples: [{labels: '{}', value: 5}]}
      - {expr: 'count(instance:hpcvet_node:examined)', eval_time: 6m, exp_samples: [{labels: '{}', value: 2}]}

  - name: a profile that lingers from before a restart of Prometheus breaks no rule
    interval: 1m
    input_series:
      - {series: 'instance:hpcvet_profile:info{instance="n3", node_group="c", profile="7"}', values: "1"}
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: _ 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: _ 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="b"}', values: _ 1x5}
      - {series: 'hpcvet_settings_hash{instance="n1"}', values: _ 7x5}
      - {series: 'hpcvet_settings_hash{instance="n2"}', values: _ 7x5}
      - {series: 'hpcvet_settings_hash{instance="n3"}', values: _ 8x5}
    promql_expr_test:
      - expr: count by (instance) (instance:hpcvet_drift:info)
        eval_time: 2m
        exp_samples: [{labels: '{instance="n3"}', value: 1}]

  - name: ties, a plurality, small groups and ignored nodes say nothing
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="t1", class="tie", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="t2", class="tie", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="t3", class="tie", kernel="b"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="t4", class="tie", kernel="b"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="t1", name="plurality"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="t2", name="plurality"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="t3", name="plurality"}', values: 2x5}
      - {series: 'hpcvet_sysctl{instance="t4", name="plurality"}', values: 3x5}
      - {series: 'hpcvet_sysctl{instance="t1", name="only.here"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="s1", class="small", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="s2", class="small", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="s3", class="small", kernel="b", hpcvet_ignore="true"}', values: 1x5}
      - {series: 'hpcvet_device_info{instance="s1", device="d0", board="b", firmware="1"}', values: 1x5}
      - {series: 'hpcvet_device_info{instance="s2", device="d0", board="b", firmware="1"}', values: 1x5}
      - {series: 'hpcvet_device_info{instance="s2", device="d1", board="b", firmware="2"}', values: 1x5}
    promql_expr_test:
      - {expr: 'node_group:hpcvet_setting:majority or instance:hpcvet_drift:info', eval_time: 5m, exp_samples: []}
      - {expr: 'count(node_group:hpcvet_setting:count)', eval_time: 5m, exp_samples: [{labels: '{}', value: 9}]}

  - name: the node_group label outranks the class, and boards are compared apart
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n4", class="c", kernel="b", node_group="test"}', values: 1x5}
      - {series: 'hpcvet_device_info{instance="n1", board="cx6", firmware="20.1"}', values: 1x5}
      - {series: 'hpcvet_device_info{instance="n2", board="cx6", firmware="20.1"}', values: 1x5}
      - {series: 'hpcvet_device_info{instance="n3", board="cx7", firmware="28.1"}', values: 1x5}
    promql_expr_test:
      - {expr: 'instance:hpcvet_drift:info', eval_time: 5m, exp_samples: []}
      - expr: count by (node_group) (instance:hpcvet_node:info)
        eval_time: 5m
        exp_samples: [{labels: '{node_group="c"}', value: 3}, {labels: '{node_group="test"}', value: 1}]

  - name: what differs between like nodes by nature, or is unknown, is no drift
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c"}', values: 1x5}
      - {series: 'hpcvet_daemon_processes_limit{instance="n1", daemon="slurmd", kind="hard"}', values: 1029345x5}
      - {series: 'hpcvet_daemon_processes_limit{instance="n2", daemon="slurmd", kind="hard"}', values: 1029345x5}
      - {series: 'hpcvet_daemon_processes_limit{instance="n3", daemon="slurmd", kind="hard"}', values: 1029311x5}
      - {series: 'hpcvet_sysctl{instance="n1", name="fs.file-max"}', values: 26214400x5}
      - {series: 'hpcvet_sysctl{instance="n2", name="fs.file-max"}', values: 26214400x5}
      - {series: 'hpcvet_sysctl{instance="n3", name="fs.file-max"}', values: 26214100x5}
      - {series: 'hpcvet_collector_success{instance="n1", collector="ports"}', values: 1x5}
      - {series: 'hpcvet_collector_success{instance="n2", collector="ports"}', values: 1x5}
      - {series: 'hpcvet_collector_success{instance="n3", collector="ports"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n1", device="d", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n2", device="d", port="1"}', values: 1x5}
      - {series: 'hpcvet_netdev_up{instance="n1", interface="eth1"}', values: 0x5}
      - {series: 'hpcvet_netdev_up{instance="n2", interface="eth1"}', values: 0x5}
      - {series: 'hpcvet_netdev_up{instance="n3", interface="eth1"}', values: 0x5}
      - {series: 'hpcvet_netdev_mtu_bytes{instance="n1", interface="eth1"}', values: 9000x5}
      - {series: 'hpcvet_netdev_mtu_bytes{instance="n2", interface="eth1"}', values: 9000x5}
      - {series: 'hpcvet_netdev_mtu_bytes{instance="n3", interface="eth1"}', values: 1500x5}
      - {series: 'hpcvet_device_readable{instance="n3", device="d"}', values: 0x5}
    promql_expr_test:
      - {expr: 'instance:hpcvet_drift:info', eval_time: 5m, exp_samples: []}

  - name: drift that a finding explains is listed, and has no alert of its own
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c"}', values: 1x5}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n1", daemon="slurmd", kind="hard"}', values: 9e9x5}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n2", daemon="slurmd", kind="hard"}', values: 9e9x5}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n3", daemon="slurmd", kind="hard"}', values: 65536x5}
      - {series: 'hpcvet_finding{instance="n3", check="daemon-memlock-low", severity="warning", subject="slurmd"}', values: 1x5}
      - {series: 'hpcvet_daemon_open_files_limit{instance="n1", daemon="res"}', values: 131072x5}
      - {series: 'hpcvet_daemon_open_files_limit{instance="n2", daemon="res"}', values: 131072x5}
      - {series: 'hpcvet_daemon_open_files_limit{instance="n3", daemon="res"}', values: 1024x5}
      - {series: 'hpcvet_finding{instance="n3", check="daemon-limit-pending", severity="warning", subject="res"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n1", device="d", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n2", device="d", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n3", device="d", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n1", device="e", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n2", device="e", port="1"}', values: 1x5}
      - {series: 'hpcvet_port_active{instance="n3", device="e", port="1"}', values: 0x5}
      - {series: 'hpcvet_finding{instance="n3", check="port-down", severity="warning", subject="e:1"}', values: 1x5}
      - {series: 'hpcvet_port_rate_bytes_per_second{instance="n1", device="d", port="1"}', values: 25e9x5}
      - {series: 'hpcvet_port_rate_bytes_per_second{instance="n2", device="d", port="1"}', values: 25e9x5}
      - {series: 'hpcvet_port_rate_bytes_per_second{instance="n3", device="d", port="1"}', values: 12.5e9x5}
      - {series: 'hpcvet_finding{instance="n3", check="port-rate-low", severity="warning", subject="d:1"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="n1", name="expected"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="n2", name="expected"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="n3", name="expected"}', values: 0x5}
      - {series: 'hpcvet_finding{instance="n3", check="sysctl-unexpected", severity="warning", subject="expected"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="n1", name="other"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="n2", name="other"}', values: 1x5}
      - {series: 'hpcvet_sysctl{instance="n3", name="other"}', values: 0x5}
    promql_expr_test:
      - {expr: 'count(instance:hpcvet_drift:info)', eval_time: 1m, exp_samples: [{labels: '{}', value: 6}]}
      - expr: count by (subject) (instance:hpcvet_drift:unexplained)
        eval_time: 1m
        exp_samples: [{labels: '{subject="other"}', value: 1}]

  - name: the time of a drift outlasts a reboot, and the alert ends with the drift
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x50}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x50}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x1 stale _x37 1x9}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="b"}', values: _x2 1x7 stale _x9 1x19 stale}
    promql_expr_test:
      - expr: max(instance:hpcvet_drift:since_timestamp_seconds and on (instance) ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples: [{labels: '{}', value: 120}]
      - {expr: 'ALERTS or instance:hpcvet_drift:since_timestamp_seconds', eval_time: 41m, exp_samples: []}

  - name: a new majority is one alert, and nodes with the old value are not accused until it is established
    interval: 5m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x40}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x40}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x40}
      - {series: 'hpcvet_sysctl{instance="n1", name="net.core.somaxconn"}', values: 8192x11 128x28}
      - {series: 'hpcvet_sysctl{instance="n2", name="net.core.somaxconn"}', values: 8192x11 128x28}
      - {series: 'hpcvet_sysctl{instance="n3", name="net.core.somaxconn"}', values: 8192x40}
      - {series: 'hpcvet_slurm_limit_propagated{instance="n1", resource="stack"}', values: 0x11 1x28}
      - {series: 'hpcvet_slurm_limit_propagated{instance="n2", resource="stack"}', values: 0x11 1x28}
      - {series: 'hpcvet_slurm_limit_propagated{instance="n3", resource="stack"}', values: 0x11 1x28}
    alert_rule_test:
      - {eval_time: 74m, alertname: HpcvetMajorityChanged}
      - eval_time: 110m
        alertname: HpcvetMajorityChanged
        exp_alerts:
          - exp_labels: {severity: warning, node_group: c}
            exp_annotations:
              summary: Most nodes of a group have a new value for a setting.
              description: >-
                The majority of group c has changed in 2 setting(s).
                Slurm propagates stack: now 1, was 0, which 0 node(s) still have.
                sysctl net.core.somaxconn: now 128, was 8192, which 1 node(s) still have.
              runbook_url: file:///usr/share/doc/hpcvet/fleet.md#hpcvetmajoritychanged
      - {eval_time: 110m, alertname: HpcvetNodeDrift}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 150m
        exp_samples: [{labels: '{alertname="HpcvetNodeDrift", instance="n3"}', value: 1}]

  - name: a new majority that findings explain is only their page, and its repair is quiet
    interval: 5m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c"}', values: 1x20}
      - {series: 'hpcvet_node_info{instance="n2", class="c"}', values: 1x20}
      - {series: 'hpcvet_node_info{instance="n3", class="c"}', values: 1x20}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n1", daemon="slurmd", kind="hard"}', values: 9e9x11 65536x5 9e9x2}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n2", daemon="slurmd", kind="hard"}', values: 9e9x11 65536x5 9e9x2}
      - {series: 'hpcvet_daemon_memlock_limit_bytes{instance="n3", daemon="slurmd", kind="hard"}', values: 9e9x11 65536x5 9e9x2}
      - {series: 'hpcvet_finding{instance="n1", check="daemon-memlock-low", severity="critical"}', values: _x12 1x6 stale}
      - {series: 'hpcvet_finding{instance="n2", check="daemon-memlock-low", severity="critical"}', values: _x12 1x6 stale}
      - {series: 'hpcvet_finding{instance="n3", check="daemon-memlock-low", severity="critical"}', values: _x12 1x6 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{finding_severity=""})
        eval_time: 85m
        exp_samples: [{labels: '{alertname="HpcvetNodesCritical"}', value: 1}]
      - {expr: 'count(node_group:hpcvet_setting:replaced)', eval_time: 85m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: 'ALERTS or node_group:hpcvet_setting:replaced', eval_time: 100m, exp_samples: []}
