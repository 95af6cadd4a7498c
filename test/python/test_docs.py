"""The examples in the manual run as they are written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The tutorial needs a download, and has a test of its own.
TUTORIAL = ROOT / "docs/tutorial.md"
TUTORIAL_MODEL = ROOT / "build/pretrained/minilm/model.onnx"
SELF_CONTAINED = [page for page in PAGES if page != TUTORIAL]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub("`.*?`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize(
    "page", [page for page in SELF_CONTAINED if blocks(page, "python")], ids=name_of
)
def test_python_examples(page):
    subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=ROOT, check=True)


def commands_in(block):
    return re.findall(r"^(?:build/bin/)?headrace (.*)", block.replace("\\\n", ""), re.MULTILINE)


def run_command(headrace, arguments, folder):
    status = 1 if arguments.endswith("# exits with 1") else 0
    return headrace(*shlex.split(arguments, comments=True), status=status, cwd=folder).stdout


@pytest.mark.parametrize(
    "arguments",
    [line for page in SELF_CONTAINED for text in blocks(page, "sh") for line in commands_in(text)],
)
def test_commands(arguments, headrace, tmp_path):
    for folder in ("examples", "test"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    run_command(headrace, arguments, tmp_path)


def first_words(output):
    """The first line without its numbers, which may depend on the machine."""
    return re.sub(r"-?\d[\d.e+-]*", "", output.partition("\n")[0]).split()


@pytest.mark.skipif(not TUTORIAL_MODEL.exists(), reason="left to `make test-pretrained`")
def test_tutorial_on_the_pretrained_model(headrace, tmp_path):
    """Follows the page in order. A text block shows the output of the step before it."""
    download = tmp_path / "minilm/onnx/model.onnx"
    download.parent.mkdir(parents=True)
    download.symlink_to(TUTORIAL_MODEL)
    output = ""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL):
        if language == "text":
            assert first_words(output) == first_words(text)
        elif language == "sh":
            output = "".join(run_command(headrace, line, tmp_path) for line in commands_in(text))
        elif file_name := re.match(r"# (\w+\.py)", text):
            with (tmp_path / file_name[1]).open("a") as file:
                file.write(text)
        else:
            environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
            script = [sys.executable, "-c", text]
            output = subprocess.check_output(script, cwd=tmp_path, env=environment, text=True)
