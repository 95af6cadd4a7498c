"""How a graph shows itself when it is printed, and in a notebook."""

import html

from . import _native
from ._errors import InvalidArgumentError

_LAST_LINE = "# Constants are cut short here. Graph.to_text() and Graph.save() give them whole."


class _Summary(str):
    """Text with its constants cut short. It keeps the graph, so that it can still be read back."""

    scope: _native.Scope

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self.scope.to_text(),)


def printed_text(scope: _native.Scope) -> str:
    text = scope.to_summary()
    if text is None:
        return scope.to_text()
    summary = _Summary(f"{text}{_LAST_LINE}\n")
    summary.scope = scope.copy()  # the graph may grow
    return summary


def exact_text(text: str) -> str:
    if isinstance(text, _Summary):
        return text.scope.to_text()
    if text.rstrip().endswith(_LAST_LINE):
        raise InvalidArgumentError(
            "this text has its constants cut short; Graph.to_text() gives them whole"
        )
    return text


def notebook_html(scope: _native.Scope) -> str:
    """The sandbox keeps the viewer's script and style apart from the notebook's."""
    return (
        f'<iframe sandbox="allow-scripts" title="A graph of {scope.size()} nodes" width="100%" '
        f'height="560" style="border: 0" srcdoc="{html.escape(scope.to_html())}"></iframe>'
    )
