"""The `cladecast` command. A subcommand's module is imported only when it runs, which keeps start-up short."""

import atexit
import gc
import importlib
import os
import sys

import click

from cladecast.errors import CladecastError

_COMMANDS = {
    "demo": "Run the whole job on a bundled sample.",
    "index": "Preprocess a taxonomy and its reference maps.",
    "assign": "Assign the reads of aligner output, and write reports.",
    "explain": "Show one read's hits as a tree, and why its answer won.",
    "extract": "List or extract the reads under a taxon.",
    "evaluate": "Score assignments against a truth table.",
    "live": "Follow a sequencing run and show it on a page, without a broker.",
    "feed": "Send aligner output or a run folder to the hits topic.",
    "serve": "Assign reads from Kafka, and count them in windows.",
    "refine": "Re-cluster each sample's accumulated reads.",
    "dashboard": "Show the result topics on a live page.",
    "samples": "List, export or delete the samples of a refine store.",
    "rejects": "Read the rejected lines, or feed mended ones again.",
    "precompile": "Compile every kernel now, so that no later command waits for it.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        gc.disable()  # Imports make many objects and no garbage.
        command: click.Command = getattr(importlib.import_module(f"cladecast.cli.{cmd_name}"), cmd_name)
        gc.freeze()
        gc.enable()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of our output has had enough.
        except (CladecastError, OSError) as error:
            if ctx.params["debug"]:
                raise
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="cladecast")
@click.option("--debug", is_flag=True, envvar="CLADECAST_DEBUG", help="Show a traceback with each error.")
def cladecast(debug: bool) -> None:
    """Say what each sequencing read is, from its aligner hits.

    Every option can also be set in the environment: --min-score is CLADECAST_MIN_SCORE.
    """


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing uses it, and its idle threads spin at the start.
    atexit.register(gc.freeze)  # Spares a last collection of all that was imported.
    cladecast(sys.argv[1:], prog_name="cladecast")
