groups:
  - name: deciban-service
    rules:
      - alert: DecibanDown
        expr: up{job="deciban"} == 0 or absent(up{job="deciban"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The worker does not answer. The broker queues throws meanwhile.

      - alert: DecibanNotReady
        expr: deciban_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The worker has lost its broker, cannot write its state, or is stalled. Its log says which.

      - alert: DecibanThrowsMissing
        # The total never forgets a lost throw, so this looks for new gaps that stay open.
        expr: min_over_time(deciban_missing_throws[5m]) > deciban_missing_throws offset 30m
        labels: {severity: warning}
        annotations:
          summary: Numbered throws have not arrived. Check the broker's queue limit and the senders.

      - alert: DecibanThrowsLost
        # It rises after an outage, in which nothing was scraped. So compare across the gap.
        expr: >-
          deciban_losses_total > last_over_time(deciban_losses_total[30d] offset 1h)
          or increase(deciban_losses_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Throws may have been dropped. The worker's log gives the cause and remedy.

      - alert: DecibanThrowsUncertain
        expr: >-
          deciban_uncertain_throws_total
          > last_over_time(deciban_uncertain_throws_total[30d] offset 1h)
          or increase(deciban_uncertain_throws_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Throws may have counted twice after a crash. Give them a source and a seq.

      - alert: DecibanThrowsRefused
        expr: >-
          rate(deciban_invalid_throws_total[10m])
          > 0.01 * (rate(deciban_throws_total[10m]) + rate(deciban_invalid_throws_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of throws are refused. The errors topic gives the reasons.

      - alert: DecibanSlowDecisions
        expr: >-
          histogram_quantile(0.99, rate(deciban_decision_latency_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Decisions take over a second. The worker or its disk is falling behind.

      - alert: DecibanPullFailing
        expr: deciban_failing_pulls > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A pull cannot be read, or matches nothing. Its gates wait; the log says why.

      - alert: DecibanWebhookFailing
        expr: deciban_failing_webhooks > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A webhook does not take its events. They wait in the history; the log says why.

      - alert: DecibanWebhookRefused
        expr: increase(deciban_refused_webhook_events_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook refused an event, which was set aside. The log has its id and the answer.

  # A preset's series can be born above zero, which `increase` alone would miss.
  - name: deciban-dice
    rules:
      - alert: DecibanDieFlagged
        expr: >-
          increase(deciban_decisions_total{code="1"}[10m]) > 0
          or (deciban_decisions_total{code="1"} > 0
          unless deciban_decisions_total offset 10m)
        labels: {severity: info}
        annotations:
          summary: A die of the model {{ $labels.model }} was found {{ $labels.verdict }}.

      - alert: DecibanDieSuspicious
        expr: >-
          increase(deciban_alerts_total{kind!="recovered"}[10m]) > 0
          or (deciban_alerts_total{kind!="recovered"} > 0 unless deciban_alerts_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: A die of the model {{ $labels.model }} raised the alert {{ $labels.kind }}.

      - alert: DecibanDieChanged
        expr: deciban_changed_dice > 0
        labels: {severity: warning}
        annotations:
          summary: A die of the model {{ $labels.model }} has changed, and has not recovered.
