# Argo Rollouts 1.8 or later. This has not been run in Kubernetes; see docs/gate.md.
# In the Rollout's analysis step, give `revision` as: valueFrom: {podTemplateHashValue: Latest}
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: deciban
spec:
  args:
    - name: revision
    - name: token
      valueFrom:
        secretKeyRef: {name: deciban, key: http-token}
  metrics:
    - name: gate
      interval: 30s
      count: 120
      successCondition: result == "pass"
      failureCondition: result == "fail"
      # Without this, a run that reaches `count` undecided is a success. With it, the rollout pauses.
      consecutiveSuccessLimit: 1
      inconclusiveLimit: 120
      provider:
        web:
          method: POST
          url: http://deciban:8080/v1/gate
          headers:
            - {key: Content-Type, value: application/json}
            - {key: Authorization, value: "Bearer {{args.token}}"}
          jsonBody:
            dice: [api errors, api latency]
            revision: "{{args.revision}}"
          jsonPath: "{$.status}"
