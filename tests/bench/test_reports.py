"""Reports and the manual's figures, from results that are made up."""

import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from bench.definitions.toml_files import read_toml
from bench.paths import ROOT
from bench.report import manual, markdown
from bench.report.page import page
from bench.results import (
    Kernel,
    Latency,
    ModuleResult,
    Results,
    RunResult,
    Status,
    StudyResult,
    Table,
    Timing,
)

ODD = '<img src=x onerror="a">|*b*&amp;</script>'


def timing(name, seconds, is_peer=True):
    return Timing(name, is_peer, "", 1e-7, Latency.of([seconds] * 5), None, 1e-3, 2e-3, 10**6)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def odd():
    """Results in which every name is markup."""
    run = RunResult(*[ODD] * 8, 1, (ODD,), (ODD,), error=0.0, peak_flops=1e11, peak_bandwidth=1e10)
    run.timings = {"tensmith": timing(ODD, 1e-3, False), "peer": timing(ODD + "2", 3e-3)}
    run.kernels = [Kernel(ODD, ODD, 1, 1e-3, 10**7, 10**5), Kernel("copy", "", 1, 1e-4, 0, 10)]
    failed = RunResult(*["other"] * 8, status=Status.FAILED, reason=ODD)
    study = StudyResult(ODD, tables=[Table(ODD, [{ODD: ODD}], ODD)], failures=[ODD])
    modules = {ODD: ModuleResult(*[ODD] * 4, size_bytes={ODD: 1})}
    return Results({"CPU": ODD}, {ODD: ODD}, ODD, 1, modules, {ODD: run, "": failed}, {ODD: study})


def test_the_page_keeps_names_as_text_and_needs_no_other_file(odd):
    parsed = Page(page(odd))
    assert "img" not in parsed.tags and parsed.tags.count("script") == 1
    assert ODD in parsed.texts and "3.00×" in parsed.texts  # noqa: RUF001
    assert all(
        name != "src" and (name != "href" or value[0] == "#") for name, value in parsed.attributes
    )
    assert parsed.tags.count("circle") == 1


def test_a_kernel_at_the_ceilings_lies_on_the_roofs_corner(odd):
    odd.runs[ODD].kernels = [Kernel("k", "", 1, 1.0, 10**11, 10**10)]
    text = page(odd)
    corner = re.search(r'class="roof" d="M[^L]*L(\S+) ([\d.]+)H', text).groups()
    assert re.search(r'cx="(\S+)" cy="(\S+)"', text).groups() == corner


def test_markdown_keeps_names_as_text(odd):
    bare = re.sub(r"\\.", "", markdown.report(odd))
    assert not re.search("[<*&]", bare)
    for table in re.findall(r"(?:^\|.*\n)+", bare, re.M):
        assert len({line.count("|") for line in table.splitlines()}) == 1


def results_for_every_preset(suite):
    results = Results({"CPU": "Made-up CPU", "cores": "2"}, {"onnxruntime": "9.9"}, "")
    for run in suite.runs:
        key, module = run.composite_id, run.module.composite_id
        names = run.module.model.name, run.module.compile_config.label, run.execution.label
        result = RunResult(
            key, "", module, *names, "host", run.input_data.name, run.execution.threads
        )
        result.tags, result.peak_flops, result.peak_bandwidth = run.module.model.tags, 1e11, 1e10
        peers = (peer for name in run.presets for peer in suite.presets[name].peers)
        result.timings = {"tensmith": timing("Tensmith", 1e-3, False)}
        result.timings |= {
            peer: timing(peer, 2e-3 if peer == "openvino" else 4e-3) for peer in peers
        }
        result.kernels = [Kernel("k", "", 1, 1e-3, 10**7, 10**6)]
        results.runs[key], results.modules[module] = result, ModuleResult(module, "", "", "")
    results.studies = {
        name: StudyResult(name, tables=[Table("T", [{"A": 1}])]) for name in suite.studies
    }
    return results


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "docs").mkdir()
    for name in (*manual.PAGES, "docs/speed.svg"):
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def test_every_place_in_the_manual_can_be_filled(checkout):
    suite = read_toml()
    marks = sum((ROOT / name).read_text().count("<!-- suite:") for name in manual.PAGES)
    assert len(list(manual.publish(suite, results_for_every_preset(suite), checkout))) == marks
    assert "Over 17 models, Tensmith is **2.00" in (checkout / "README.md").read_text()
    assert (
        "| lstm | 1.00 | 4.00 | 2.00 | 2.00 | 1.00 |"
        in (checkout / "docs/performance.md").read_text()
    )
    assert {"lstm", "2.00"} <= set(
        ElementTree.parse(checkout / "docs/speed.svg").getroot().itertext()
    )


def test_the_results_that_are_kept_give_the_same_pages(suite, checkout):
    results_for_every_preset(read_toml()).save(checkout / "results.json")
    pages = []
    for source in ("results.json", "docs/results/cpu.json"):
        suite("publish", source, "--root=.")
        pages.append((checkout / "docs/performance.md").read_text())
    assert pages[0] == pages[1] and "Made-up CPU" in pages[0]


@pytest.mark.parametrize("fault", ["absent", "failed", "no peer"])
def test_part_of_a_preset_is_not_published(checkout, fault):
    suite = read_toml()
    results = results_for_every_preset(suite)
    run = next(run for run in results.runs.values() if run.model == "lstm")
    if fault == "absent":
        del results.runs[run.id]
    elif fault == "failed":
        run.status = Status.FAILED
    else:
        for each in results.runs.values():
            each.timings.pop("openvino", None)
    list(manual.publish(suite, results, checkout))
    assert (checkout / "README.md").read_text() == (ROOT / "README.md").read_text()


def test_the_manual_shows_the_results_that_are_kept_with_it(checkout):
    kept = sorted(map(Results.load, ROOT.glob("docs/results/*.json")), key=lambda each: each.date)
    if not kept:
        pytest.skip("no results are published")
    for results in kept:
        list(manual.publish(read_toml(), results, checkout))
    for name in (*manual.PAGES, "docs/speed.svg"):
        assert (checkout / name).read_text() == (ROOT / name).read_text()
