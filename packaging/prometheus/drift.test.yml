rule_files: [alerts.rules.yml, drift.rules.yml]
evaluation_interval: 1m
group_eval_order: [hpcvet-findings, hpcvet-agents, hpcvet-drift]

tests:
  - name: a node that differs in several settings is one alert, with both values and the time
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="5.14.0-503"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n1", list="kernel||5.14.0-503;"}', values: 1x40}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="5.14.0-503"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n2", list="kernel||5.14.0-503;"}', values: 1x40}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="5.14.0-427"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n3", list="kernel||5.14.0-427;"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n1", list="sysctl|net.ipv4.tcp_rmem:2|6291456;"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n2", list="sysctl|net.ipv4.tcp_rmem:2|6291456;"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n3", list="sysctl|net.ipv4.tcp_rmem:2|6291456;"}', values: 1x4 stale}
      - {series: 'hpcvet_settings_info{instance="n3", list="sysctl|net.ipv4.tcp_rmem:2|4096;"}', values: _x5 1x35}
      - {series: 'hpcvet_settings_info{instance="n1", list="memlock limit|slurmd soft|+Inf;"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n2", list="memlock limit|slurmd soft|+Inf;"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n3", list="memlock limit|slurmd soft|8388608;"}', values: 1x40}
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

  - name: each entry of a full list is compared, wherever a node has it, and a value may hold a bar
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n4", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n5", class="c"}', values: 1x5}
      - series: 'hpcvet_settings_info{instance="n1", list="sysctl|s0|1;sysctl|s1|1;sysctl|s2|1;sysctl|s3|1;sysctl|s4|1;sysctl|s5|1;sysctl|s6|1;sysctl|s7|1;sysctl|s8|1;sysctl|s9|1;sysctl|s10|1;sysctl|s11|1;sysctl|s12|1;sysctl|s13|1;sysctl|s14|1;sysctl|s15|1;"}'
        values: 1x5
      - series: 'hpcvet_settings_info{instance="n2", list="sysctl|s0|1;sysctl|s1|1;sysctl|s2|1;sysctl|s3|1;sysctl|s4|1;sysctl|s5|1;sysctl|s6|1;sysctl|s7|1;sysctl|s8|1;sysctl|s9|1;sysctl|s10|1;sysctl|s11|1;sysctl|s12|1;sysctl|s13|1;sysctl|s14|1;sysctl|s15|1;"}'
        values: 1x5
      - series: 'hpcvet_settings_info{instance="n3", list="sysctl|s15|1;sysctl|s14|1;sysctl|s13|1;sysctl|s12|1;sysctl|s11|1;sysctl|s10|1;sysctl|s9|1;sysctl|s8|1;sysctl|s7|1;sysctl|s6|1;sysctl|s5|1;sysctl|s4|1;sysctl|s3|1;sysctl|s2|1;sysctl|s1|1;sysctl|s0|1;"}'
        values: 1x5
      - series: 'hpcvet_settings_info{instance="n4", list="sysctl|s0||2;sysctl|s1||2;sysctl|s2||2;sysctl|s3||2;sysctl|s4||2;sysctl|s5||2;sysctl|s6||2;sysctl|s7||2;sysctl|s8||2;sysctl|s9||2;sysctl|s10||2;sysctl|s11||2;sysctl|s12||2;sysctl|s13||2;sysctl|s14||2;sysctl|s15||2;"}'
        values: 1x5
      - series: 'hpcvet_settings_info{instance="n5", list="sysctl|s0||2;sysctl|s1||2;sysctl|s2||2;sysctl|s3||2;sysctl|s4||2;sysctl|s5||2;sysctl|s6||2;sysctl|s7||2;sysctl|s8||2;sysctl|s9||2;sysctl|s10||2;sysctl|s11||2;sysctl|s12||2;sysctl|s13||2;sysctl|s14||2;sysctl|s15||2;"}'
        values: 1x5
    promql_expr_test:
      - expr: count by (instance, value, majority) (instance:hpcvet_drift:info)
        eval_time: 0m
        exp_samples:
          - {labels: '{instance="n4", value="|2", majority="1"}', value: 16}
          - {labels: '{instance="n5", value="|2", majority="1"}', value: 16}

  - name: ties, a plurality, small groups and ignored nodes say nothing
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="t1", class="tie", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t1", list="kernel||a;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="t2", class="tie", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t2", list="kernel||a;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="t3", class="tie", kernel="b"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t3", list="kernel||b;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="t4", class="tie", kernel="b"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t4", list="kernel||b;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t1", list="sysctl|plurality|1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t2", list="sysctl|plurality|1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t3", list="sysctl|plurality|2;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t4", list="sysctl|plurality|3;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="t1", list="sysctl|only.here|1;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="s1", class="small", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="s1", list="kernel||a;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="s2", class="small", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="s2", list="kernel||a;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="s3", class="small", kernel="b", hpcvet_ignore="true"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="s3", list="kernel||b;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="s1", list="firmware|b|1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="s2", list="firmware|b|1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="s2", list="firmware|b|2;"}', values: 1x5}
    promql_expr_test:
      - {expr: 'node_group:hpcvet_setting:majority or instance:hpcvet_drift:info', eval_time: 5m, exp_samples: []}
      - {expr: 'count(node_group:hpcvet_setting:count)', eval_time: 5m, exp_samples: [{labels: '{}', value: 9}]}

  - name: the node_group label outranks the class, and boards are compared apart
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n1", list="kernel||a;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n2", list="kernel||a;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n3", list="kernel||a;"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n4", class="c", kernel="b", node_group="test"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n4", list="kernel||b;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n1", list="firmware|cx6|20.1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n2", list="firmware|cx6|20.1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n3", list="firmware|cx7|28.1;"}', values: 1x5}
    promql_expr_test:
      - {expr: 'instance:hpcvet_drift:info', eval_time: 5m, exp_samples: []}
      - expr: count by (node_group) (instance:hpcvet_node:info)
        eval_time: 5m
        exp_samples: [{labels: '{node_group="c"}', value: 3}, {labels: '{node_group="test"}', value: 1}]

  - name: drift that a finding explains is listed, and has no alert of its own
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n2", class="c"}', values: 1x5}
      - {series: 'hpcvet_node_info{instance="n3", class="c"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n1", list="memlock limit|slurmd hard|9000000000;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n2", list="memlock limit|slurmd hard|9000000000;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n3", list="memlock limit|slurmd hard|65536;"}', values: 1x5}
      - {series: 'hpcvet_finding{instance="n3", check="daemon-memlock-low", severity="warning", subject="slurmd"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n1", list="open files limit|res|131072;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n2", list="open files limit|res|131072;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n3", list="open files limit|res|1024;"}', values: 1x5}
      - {series: 'hpcvet_finding{instance="n3", check="daemon-limit-pending", severity="warning", subject="res"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n1", list="active ports||2;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n2", list="active ports||2;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n3", list="active ports||1;"}', values: 1x5}
      - {series: 'hpcvet_finding{instance="n3", check="port-down", severity="warning", subject="e:1"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n1", list="rate in Gb/s|d:1|200;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n2", list="rate in Gb/s|d:1|200;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n3", list="rate in Gb/s|d:1|100;"}', values: 1x5}
      - {series: 'hpcvet_finding{instance="n3", check="port-rate-low", severity="warning", subject="d:1"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n1", list="sysctl|expected|1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n2", list="sysctl|expected|1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n3", list="sysctl|expected|0;"}', values: 1x5}
      - {series: 'hpcvet_finding{instance="n3", check="sysctl-unexpected", severity="warning", subject="expected"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n1", list="sysctl|other|1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n2", list="sysctl|other|1;"}', values: 1x5}
      - {series: 'hpcvet_settings_info{instance="n3", list="sysctl|other|0;"}', values: 1x5}
    promql_expr_test:
      - {expr: 'count(instance:hpcvet_drift:info)', eval_time: 1m, exp_samples: [{labels: '{}', value: 6}]}
      - expr: count by (subject) (instance:hpcvet_drift:unexplained)
        eval_time: 1m
        exp_samples: [{labels: '{subject="other"}', value: 1}]

  - name: the time of a drift outlasts a reboot, and the alert ends with the drift
    interval: 1m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x50}
      - {series: 'hpcvet_settings_info{instance="n1", list="kernel||a;"}', values: 1x50}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x50}
      - {series: 'hpcvet_settings_info{instance="n2", list="kernel||a;"}', values: 1x50}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x1 stale _x37 1x9}
      - {series: 'hpcvet_settings_info{instance="n3", list="kernel||a;"}', values: 1x1 stale _x37 1x9}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="b"}', values: _x2 1x7 stale _x9 1x19 stale}
      - {series: 'hpcvet_settings_info{instance="n3", list="kernel||b;"}', values: _x2 1x7 stale _x9 1x19 stale}
    promql_expr_test:
      - expr: max(instance:hpcvet_drift:since_timestamp_seconds and on (instance) ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples: [{labels: '{}', value: 120}]
      - {expr: 'ALERTS or instance:hpcvet_drift:since_timestamp_seconds', eval_time: 41m, exp_samples: []}

  - name: a new majority is one alert, and nodes with the old value are not accused until it is established
    interval: 5m
    input_series:
      - {series: 'hpcvet_node_info{instance="n1", class="c", kernel="a"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n1", list="kernel||a;"}', values: 1x40}
      - {series: 'hpcvet_node_info{instance="n2", class="c", kernel="a"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n2", list="kernel||a;"}', values: 1x40}
      - {series: 'hpcvet_node_info{instance="n3", class="c", kernel="a"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n3", list="kernel||a;"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n1", list="sysctl|net.core.somaxconn|8192;"}', values: 1x11 stale}
      - {series: 'hpcvet_settings_info{instance="n1", list="sysctl|net.core.somaxconn|128;"}', values: _x12 1x28}
      - {series: 'hpcvet_settings_info{instance="n2", list="sysctl|net.core.somaxconn|8192;"}', values: 1x11 stale}
      - {series: 'hpcvet_settings_info{instance="n2", list="sysctl|net.core.somaxconn|128;"}', values: _x12 1x28}
      - {series: 'hpcvet_settings_info{instance="n3", list="sysctl|net.core.somaxconn|8192;"}', values: 1x40}
      - {series: 'hpcvet_settings_info{instance="n1", list="Slurm propagates|stack|0;"}', values: 1x11 stale}
      - {series: 'hpcvet_settings_info{instance="n1", list="Slurm propagates|stack|1;"}', values: _x12 1x28}
      - {series: 'hpcvet_settings_info{instance="n2", list="Slurm propagates|stack|0;"}', values: 1x11 stale}
      - {series: 'hpcvet_settings_info{instance="n2", list="Slurm propagates|stack|1;"}', values: _x12 1x28}
      - {series: 'hpcvet_settings_info{instance="n3", list="Slurm propagates|stack|0;"}', values: 1x11 stale}
      - {series: 'hpcvet_settings_info{instance="n3", list="Slurm propagates|stack|1;"}', values: _x12 1x28}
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
      - {series: 'hpcvet_settings_info{instance="n1", list="memlock limit|slurmd hard|9000000000;"}', values: 1x11 stale _x5 1x2}
      - {series: 'hpcvet_settings_info{instance="n1", list="memlock limit|slurmd hard|65536;"}', values: _x12 1x5 stale}
      - {series: 'hpcvet_settings_info{instance="n2", list="memlock limit|slurmd hard|9000000000;"}', values: 1x11 stale _x5 1x2}
      - {series: 'hpcvet_settings_info{instance="n2", list="memlock limit|slurmd hard|65536;"}', values: _x12 1x5 stale}
      - {series: 'hpcvet_settings_info{instance="n3", list="memlock limit|slurmd hard|9000000000;"}', values: 1x11 stale _x5 1x2}
      - {series: 'hpcvet_settings_info{instance="n3", list="memlock limit|slurmd hard|65536;"}', values: _x12 1x5 stale}
      - {series: 'hpcvet_finding{instance="n1", check="daemon-memlock-low", severity="critical"}', values: _x12 1x6 stale}
      - {series: 'hpcvet_finding{instance="n2", check="daemon-memlock-low", severity="critical"}', values: _x12 1x6 stale}
      - {series: 'hpcvet_finding{instance="n3", check="daemon-memlock-low", severity="critical"}', values: _x12 1x6 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{finding_severity=""})
        eval_time: 85m
        exp_samples: [{labels: '{alertname="HpcvetNodesCritical"}', value: 1}]
      - {expr: 'count(node_group:hpcvet_setting:replaced)', eval_time: 85m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: 'ALERTS or node_group:hpcvet_setting:replaced', eval_time: 100m, exp_samples: []}
