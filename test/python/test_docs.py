"""The examples in the manual run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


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


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_python_examples(page):
    subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    "arguments",
    [
        command
        for page in PAGES
        for block in blocks(page, "sh")
        for command in re.findall(r"^(?:build/bin/)?headrace (.*)", block, re.MULTILINE)
    ],
)
def test_commands(arguments, headrace, tmp_path):
    for folder in ("examples", "test"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    status = 1 if arguments.endswith("# exits with 1") else 0
    headrace(*shlex.split(arguments, comments=True), status=status, cwd=tmp_path)
