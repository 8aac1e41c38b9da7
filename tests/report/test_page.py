from html.parser import HTMLParser

import numpy as np

from confide.report import plots
from confide.report.page import Beside, Callout, Code, Folded, Matrix, Page, Section, Stat, Stats
from confide.report.tables import Column, Table

ODD = ["<script>alert(1)</script>", "$x$", "=1+1", "_hidden", "$\\frac{$", '"><b>', "攻撃"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.attributes = set(), [], {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(attrs)

    def handle_data(self, data):
        self.texts.append(data.strip())


def page_of(*blocks):
    return Page("Title", "Subtitle", [Section("Section", blocks)])


def test_text_stays_text_in_every_block():
    series = dict.fromkeys(ODD, ([0.1, 1], [0, 1]))
    for block in [
        Stats([Stat(text, text, text) for text in ODD]),
        Beside([Callout(text, text, tag=text, advice=text) for text in ODD]),
        Folded(ODD[0], [*ODD, *map(Code, ODD)]),
        Matrix(ODD, np.eye(len(ODD), dtype=int).tolist(), ODD[0]),
        Table(ODD, [ODD], ODD[0]),
        plots.lines(series, ODD[0], ODD[4], ODD[5]),
        plots.scatter(series, ODD[0], ODD[4], ODD[5], log_x=True),
    ]:
        parsed = Parsed(page_of(block).html())
        assert not parsed.tags & {"script", "b"}
        assert set(ODD) <= set(parsed.texts)


def test_names_on_an_axis_are_not_read_as_formulas():
    parsed = Parsed(plots.strips(dict.fromkeys(ODD[1:], (0.5,)), "score", "caption").svg)
    assert set(ODD[1:]) <= set(parsed.texts)


def test_a_notebook_gets_the_whole_page_in_a_frame():
    page = page_of(*ODD)
    parsed = Parsed(page._repr_html_())
    assert parsed.tags == {"iframe"} and parsed.attributes["srcdoc"] == page.html()


def test_markdown_escapes_its_own_signs():
    table = Table(["name", Column("rows", ",d")], [["a|<b>\n$x$", 1200]])
    assert table.markdown().splitlines() == [
        "| name | rows |",
        "| --- | ---: |",
        r"| a\|\<b\> \$x\$ | 1,200 |",
    ]
