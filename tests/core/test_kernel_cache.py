import shutil
import subprocess
import sys
from pathlib import Path

import cladecast

KERNEL = """
from cladecast.core.base.jit import kernel
from cladecast.constant import VALUE

@kernel
def added(number: int) -> int:
    return number + VALUE
"""


def test_an_upgrade_of_what_a_kernel_imports_compiles_it_again(tmp_path):
    package = shutil.copytree(Path(cladecast.__file__).parent, tmp_path / "cladecast")
    (package / "adding.py").write_text(KERNEL)
    command = [sys.executable, "-B", "-c", "from cladecast.adding import added; print(added(1))"]
    for value, versions in (1, 1), (1, 1), (20, 2):
        (package / "constant.py").write_text(f"VALUE = {value}")
        assert int(subprocess.check_output(command, cwd=tmp_path)) == 1 + value
        assert len(list(package.rglob("adding.*.nbc"))) == versions
