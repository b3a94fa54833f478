"""Parse the command line, run one command, and print an expected error as one line."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence

import typer

from hf_absa.cli import analysis_commands, label_commands, serve_command
from hf_absa.cli.terminal import COMMAND_FLAGS, print_message
from hf_absa.errors import AbsaError

# Without a default for its own help flag, the group imports pydantic to validate it before `COMMAND --help` runs.
_CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "default_map": {"help": False}}
app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings=_CONTEXT_SETTINGS)
app.add_typer(analysis_commands.app)
app.add_typer(label_commands.app)
app.add_typer(serve_command.app)


@app.callback(help="Aspect-based sentiment analysis.")
def _prepare_command(context: typer.Context) -> None:
    """Record the command's flags, and reject a repeated option, of which Typer would use only the last value."""
    command = context.command.get_command(context, context.invoked_subcommand)  # type: ignore[attr-defined]
    options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
    COMMAND_FLAGS.set({option.name: [option.opts[0], *option.secondary_opts] for option in options})
    parser = command.make_parser(context)
    parser.allow_interspersed_args = True
    _, _, occurrences = parser.parse_args(context.obj)
    for option in options:
        if occurrences.count(option) > 1 and not option.multiple:
            context.fail(f"{' / '.join([*option.opts, *option.secondary_opts])} can be given only once.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run `hf-absa` on `argv`, or on `sys.argv`, and return the exit status: 0, 1 (error), 2 (usage), 130 or 141."""
    # Calling `app` would exit the process, map a broken pipe to status 1, and hide the traceback of an `EOFError`.
    group = typer.main.get_command(app)
    try:
        with group.make_context("hf-absa", list(_expand_scripts(sys.argv[1:] if argv is None else argv))) as context:
            context.obj = context.args.copy()  # `invoke` clears the command's arguments before the callback runs.
            group.invoke(context)
    except typer.Exit as error:
        return error.exit_code
    except typer.TyperException as error:
        print_message(f"hf-absa: error: {error.format_message()} (see --help)")
        return error.exit_code
    except KeyboardInterrupt:
        print_message("hf-absa: interrupted.")
        return 130
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. The flush of standard output at exit would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (AbsaError, OSError) as error:
        print_message(f"hf-absa: error: {error}")
        return 1
    return 0


def _expand_scripts(arguments: Sequence[str]) -> Iterator[str]:
    """Rewrite `--scripts A B` as `--scripts A --scripts B`, because a Typer option takes a fixed number of values."""
    last_flag = previous = None
    for argument in arguments:
        if argument.startswith("-"):
            last_flag = argument
        elif last_flag == "--scripts" and previous != last_flag:
            yield last_flag
        yield (previous := argument)


def run_script() -> int:
    """Run `main` as the whole process. This is the console script's entry point."""
    # Registered first, so it runs after the exit handlers of all libraries.
    statuses: list[int] = []
    atexit.register(_exit_without_teardown, statuses)
    # PyTorch and transformers allocate a million long-lived objects, which frequent collections would traverse.
    gc.set_threshold(200_000)
    statuses.append(main())
    return statuses[0]


def _exit_without_teardown(statuses: list[int]) -> None:
    """Skip the second that the interpreter takes to free all objects, unless the command raised an exception.

    `gc.freeze()` saves the same time, but Triton then reports the frozen objects as leaks.
    """
    if statuses:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(statuses[0])


if __name__ == "__main__":
    sys.exit(run_script())
