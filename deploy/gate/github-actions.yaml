# Steps for a job that has just started a canary. This has not been run on GitHub; see docs/gate.md.
# Any other CI needs only the first command.
- name: Wait for the canary's verdict
  run: deciban gate "api errors" "api latency" --revision "$GITHUB_SHA" --timeout 30m
  env:
    DECIBAN_URL: ${{ vars.DECIBAN_URL }}
    DECIBAN_HTTP_TOKEN: ${{ secrets.DECIBAN_HTTP_TOKEN }}
- name: Promote
  run: echo "promote the release here"
- name: Roll back
  if: failure()
  run: echo "roll the release back here"
