"""The docs and the model cards agree with the recorded runs, and their links resolve."""

import html
import importlib
import json
import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import hf_absa
from hf_absa.bundle import BUNDLED_MODELS
from hf_absa.training.records import get_public_name

ROOT = Path(__file__).parents[1]


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("result_tables")


def test_result_tables_match_records(tables):
    for page in tables.PAGES:
        text = page.read_text(encoding="utf-8")
        assert tables.render_page(text) == text, "Run benchmarks/result_tables.py"


def test_plot_matches_records(tables):
    drawn = html.unescape(tables.PLOT.read_text(encoding="utf-8"))
    assert json.dumps(tables.speed_plot.collect_points(ROOT / "results")) in drawn, "Run benchmarks/result_tables.py"


def test_tables_include_every_recorded_run(tables):
    cells = [cell for table in tables.TABLES.values() for cell in table.cells()]
    tested = {file.parent for file, record in tables.read_records("*/*/*/*/seed-*.json").items() if record["test"]}
    assert tested <= {ROOT / "results" / cell.method / get_public_name(cell.benchmark) / cell.name for cell in cells}


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_model_card_matches_bundled_readme(name):
    assert (ROOT / "model_cards" / f"{name}.md").read_bytes() == (hf_absa.bundled(name) / "README.md").read_bytes()


def parse_markdown(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    titles = (inline.content for token, inline in pairwise(parse_markdown(page)) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def find_dead_links(page):
    """Yield each relative link or image source in `page` whose file or anchor does not exist."""
    for token in (child for block in parse_markdown(page) for child in block.children or ()):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link and not (url := urlsplit(link)).scheme:
            target = page.parent / unquote(url.path) if url.path else page
            if not target.exists() or (url.fragment and unquote(url.fragment) not in list_anchors(target)):
                yield link


def test_find_dead_links_reports_missing_files_and_anchors(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A `paper's` table\n[1](#a-papers-table) [2](a.md#b) ![3](b.png) [4](https://example.com/#c)\n")
    assert list(find_dead_links(page)) == ["a.md#b", "b.png"]


def test_relative_links_resolve():
    pages = [page for directory in (".", "docs", "model_cards") for page in (ROOT / directory).glob("*.md")]
    assert pages and [f"{page.name}: {link}" for page in pages for link in find_dead_links(page)] == []
