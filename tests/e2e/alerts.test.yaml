# promtool unit tests of deploy/alerts.yaml. Each series has one sample a minute.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a short gap between leaders is quiet, and a long one fires
    interval: 1m
    input_series:
      - { series: 'minion_manager_leader{pod="a"}', values: 1x9 0x50 }
      - { series: 'minion_manager_leader{pod="b"}', values: 0x11 1x17 0x30 }
    alert_rule_test:
      - { alertname: MinionManagerNoLeader, eval_time: 11m, exp_alerts: [] }
      - { alertname: MinionManagerNoLeader, eval_time: 20m, exp_alerts: [] }
      - { alertname: MinionManagerLoopStalled, eval_time: 40m, exp_alerts: [] }
      - alertname: MinionManagerNoLeader
        eval_time: 40m
        exp_alerts: &no_leader
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica of minion-manager leads, so no group falls back and no node is drained.
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernoleader

  - name: no replica is scraped
    interval: 1m
    alert_rule_test:
      - { alertname: MinionManagerNoLeader, eval_time: 6m, exp_alerts: *no_leader }

  - name: passes stop after 20 minutes
    interval: 1m
    input_series:
      - { series: 'minion_manager_leader{pod="a"}', values: 1x60 }
      - { series: 'minion_manager_last_success_timestamp_seconds{pod="a"}', values: 0+60x20 1200x39 }
    alert_rule_test:
      - { alertname: MinionManagerLoopStalled, eval_time: 29m, exp_alerts: [] }
      - alertname: MinionManagerLoopStalled
        eval_time: 30m
        exp_alerts: &stalled
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The leader of minion-manager has finished no pass for 10 minutes.
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerloopstalled

  - name: the leader never finishes a pass
    interval: 1m
    input_series:
      - { series: 'minion_manager_leader{pod="a"}', values: 1x10 }
    alert_rule_test:
      - { alertname: MinionManagerLoopStalled, eval_time: 6m, exp_alerts: *stalled }

  - name: a fallback fires across slow trials and a new leader, and a short one never does
    interval: 1m
    input_series:
      - series: 'minion_manager_group_waiting{group="dry",reason="fallback",pod="a"}'
        values: 1x9 stale _x4 1x9 stale _x4 1x9 stale
      - series: 'minion_manager_group_waiting{group="dry",reason="fallback",pod="b"}'
        values: _x45 1x9 stale _x4 1x9 stale _x4 1x9 stale _x4 1x9 stale
      - { series: 'minion_manager_group_waiting{group="brief",reason="fallback",pod="a"}', values: 1x24 stale }
      - { series: 'minion_manager_group_waiting{group="dear",reason="spot_too_dear",pod="a"}', values: 1x150 }
    alert_rule_test:
      - { alertname: MinionManagerLongOnFallback, eval_time: 58m, exp_alerts: [] }
      - alertname: MinionManagerLongOnFallback
        eval_time: 87m
        exp_alerts:
          - exp_labels: { severity: warning, group: dry }
            exp_annotations:
              summary: dry has found no spot for about an hour.
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerlongonfallback
      - { alertname: MinionManagerLongOnFallback, eval_time: 135m, exp_alerts: [] }

  - name: a node in standby has its own alert, which holds while its drain is tried again
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_oldest_replacement_age_seconds{group="stuck"}', values: 0+60x90 }
      - { series: 'minion_manager_group_oldest_replacement_age_seconds{group="parked"}', values: 0+60x90 }
      - { series: 'minion_manager_group_oldest_replacement_age_seconds{group="busy"}', values: 600x90 }
      - series: 'minion_manager_group_waiting{group="parked",reason="serving_from_standby"}'
        values: _x20 1 stale _x14 1 1 stale _x14 1x3 stale _x14 1x7
      - { series: 'minion_manager_group_waiting{group="busy",reason="serving_from_standby"}', values: _x20 1x3 stale }
    alert_rule_test:
      - { alertname: MinionManagerReplacementStuck, eval_time: 60m, exp_alerts: [] }
      - { alertname: MinionManagerNodeServingFromStandby, eval_time: 60m, exp_alerts: [] }
      - alertname: MinionManagerReplacementStuck
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, group: stuck }
            exp_annotations:
              summary: A replacement in stuck has been under way for over an hour.
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerreplacementstuck
      - alertname: MinionManagerNodeServingFromStandby
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, group: parked }
            exp_annotations:
              summary: A node of parked cannot be drained and is paid for beside its replacement.
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernodeservingfromstandby

  - name: each market has its own limit on the age of prices
    interval: 1m
    input_series:
      - { series: 'minion_manager_price_age_seconds{market="spot"}', values: 0+60x45 0x30 }
      - { series: 'minion_manager_price_age_seconds{market="on-demand"}', values: 43000x45 90000x30 }
    alert_rule_test:
      - { alertname: MinionManagerPricesStale, eval_time: 35m, exp_alerts: [] }
      - alertname: MinionManagerPricesStale
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning, market: spot }
            exp_annotations:
              summary: The spot prices of minion-manager are out of date.
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerpricesstale
      - alertname: MinionManagerPricesStale
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning, market: on-demand }
            exp_annotations:
              summary: The on-demand prices of minion-manager are out of date.
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerpricesstale

  - name: one revert is quiet, and a second fires
    interval: 1m
    input_series:
      - { series: 'minion_manager_owner_reverts_total{group="nodes"}', values: 0x19 1x19 2x19 }
    alert_rule_test:
      - { alertname: MinionManagerUndoneByOwner, eval_time: 35m, exp_alerts: [] }
      - alertname: MinionManagerUndoneByOwner
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning, group: nodes }
            exp_annotations:
              summary: Something keeps putting the owner's launch settings back on nodes.
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerundonebyowner

  - name: only a wait that needs a person fires
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_waiting{group="typo",reason="unreadable_tag"}', values: 1x40 }
      - { series: 'minion_manager_group_waiting{group="kept",reason="not_terminate"}', values: 1x40 }
    alert_rule_test:
      - { alertname: MinionManagerGroupNeedsAttention, eval_time: 25m, exp_alerts: [] }
      - alertname: MinionManagerGroupNeedsAttention
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, group: typo, reason: unreadable_tag }
            exp_annotations:
              summary: "typo has waited for 30 minutes: unreadable_tag."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagergroupneedsattention

  - name: a group that stays short fires, and one that grows does not
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_desired_capacity{group="nodes"}', values: 3x40 }
      - { series: 'minion_manager_group_usable_capacity{group="nodes"}', values: 2x40 }
      - { series: 'minion_manager_group_desired_capacity{group="growing"}', values: 5x40 }
      - { series: 'minion_manager_group_usable_capacity{group="growing"}', values: 2x8 5x31 }
    alert_rule_test:
      - { alertname: MinionManagerGroupShortOfNodes, eval_time: 15m, exp_alerts: [] }
      - alertname: MinionManagerGroupShortOfNodes
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical, group: nodes }
            exp_annotations:
              summary: "nodes has had fewer Ready nodes than it wants for 20 minutes."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagergroupshortofnodes

  - name: workloads that do not come back fire
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_waiting{group="nodes",reason="awaiting_workloads"}', values: 1x40 }
    alert_rule_test:
      - { alertname: MinionManagerWorkloadsNotBack, eval_time: 15m, exp_alerts: [] }
      - alertname: MinionManagerWorkloadsNotBack
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, group: nodes }
            exp_annotations:
              summary: "Pods that were moved off a node of nodes have not come back for 20 minutes."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerworkloadsnotback

  - name: a node that is blocked for long fires, across a short gap
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_waiting{group="nodes",reason="node_blocked"}', values: 1x300 stale _x5 1x480 }
    alert_rule_test:
      - { alertname: MinionManagerNodeBlocked, eval_time: 11h, exp_alerts: [] }
      - alertname: MinionManagerNodeBlocked
        eval_time: 13h
        exp_alerts:
          - exp_labels: { severity: warning, group: nodes }
            exp_annotations:
              summary: "A node of nodes has been kept from its replacement for 12 hours."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernodeblocked

  - name: a node that is blocked all through a short window fires, and one that is blocked for a moment does not
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_waiting{group="nodes",reason="node_blocked"}', values: 1x120 stale }
      - { series: 'minion_manager_group_waiting{group="nodes",reason="outside_window"}', values: _x121 1x700 stale }
      - { series: 'minion_manager_group_waiting{group="cron",reason="node_blocked"}', values: _x115 1x5 stale }
      - { series: 'minion_manager_group_waiting{group="cron",reason="outside_window"}', values: _x121 1x800 }
    alert_rule_test:
      - { alertname: MinionManagerNodeBlocked, eval_time: 11h, exp_alerts: [] }
      - alertname: MinionManagerNodeBlocked
        eval_time: 13h
        exp_alerts:
          - exp_labels: { severity: warning, group: nodes }
            exp_annotations:
              summary: "A node of nodes has been kept from its replacement for 12 hours."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernodeblocked
      - { alertname: MinionManagerNodeBlocked, eval_time: 15h, exp_alerts: [] }

  - name: a drain that a pause has stopped is neither failing nor stuck
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_waiting{group="nodes",reason="serving_from_standby"}', values: 1x120 }
      - { series: 'minion_manager_group_waiting{group="nodes",reason="paused"}', values: 1x120 }
      - { series: 'minion_manager_group_oldest_replacement_age_seconds{group="nodes"}', values: 0+60x120 }
    alert_rule_test:
      - { alertname: MinionManagerNodeServingFromStandby, eval_time: 2h, exp_alerts: [] }
      - { alertname: MinionManagerReplacementStuck, eval_time: 2h, exp_alerts: [] }

  - name: one join timeout is quiet, and two fire
    interval: 1m
    input_series:
      - { series: 'minion_manager_replacements_total{group="nodes",result="join_timeout"}', values: 1x20 2x20 3x20 }
    alert_rule_test:
      - { alertname: MinionManagerJoinTimeouts, eval_time: 35m, exp_alerts: [] }
      - alertname: MinionManagerJoinTimeouts
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning, group: nodes }
            exp_annotations:
              summary: "New nodes of nodes keep failing to join."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerjointimeouts

  - name: an unhealthy cluster fires once for all its groups
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_waiting{group="nodes",reason="cluster_unhealthy"}', values: 1x40 }
      - { series: 'minion_manager_group_waiting{group="other",reason="cluster_unhealthy"}', values: 1x40 }
    alert_rule_test:
      - { alertname: MinionManagerClusterUnhealthy, eval_time: 10m, exp_alerts: [] }
      - alertname: MinionManagerClusterUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Over 20% of the cluster's nodes are not Ready, so minion-manager replaces none."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerclusterunhealthy

  - name: a leader without groups fires
    interval: 1m
    input_series:
      - { series: 'minion_manager_last_success_timestamp_seconds{pod="a"}', values: 60+60x90 }
      - { series: 'minion_manager_group_desired_capacity{group="nodes"}', values: 3x40 stale }
    alert_rule_test:
      - { alertname: MinionManagerNoGroups, eval_time: 60m, exp_alerts: [] }
      - alertname: MinionManagerNoGroups
        eval_time: 80m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "minion-manager runs, and manages no group."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagernogroups

  - name: a pause fires after a day
    interval: 1m
    input_series:
      - { series: 'minion_manager_group_waiting{group="nodes",reason="paused"}', values: 1x1600 }
    alert_rule_test:
      - { alertname: MinionManagerPauseForgotten, eval_time: 23h, exp_alerts: [] }
      - alertname: MinionManagerPauseForgotten
        eval_time: 25h
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "minion-manager has been paused for a day, in one group or more."
              runbook_url: https://example.com/minion-manager/docs/alerts.md#minionmanagerpauseforgotten
