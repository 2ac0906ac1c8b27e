"""The alert rules and the dashboard, in promtool and in a Prometheus that scrapes a real farm."""

import json
import re
import subprocess
from urllib.parse import urlencode

import pytest
import yaml

from farm.local_farm import Farm, free_ports, get
from support.modules import SMALL, write
from support.tools import ROOT, run, wait_for

pytestmark = pytest.mark.slow

ALERTS = ROOT / "deploy/monitoring/alerts.yml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((ROOT / "deploy/monitoring/dashboard.json").read_text())

# Three hours of a farm in good health, with a sample each minute.
FLAT, RISING = "0x180", "0+60x180"
HEALTHY = {
    'up{job="kiln"}': "1x180",
    "kiln_draining": FLAT,
    "kiln_credentials_stale": FLAT,
    "kiln_certificate_expiry_timestamp_seconds": "700000x180",
    'kiln_build_info{compiler="a"}': "1x180",
    "kiln_shared_cache_up": "1x180",
    "kiln_shared_cache_rejected_entries_total": FLAT,
    "kiln_shared_cache_dropped_writes_total": FLAT,
    "kiln_cache_verify_mismatches_total": FLAT,
    "kiln_cache_failed_writes_total": FLAT,
    "kiln_job_reruns_total": "0x170 1x10",
    "kiln_worker_restarts_total": FLAT,
    'kiln_requests_total{outcome="compiled"}': "0+600x180",
    'kiln_requests_total{outcome="crashed"}': "0+1x180",
    'kiln_refusals_total{reason="draining"}': RISING,
    'kiln_queue_wait_seconds_bucket{priority="interactive",le="1"}': RISING,
    'kiln_queue_wait_seconds_bucket{priority="interactive",le="10"}': RISING,
    'kiln_queue_wait_seconds_bucket{priority="interactive",le="+Inf"}': RISING,
}
FAULTS = {
    "KilnFarmDown": {"kiln_draining": "1x180"},
    "KilnDaemonDown": {'up{job="kiln"}': FLAT},
    "KilnCacheMismatch": {"kiln_cache_verify_mismatches_total": "0x170 1x10"},
    "KilnSharedCacheRejectsEntries": {"kiln_shared_cache_rejected_entries_total": "0x170 1x10"},
    "KilnSharedCacheDown": {"kiln_shared_cache_up": FLAT},
    "KilnSharedCacheDropsWrites": {"kiln_shared_cache_dropped_writes_total": RISING},
    "KilnCacheWritesFail": {"kiln_cache_failed_writes_total": RISING},
    "KilnOverloaded": {'kiln_refusals_total{reason="queue_full"}': RISING},
    "KilnInteractiveJobsWait": {
        'kiln_queue_wait_seconds_bucket{priority="interactive",le="1"}': FLAT
    },
    "KilnJobsCrash": {'kiln_requests_total{outcome="crashed"}': RISING},
    "KilnWorkersKilled": {"kiln_job_reruns_total": "0+1x180"},
    "KilnCallersUnauthenticated": {'kiln_refusals_total{reason="unauthenticated"}': RISING},
    "KilnCredentialsStale": {"kiln_credentials_stale": "1x180"},
    "KilnCertificateExpires": {"kiln_certificate_expiry_timestamp_seconds": "600000x180"},
    "KilnMixedCompilers": {'kiln_build_info{compiler="b"}': "1x180"},
}


def test_each_alert_fires_for_its_fault_alone(tmp_path):
    def case(changes, firing):
        series = {**HEALTHY, **changes}
        expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": text} for name, text in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": "3h", "exp_samples": expected}],
        }

    run("promtool", "check", "rules", "--lint-fatal", ALERTS)
    cases = [case({}, []), *(case(FAULTS[name], [name]) for name in RULES)]
    tests = yaml.dump({"rule_files": [str(ALERTS)], "tests": cases})
    run("promtool", "test", "rules", write(tmp_path, tests, "tests.yml"))


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    """Evaluates PromQL over a farm's real metrics."""
    folder = tmp_path_factory.mktemp("prometheus")
    with Farm(folder / "farm") as farm:
        farm.kiln.compile(SMALL)
        targets = [f"127.0.0.1:{daemon.port + 1}" for daemon in farm.daemons]
        job = {
            "job_name": "kiln",
            "scrape_interval": "1s",
            "static_configs": [{"targets": targets}],
        }
        write(folder, yaml.dump({"scrape_configs": [job]}), "prometheus.yml")
        port = free_ports(1)
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with (folder / "log").open("w") as log:
            server = subprocess.Popen(
                [*command, f"--web.listen-address=127.0.0.1:{port}"], cwd=folder, stderr=log
            )

        def evaluate(expression):
            reply = get(port, "/api/v1/query?" + urlencode({"query": expression}))
            return json.loads(reply)["data"]["result"]

        try:
            wait_for(lambda: "Server is ready" in (folder / "log").read_text(), "Prometheus")
            wait_for(lambda: len(evaluate("rate(kiln_job_reruns_total[1m])")) == 2, "two scrapes")
            yield evaluate
        finally:
            server.kill()
            server.wait()


def test_the_alerts_watch_series_that_exist(query):
    for name, rule in RULES.items():
        selectors = re.findall(r"\b(?:kiln_\w+|up\b)(?:\{.*?\})?", rule["expr"])
        assert selectors, name
        for selector in selectors:
            assert query(selector), f"{name}: {selector}"
        assert not query(rule["expr"]), name


def test_every_panel_has_data_and_the_labels_of_its_legend(query):
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            expression = target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m")
            series = query(expression)
            assert series, f"{panel['title']}: {expression}"
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(series[0]["metric"])


def test_promtool_accepts_the_metrics(tmp_path):
    with Farm(tmp_path, daemons=1) as farm:
        run("promtool", "check", "metrics", input=get(farm.daemons[0].port + 1, "/metrics"))
