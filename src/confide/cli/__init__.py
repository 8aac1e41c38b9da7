"""The `confide` command. Each subcommand is a file here, loaded only when it is needed."""

import errno
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from confide.cli.feedback import feedback
from confide.cli.startup import hasten_imports
from confide.support.errors import ConfideError

COMMANDS = ("demo", "inspect", "fit", "evaluate", "predict", "recalibrate", "study", "campaign", "export")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"confide.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        hasten_imports()
        # A service manager's stop is taken like Ctrl-C: a stream keeps its answers, and no draft is left.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
        try:
            with feedback(quiet=ctx.params["quiet"]):
                return super().invoke(ctx)
        except BrokenPipeError:
            # The reader has what it wanted, as `head` has. Python must not flush to it again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except KeyboardInterrupt:
            ctx.exit(130)
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "confide"
            raise _Mistake(f"{error.format_message()} See `{command} --help`.") from None
        except ConfideError as error:
            raise _Mistake(str(error)) from None
        except OSError as error:
            raise _Mistake(_describe(error)) from None
        except MemoryError:
            raise _Mistake("Out of memory. Use fewer rows or columns, or a larger machine.") from None


class _Mistake(click.ClickException):
    exit_code = 2

    def format_message(self) -> str:
        from confide.report.terminal import printable

        return printable(self.message.replace("\n", " "))


def _describe(error: OSError) -> str:
    remedies = {
        errno.ENOENT: " Check the path.",
        errno.EACCES: " Check its permissions, or use another path.",
        errno.ENOSPC: " Free some space, or write elsewhere.",
    }
    where = f": {error.filename}" if error.filename else ""
    return f"{error.strerror or error}{where}.{remedies.get(error.errno or 0, '')}"


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="confide")
@click.option("--quiet", "-q", is_flag=True, help="Show no progress or notices, only results and errors.")
def main(quiet: bool) -> None:
    """Detect intrusions, failures and anomalies in tables."""
