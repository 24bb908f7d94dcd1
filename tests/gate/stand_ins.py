"""What Argo Rollouts, Flagger and GitHub Actions do with the shipped files, by their own docs."""

import base64
import json
import re
import shlex
import time
from urllib.parse import urlsplit

import yaml

from tests import forks
from tests.gate.rig import fetch
from tests.programs import ROOT

TOKEN = "0123456789abcdef"


def shipped(name, service):
    return yaml.safe_load(
        (ROOT / "deploy" / "gate" / name).read_text().replace("api ", service + " ")
    )


def argo(url, service, revision, pause=0.5, **changes):
    """The phase in which the analysis ends."""
    metric = shipped("argo-rollouts.yaml", service)["spec"]["metrics"][0] | changes
    text = json.dumps(metric["provider"]["web"])
    web = json.loads(text.replace("{{args.revision}}", revision).replace("{{args.token}}", TOKEN))
    assert web["method"] == "POST"
    headers = {each["key"]: each["value"] for each in web["headers"]}
    failed = inconclusive = errors = successes = 0
    for _ in range(metric["count"]):
        status, body = fetch(url + urlsplit(web["url"]).path, web["jsonBody"], **headers)
        errors = 0 if 200 <= status < 300 else errors + 1
        result = (
            None if errors else json.loads(body)[re.fullmatch(r"\{\$\.(\w+)}", web["jsonPath"])[1]]
        )
        is_failure = metric["failureCondition"] == f'result == "{result}"'
        is_success = metric["successCondition"] == f'result == "{result}"'
        failed += is_failure
        inconclusive += not (is_failure or is_success or errors)
        successes = (successes + 1) * is_success
        if failed > metric.get("failureLimit", 0):
            return "Failed"
        if inconclusive > metric.get("inconclusiveLimit", 0):
            return "Inconclusive"
        if errors > metric.get("consecutiveErrorLimit", 4):
            return "Error"
        if 0 < metric.get("consecutiveSuccessLimit", 0) <= successes:
            return "Successful"
        time.sleep(pause)
    return "Inconclusive" if metric.get("consecutiveSuccessLimit") else "Successful"


def flagger(url, service, checksum, steps=120, pause=0.5):
    hooks = {each["type"]: each for each in shipped("flagger.yaml", service)["webhooks"]}

    def passes(kind):
        parts = urlsplit(hooks[kind]["url"].replace("TOKEN", TOKEN))
        login = base64.b64encode(f"{parts.username}:{parts.password}".encode()).decode()
        body = {"name": service, "namespace": "test", "phase": "Progressing", "checksum": checksum}
        body["metadata"] = hooks[kind]["metadata"]
        return 200 <= fetch(url + parts.path, body, Authorization=f"Basic {login}")[0] <= 202

    for _ in range(steps):
        if passes("rollback"):
            return "Failed"
        if passes("confirm-promotion"):
            return "Succeeded"
        time.sleep(pause)
    return "WaitingPromotion"


def actions(url, service, commit, environment):
    """The steps that run after the gate, and what that printed."""
    gate, *later = shipped("github-actions.yaml", service)
    values = {"${{ vars.DECIBAN_URL }}": url, "${{ secrets.DECIBAN_HTTP_TOKEN }}": TOKEN}
    variables = {name: values[each] for name, each in gate["env"].items()}
    words = shlex.split(gate["run"].replace("$GITHUB_SHA", commit))[1:]
    done = forks.run([*forks.DECIBAN, *words], env=environment | variables)
    wanted = "failure()" if done.returncode else "success()"
    return [each["name"] for each in later if each.get("if", "success()") == wanted], done
