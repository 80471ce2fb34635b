"""The manual's examples run, and its reference names everything that is public."""

import inspect
import re
from pathlib import Path

import pytest

import lanewise as lw
from lanewise.graph.activation import DEFAULTS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.large
@pytest.mark.parametrize("page", [*filter(examples_of, PAGES)], ids=lambda page: page.name)
def test_examples_run_and_their_assertions_hold(page, request):
    code = "\n".join(examples_of(page))
    for api in ("opencl", "gles"):
        if f'"{api}"' in code:
            request.getfixturevalue(api)
    assert "assert" in code, "an example should show what it gives"
    exec(compile(code, page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_manual_names_every_public_name_and_activation():
    manual = "".join(page.read_text() for page in PAGES)
    names = [*lw.__all__, *DEFAULTS]
    assert [name for name in names if not re.search(rf"`(lw\.)?{name}\b", manual)] == []


def test_every_public_function_shows_its_signature():
    public = [getattr(lw, name) for name in lw.__all__]
    public += [
        member
        for each in public
        if isinstance(each, type)
        for _, member in inspect.getmembers(each, inspect.isfunction)
    ]
    signatures = {
        each.__qualname__: str(inspect.signature(each))
        for each in filter(inspect.isfunction, public)
    }
    assert "keepdims: bool = False" in signatures["sum"]
