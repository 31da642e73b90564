"""The service as an operator runs it: workers, the log of decisions, spans, and deploy/."""

import configparser
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client.parser import text_string_to_metric_families

from capgate_kg import Gate
from capgate_kg.gate.listeners import LISTENERS
from capgate_kg.tracing import trace_decisions
from tests.service.support import refund
from tests.support import COMMAND, DATA, ROOT, run_cli
from tests.support.service import serving

POLICY = DATA / "refunds"


@pytest.fixture
def ledger(tmp_path):
    return str(tmp_path / "ledger.db")


def workers_of(service):
    pid = service.process.pid
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def test_workers_share_one_budget_and_their_metrics_add_up(ledger, capfd):
    with serving(POLICY, ledger, "--workers", 2, "--log-decisions") as service:
        assert len(workers_of(service)) == 2
        headers = {"Authorization": f"Bearer {service.token('refund-agent')}"}

        def admit(_):  # On a new connection each time, so that both workers get some.
            url = f"{service.url}/v1/admit"
            return httpx.post(url, json=refund(30), headers=headers, verify=False).json()

        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(admit, range(40)))
        text = service.client("finance-lead").get("/metrics").text
        clash = run_cli("serve", "-p", POLICY, "--workers", 2, "--port", service.url.split(":")[2])
        assert "already in use" in clash.stderr
    assert service.process.returncode == 0
    families = {family.name: family for family in text_string_to_metric_families(text)}
    counts = {each.labels["verdict"]: each.value for each in families["capgate_decisions"].samples}
    assert counts == {"allow": 33, "escalate": 7}
    assert families["capgate_policy_stale"].samples[0].value == 0
    lines = list(map(json.loads, capfd.readouterr().out.splitlines()))
    assert sorted((line["id"], line["status"]) for line in lines) == sorted(
        (answer["id"], answer["status"]) for answer in answers
    )


def test_the_service_stops_with_an_error_when_a_worker_dies(ledger):
    with serving(POLICY, ledger, "--workers", 2) as service:
        dying, other = workers_of(service)
        os.kill(dying, signal.SIGKILL)
        assert service.process.wait(60) == 1
        assert not Path(f"/proc/{other}").exists()
    assert "a worker was ended by signal 9" in "".join(service.log)


def test_a_policy_that_does_not_load_is_reported_once(tmp_path):
    done = run_cli("serve", "-p", tmp_path / "missing.ttl", "--workers", 3, "--port", 0)
    assert (done.returncode, done.stderr.count("missing.ttl")) == (1, 1)


def test_a_logged_decision_has_no_value_of_the_call(ledger, capfd):
    with serving(POLICY, ledger, "--log-decisions") as service:
        service.client("refund-agent").post("/v1/authorize", json=refund(654321))
    line = json.loads(capfd.readouterr().out)
    assert (line["api"], line["decision"]) == ("authorize", "escalate")
    assert "over-limit" in line["codes"]
    assert not {"args", "amount", "findings", "reasons"} & line.keys()


def test_spans_reach_a_collector_in_their_callers_trace(ledger, monkeypatch):
    spans, trace = [], "ab" * 16

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{collector.server_port}"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        with serving(POLICY, ledger, "--otel") as service:
            parent = {"traceparent": f"00-{trace}-{'cd' * 8}-01"}
            service.client("refund-agent").post("/v1/admit", json=refund(1), headers=parent)
        collector.shutdown()
    (span,) = [span for span in spans if span.name == "capgate admit"]
    assert span.trace_id.hex() == trace
    assert {each.key: each.value.string_value for each in span.attributes}.items() >= {
        ("capgate.decision", "allow"),
        ("capgate.agent", "refund-agent"),
    }


def test_a_decision_in_python_is_a_span_below_the_current_one(ledger):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    gate, stop = Gate.load(POLICY, ledger=ledger), trace_decisions(provider)
    try:
        with provider.get_tracer("agent").start_as_current_span("step"):
            gate.authorize("refund-agent", "nothing")
    finally:
        stop()
    gate.authorize("refund-agent", "nothing")
    decision, step = exporter.get_finished_spans()
    assert decision.parent.span_id == step.context.span_id
    assert decision.attributes["capgate.codes"] == ("undeclared",)


def test_a_listener_that_fails_does_not_hide_a_verdict_that_was_charged(ledger, caplog):
    LISTENERS.append(lambda *_: 1 / 0)
    try:
        assert Gate.load(POLICY, ledger=ledger).admit("refund-agent", "refund", args={"amount": 1})
    finally:
        LISTENERS.pop()
    assert "could not be reported" in caplog.text


def starts(arguments, settings, root):
    """With every path of the settings moved below `root`, on loopback."""
    env = {name: f"{root}{path}" for name, path in re.findall(r"(\w+)=(/\S+)", settings)}
    arguments = [each.replace("0.0.0.0", "127.0.0.1") for each in arguments]
    shutil.copytree(POLICY, env["CAPGATE_POLICY"])
    command = [*COMMAND, *arguments, "--port", "0"]
    with subprocess.Popen(command, env=os.environ | env, stderr=subprocess.PIPE) as process:
        first = process.stderr.readline()
        process.terminate()
    return b"serving on" in first and Path(env["CAPGATE_LEDGER"]).exists()


def test_the_systemd_unit_is_valid_and_its_command_starts(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    text = (ROOT / "deploy" / "capgate-kg.service").read_text()
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(text)
    program, *arguments = shlex.split(unit["Service"]["ExecStart"])
    (copy := tmp_path / "capgate-kg.service").write_text(text.replace(program, COMMAND[0]))
    checked = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert (checked.returncode, "capgate-kg.service" in checked.stderr) == (0, False)
    settings = " ".join(re.findall(r"(?m)^Environment=(.*)", text))
    assert starts(arguments, settings.replace("%S", "/state").replace("%C", "/cache"), tmp_path)


def test_the_container_copies_all_of_the_wheel_and_its_command_starts(tmp_path):
    text = (ROOT / "deploy" / "Containerfile").read_text()
    copied = {word for line in re.findall(r"(?m)^COPY (.*)", text) for word in line.split()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert copied >= {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    arguments = json.loads(re.search(r"(?m)^CMD (.*)", text)[1])
    assert starts(arguments, re.search(r"ENV (CAPGATE.*)", text)[1], tmp_path)
