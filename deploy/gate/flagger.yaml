# For `spec.analysis` of a Flagger Canary. This has not been run in Kubernetes; see docs/gate.md.
# Flagger sends no headers of yours, so the worker's token takes the place of TOKEN.
webhooks:
  - name: roll back on fail  # It is asked at every step, and so starts the revision's round.
    type: rollback
    url: http://flagger:TOKEN@deciban:8080/v1/flagger/rollback
    metadata:
      dice: api errors, api latency
  - name: promote only on pass
    type: confirm-promotion
    url: http://flagger:TOKEN@deciban:8080/v1/flagger/promote
    metadata:
      dice: api errors, api latency
