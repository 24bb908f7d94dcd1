# For `promtool test rules`. Each alert is silent at first, and fires once its trouble has begun.
rule_files: [../../deploy/prometheus/rules.yml]

tests:
  - name: the worker stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="deciban"}', values: 1x5 0x10}
    alert_rule_test:
      - {eval_time: 7m, alertname: DecibanDown}
      - eval_time: 9m
        alertname: DecibanDown
        exp_alerts:
          - exp_labels: {job: deciban, severity: critical}
            exp_annotations:
              summary: The worker does not answer. The broker queues throws meanwhile.

  - name: a short outage of the broker passes, and a long one does not
    interval: 1m
    input_series:
      - {series: deciban_ready, values: 1 0 0 1 1 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: DecibanNotReady}
      - eval_time: 8m
        alertname: DecibanNotReady
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The worker has lost its broker, cannot write its state, or is stalled. Its log says which.

  - name: an old gap and a gap that fills pass, and a new one that stays does not
    interval: 1m
    input_series:
      - {series: deciban_missing_throws, values: 3x35 9 9 3x5 7x60}
    alert_rule_test:
      - {eval_time: 37m, alertname: DecibanThrowsMissing}
      - eval_time: 52m
        alertname: DecibanThrowsMissing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Numbered throws have not arrived. Check the broker's queue limit and the senders.
      - {eval_time: 90m, alertname: DecibanThrowsMissing}

  - name: an old loss passes, and one that is first seen after a long outage does not
    interval: 1m
    input_series:
      - {series: deciban_losses_total, values: 2x90 _x180 3x90}
      - {series: deciban_uncertain_throws_total, values: 0x20 40x90}
    alert_rule_test:
      - {eval_time: 80m, alertname: DecibanThrowsLost}
      - eval_time: 275m
        alertname: DecibanThrowsLost
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Throws may have been dropped. The worker's log gives the cause and remedy.
      - {eval_time: 350m, alertname: DecibanThrowsLost}
      - {eval_time: 15m, alertname: DecibanThrowsUncertain}
      - eval_time: 25m
        alertname: DecibanThrowsUncertain
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Throws may have counted twice after a crash. Give them a source and a seq.

  - name: one refused throw in a thousand passes, and one in ten does not
    interval: 1m
    input_series:
      - {series: deciban_throws_total, values: 0+1000x60}
      - {series: deciban_invalid_throws_total, values: 0+1x30 130+100x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: DecibanThrowsRefused}
      - eval_time: 50m
        alertname: DecibanThrowsRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 1% of throws are refused. The errors topic gives the reasons.

  - name: slow decisions count only while there are decisions
    interval: 1m
    input_series:
      - {series: 'deciban_decision_latency_seconds_bucket{le="1.0"}', values: 0+5x15 75x60}
      - {series: 'deciban_decision_latency_seconds_bucket{le="2.5"}', values: 0+5x40 200x35}
      - {series: 'deciban_decision_latency_seconds_bucket{le="+Inf"}', values: 0+5x40 200x35}
    alert_rule_test:
      - {eval_time: 15m, alertname: DecibanSlowDecisions}
      - eval_time: 30m
        alertname: DecibanSlowDecisions
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Decisions take over a second. The worker or its disk is falling behind.
      - {eval_time: 60m, alertname: DecibanSlowDecisions}

  - name: a loaded die, among fair ones
    interval: 1m
    input_series:
      - {series: 'deciban_decisions_total{model="lots", verdict="good", code="-1"}', values: 0+5x60}
      - {series: 'deciban_decisions_total{model="tub", verdict="loaded", code="1"}', values: 0x20 1x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: DecibanDieFlagged}
      - eval_time: 22m
        alertname: DecibanDieFlagged
        exp_alerts:
          - exp_labels: {model: tub, verdict: loaded, code: "1", severity: info}
            exp_annotations:
              summary: A die of the model tub was found loaded.
      - {eval_time: 40m, alertname: DecibanDieFlagged}

  - name: the first alert of a preset, whose series is born at 1
    interval: 1m
    input_series:
      - {series: 'deciban_alerts_total{model="tub", kind="stuck"}', values: 0x60}
      - {series: 'deciban_alerts_total{model="tub", kind="recovered"}', values: 0+1x60}
      - {series: 'deciban_alerts_total{model="d20", kind="stuck"}', values: _x20 1x40}
    alert_rule_test:
      - {eval_time: 15m, alertname: DecibanDieSuspicious}
      - eval_time: 22m
        alertname: DecibanDieSuspicious
        exp_alerts:
          - exp_labels: {model: d20, kind: stuck, severity: warning}
            exp_annotations:
              summary: A die of the model d20 raised the alert stuck.
      - {eval_time: 40m, alertname: DecibanDieSuspicious}

  - name: a die that stays changed, and a webhook that stays down
    interval: 1m
    input_series:
      - {series: 'deciban_changed_dice{model="loot"}', values: 0x10 1x40 0x9}
      - {series: deciban_failing_webhooks, values: 1x5 0x10 1x44}
    alert_rule_test:
      - {eval_time: 5m, alertname: DecibanDieChanged}
      - eval_time: 50m
        alertname: DecibanDieChanged
        exp_alerts:
          - exp_labels: {model: loot, severity: warning}
            exp_annotations:
              summary: A die of the model loot has changed, and has not recovered.
      - {eval_time: 58m, alertname: DecibanDieChanged}
      - {eval_time: 20m, alertname: DecibanWebhookFailing}
      - eval_time: 30m
        alertname: DecibanWebhookFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A webhook does not take its events. They wait in the history; the log says why.

  - name: a pull that stays down
    interval: 1m
    input_series:
      - {series: deciban_failing_pulls, values: 1x5 0x10 1x44}
    alert_rule_test:
      - {eval_time: 20m, alertname: DecibanPullFailing}
      - eval_time: 30m
        alertname: DecibanPullFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A pull cannot be read, or matches nothing. Its gates wait; the log says why.

  - name: a webhook refuses an event
    interval: 1m
    input_series:
      - {series: deciban_refused_webhook_events_total, values: 0x5 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: DecibanWebhookRefused}
      - eval_time: 8m
        alertname: DecibanWebhookRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A webhook refused an event, which was set aside. The log has its id and the answer.
