"""The options that several commands share."""

from typing import Annotated, Any

from typer import Context, Option

TextColumn = Annotated[str | None, Option(metavar="NAME", help="The column of texts (default: detected).")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The input's encoding, as in cp1251 (default: detected).")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of an xlsx file (default: detected).")]
Device = Annotated[str | None, Option(metavar="NAME", help="Such as cpu, cuda or cuda:1 (default: the fastest).")]


def get_options(context: Context, *names: str) -> dict[str, Any]:
    """Return the values of the options `names`, without the unset ones, so that the library's defaults apply."""
    return {name: context.params[name] for name in names if context.params[name] is not None}
