import importlib
import pkgutil

import click

import cladecast
from cladecast.core.base.jit import compile_imported


@click.command()
def precompile() -> None:
    """Compile every kernel now. Otherwise a command compiles those that it needs, the first time that it runs.

    Run it as the owner of an install that its users cannot write to.
    """
    for module in pkgutil.walk_packages(cladecast.__path__, "cladecast."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    compile_imported()
