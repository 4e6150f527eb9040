"""`cladecast serve` as a process of its own, for tests and benchmarks."""

import json
import urllib.error

from prometheus_client.parser import text_string_to_metric_families

from tests.following import Command, open_url


class Serve(Command):
    command = "serve"

    def __init__(self, topics, index, *options):
        super().__init__(self.command, "--index", index, "--metrics-port", 0, *topics.options, *options)

    def events(self, field):
        """The values of a field of the log, oldest first."""
        entries = (json.loads(line) for line in self.log.splitlines(keepends=True) if line.endswith("}\n"))
        return [entry[field] for entry in entries if field in entry]

    def get(self, path):
        """The status and the text."""
        (port,) = self.until(lambda: self.events("port"))
        try:
            with open_url(f"http://127.0.0.1:{port}{path}") as response:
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

    def failure(self):
        assert self.process.wait(240) == 1, self.log
        assert "Traceback" not in self.log, self.log
        return self.log
