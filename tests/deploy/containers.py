"""What a container would run, as a plain process: unprivileged, on a read-only install, and on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.following import Command, open_url

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")


def tool(*spellings, probe="--help"):
    """The first of these commands that runs."""
    for spelling in spellings:
        command = spelling.split()
        if shutil.which(command[0]) and subprocess.run([*command, probe], capture_output=True).returncode == 0:
            return command
    pytest.skip(f"NOT TESTED: install {' or '.join(spellings)}")


def output_of(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def instruction(name):
    """The words of the Dockerfile's last such instruction that is in JSON form."""
    return json.loads(re.findall(rf"(?m)^{name} .*?(\[.*\])$", DOCKERFILE)[-1])


def get(port, path, **headers):
    """The status and the text; 0 while nothing listens."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        with open_url(request, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return 0, str(error)


class Image:
    """A copy of the package, built as the Dockerfile says."""

    def __init__(self, folder):
        self.folder, self._installed = folder, folder / "install"
        shutil.copytree(ROOT / "service", self._installed, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(DEPLOY / "healthcheck.py", self._installed)
        self.environment = dict(pair.split("=") for pair in re.search(r"(?m)^ENV (.*)", DOCKERFILE)[1].split())
        self.environment |= {"PATH": str(Path(sys.executable).parent), "PYTHONPATH": str(self._installed)}
        output_of(instruction("RUN"), env=self.environment)
        output_of(["chmod", "-R", "a+rX,a-w", self._installed])
        self.environment["HOME"] = str(self.volume("home"))
        self._user = []
        if os.geteuid() == 0:  # The one capability lets it read an interpreter that lies in root's home.
            user, group = re.search(r"(?m)^USER (\d+):(\d+)", DOCKERFILE).groups()
            self._user = [shutil.which("setpriv"), f"--reuid={user}", f"--regid={group}", "--clear-groups"]
            self._user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]

    def volume(self, name):
        (folder := self.folder / name).mkdir(exist_ok=True)
        folder.chmod(0o777)
        return folder

    def compiled_since(self):
        """The kernels that a container had to compile for itself."""
        return list(self.volume("home").rglob("*.nbc"))

    def run(self, arguments, environment, mounts):
        """`mounts` gives the folder that stands for each path of the container."""

        def local(text):
            text = (
                re.sub(rf"^({'|'.join(mounts)})(?=/|$)", lambda found: str(mounts[found[0]]), text) if mounts else text
            )
            return text.replace("0.0.0.0", "127.0.0.1")

        environment = self.environment | {name: local(str(value)) for name, value in environment.items()}
        program = [*self._user, *instruction("ENTRYPOINT")]
        container = Command(*map(local, arguments), program=program, env=environment, cwd="/")
        check = [word.replace("/opt/cladecast", str(self._installed)) for word in instruction("HEALTHCHECK")]
        container.is_healthy = lambda: not subprocess.run([*self._user, *check], env=environment).returncode
        return container
