"""A cladecast command as a process of its own, for tests and benchmarks."""

import json
import re
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from tests.broker import wait_for


def open_url(request, timeout=120):
    """Directly, whatever proxy the environment names."""
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=timeout)


class Command:
    """Runs inside a `with` block."""

    def __init__(self, *arguments, program=(sys.executable, "-m", "cladecast"), **options):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [*program, *map(str, arguments)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=self._log, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._log, self.process:
            self.process.kill()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def until(self, condition):
        def met():
            assert self.process.poll() is None, self.log
            return condition()

        try:
            return wait_for(met, 240)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def stop(self):
        self.process.terminate()
        assert self.process.wait(120) == 0, self.log
        assert "Traceback" not in self.log, self.log


class Live(Command):
    def __init__(self, *arguments):
        super().__init__("live", *arguments, "--port", 0)

    def view(self, view, **query):
        url = self.until(lambda: re.search(r"http://\S+", self.log))[0]
        with open_url(f"{url}api/{view}?{urllib.parse.urlencode(query)}") as response:
            return json.load(response)
