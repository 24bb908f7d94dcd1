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
          summary: The worker has lost its broker, or cannot write its state. Its log says which.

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
          summary: The broker may have dropped throws. The worker's log gives the cause and remedy.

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
          deciban_decision_latency_p99_seconds > 1
          and on (job, instance) rate(deciban_decisions_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Decisions take over a second. The worker or its disk is falling behind.

  # A preset's series can be born above zero, which `increase` alone would miss.
  - name: deciban-dice
    rules:
      - alert: DecibanDieFlagged
        # If a model has another word than "fair" for its first hypothesis, add it in both places.
        expr: >-
          increase(deciban_decisions_total{verdict!~"fair|undecided"}[10m]) > 0
          or (deciban_decisions_total{verdict!~"fair|undecided"} > 0
          unless deciban_decisions_total offset 10m)
        labels: {severity: info}
        annotations:
          summary: A die of the model {{ $labels.model }} was found {{ $labels.verdict }}.

      - alert: DecibanDieSuspicious
        expr: >-
          increase(deciban_alerts_total[10m]) > 0
          or (deciban_alerts_total > 0 unless deciban_alerts_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: A die of the model {{ $labels.model }} raised the alert {{ $labels.kind }}.
