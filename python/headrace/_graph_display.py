"""How a graph shows itself when it is printed, and in a notebook."""

import html

from . import _native
from ._errors import InvalidArgumentError

_LAST_LINE = "# Constants are cut short here. Graph.to_text() and Graph.save() give them whole."


def printed_text(scope: _native.Scope) -> str:
    summary = scope.to_summary()
    return scope.to_text() if summary is None else f"{summary}{_LAST_LINE}\n"


def refuse_summary(text: str) -> None:
    if text.rstrip().endswith(_LAST_LINE):
        raise InvalidArgumentError(
            "this text has its constants cut short; Graph.to_text() gives them whole"
        )


def notebook_html(scope: _native.Scope) -> str:
    """The sandbox keeps the viewer's script and style apart from the notebook's."""
    return (
        f'<iframe sandbox="allow-scripts" title="A graph of {scope.size()} nodes" width="100%" '
        f'height="560" style="border: 0" srcdoc="{html.escape(scope.to_html())}"></iframe>'
    )
