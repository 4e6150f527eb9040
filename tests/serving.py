"""`cladecast serve` as a process of its own, for tests and benchmarks."""

import json
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.broker import wait_for


class Serve:
    """Runs inside a `with` block."""

    command = "serve"

    def __init__(self, topics, index, *options):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        arguments = [self.command, "--index", index, "--metrics-port", 0, *topics.options, *options]
        self.process = subprocess.Popen([sys.executable, "-m", "cladecast", *map(str, arguments)], stderr=self._log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def events(self, field):
        """The values of a field of the log, oldest first."""
        entries = (json.loads(line) for line in self.log.splitlines(keepends=True) if line.endswith("}\n"))
        return [entry[field] for entry in entries if field in entry]

    def until(self, condition, seconds=240):
        def met():
            assert self.process.poll() is None, self.log
            return condition()

        try:
            return wait_for(met, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def get(self, path):
        """The status and the text."""
        (port,) = self.until(lambda: self.events("port"))
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}{path}", timeout=120
            ) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError as error:
            raise AssertionError(f"serve ended with {self.process.wait(60)}: {self.log}") from error

    def metric(self, name, **labels):
        """Summed over the labels that are not given."""
        lines = "\n".join(line for line in self.get("/metrics")[1].splitlines() if line.startswith(name))
        samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def ready(self):
        self.until(lambda: self.get("/readyz")[0] == 200)
        return self

    def handled(self):
        """The lines that this process has committed, as reads or as rejects."""
        return self.metric("cladecast_reads_total") + self.metric("cladecast_rejects_total")

    def has_handled(self, lines):
        self.until(lambda: self.handled() >= lines)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(120) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def failure(self):
        assert self.process.wait(240) == 1, self.log
        assert "Traceback" not in self.log, self.log
        return self.log
