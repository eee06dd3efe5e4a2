# Written by deploy/render: in this repository, edit deploy/chart/alerts.yaml instead.
# A group's series move to another pod when the leader changes, so each rule aggregates the pod away.
groups:
  - name: minion-manager
    rules:
      - alert: MinionManagerNoLeader
        expr: absent(minion_manager_leader == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of minion-manager leads, so no group falls back and no node is drained.
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernoleader

      # `unless` also catches a leader that has never finished a pass.
      - alert: MinionManagerLoopStalled
        expr: max(minion_manager_leader) == 1 unless max(minion_manager_last_success_timestamp_seconds) > time() - 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The leader of minion-manager has finished no pass for 10 minutes.
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerloopstalled

      # The reason drops out during each spot trial, so this counts its minutes in the last hour.
      - alert: MinionManagerLongOnFallback
        expr: |
          count_over_time(
            (max by (group) (minion_manager_group_waiting{reason=~"fallback|spot_hold"}) == 1)[1h:1m]
          ) > 30
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} has found no spot for about an hour."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerlongonfallback

      - alert: MinionManagerReplacementStuck
        expr: |
          max by (group) (minion_manager_group_oldest_replacement_age_seconds) > 3600
          unless on (group) max_over_time(minion_manager_group_waiting{reason="serving_from_standby"}[20m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A replacement in {{ $labels.group }} has been under way for over an hour."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerreplacementstuck

      # The window spans a further attempt at the drain, which lasts up to --drain-timeout.
      - alert: MinionManagerNodeServingFromStandby
        expr: |
          max by (group) (max_over_time(minion_manager_group_waiting{reason="serving_from_standby"}[20m])) == 1
          unless on (group) max_over_time(minion_manager_group_waiting{reason="paused"}[5m]) == 1
        for: 45m
        labels:
          severity: warning
        annotations:
          summary: "A node of {{ $labels.group }} cannot be drained and is paid for beside its replacement."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernodeservingfromstandby

      - alert: MinionManagerPricesStale
        expr: |
          max by (market) (minion_manager_price_age_seconds{market="spot"}) > 30 * 60
          or max by (market) (minion_manager_price_age_seconds{market="on-demand"}) > 24 * 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.market }} prices of minion-manager are out of date."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerpricesstale

      # increase() extrapolates, so that one revert reads as slightly more than 1.
      - alert: MinionManagerUndoneByOwner
        expr: sum by (group) (increase(minion_manager_owner_reverts_total[1d])) > 1.5
        labels:
          severity: warning
        annotations:
          summary: "Something keeps putting the owner's launch settings back on {{ $labels.group }}."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerundonebyowner

      - alert: MinionManagerGroupNeedsAttention
        expr: |
          max by (group, reason) (
            minion_manager_group_waiting{reason=~"unreadable_tag|unreadable_record|unusable_type|source_missing|needs_max_price"}
            or minion_manager_group_waiting{reason=~"read_failed|write_failed|price_unknown|shortage|launch_failing"}
            or minion_manager_group_waiting{reason=~"spot_nodes_kept|not_released|release_unsafe|unexplained_standby"}
            or minion_manager_group_waiting{reason=~"unreadable_requests|unreadable_replace|commitments_unknown"}
          ) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} has waited for 30 minutes: {{ $labels.reason }}."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagergroupneedsattention

      # Our own replacements never lower the usable capacity, but for a control plane's.
      - alert: MinionManagerGroupShortOfNodes
        expr: max by (group) (minion_manager_group_usable_capacity) < max by (group) (minion_manager_group_desired_capacity)
        for: 20m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.group }} has had fewer Ready nodes than it wants for 20 minutes."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagergroupshortofnodes

      - alert: MinionManagerWorkloadsNotBack
        expr: max by (group) (minion_manager_group_waiting{reason=~"awaiting_workloads|pods_unschedulable"}) == 1
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "Pods that were moved off a node of {{ $labels.group }} have not come back for 20 minutes."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerworkloadsnotback

      # Twice the time for which a Job may keep its node. No node is judged while its window is closed, so a block that
      # has lasted counts on until the window opens again.
      - alert: MinionManagerNodeBlocked
        expr: |
          max by (group) (max_over_time(minion_manager_group_waiting{reason="node_blocked"}[20m])) == 1
          or (
            max by (group) (max_over_time(minion_manager_group_waiting{reason="outside_window"}[20m])) == 1
            and on (group) ALERTS{alertname="MinionManagerNodeBlocked"}
            and on (group) ALERTS{alertname="MinionManagerNodeBlocked"} offset 40m
          )
        for: 12h
        labels:
          severity: warning
        annotations:
          summary: "A node of {{ $labels.group }} has been kept from its replacement for 12 hours."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernodeblocked

      # increase() misses a group's very first timeout.
      - alert: MinionManagerJoinTimeouts
        expr: sum by (group) (increase(minion_manager_replacements_total{result="join_timeout"}[3h])) > 1.5
        labels:
          severity: warning
        annotations:
          summary: "New nodes of {{ $labels.group }} keep failing to join."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerjointimeouts

      - alert: MinionManagerClusterUnhealthy
        expr: max(minion_manager_group_waiting{reason="cluster_unhealthy"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Over 20% of the cluster's nodes are not Ready, so minion-manager replaces none."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerclusterunhealthy

      - alert: MinionManagerNoGroups
        expr: max(minion_manager_last_success_timestamp_seconds) > 0 unless count(minion_manager_group_desired_capacity)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "minion-manager runs, and manages no group."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernogroups

      - alert: MinionManagerPauseForgotten
        expr: count(max by (group) (max_over_time(minion_manager_group_waiting{reason="paused"}[10m])) == 1)
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "minion-manager has been paused for a day, in one group or more."
          runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerpauseforgotten
