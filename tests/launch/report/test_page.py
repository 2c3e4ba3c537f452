"""The page, in a real browser."""

import base64
import dataclasses
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from support import command

from peermeans import KMeans
from peermeans.kmeans.clustering import K_SCORES, PEER, RESTART, KChoice
from peermeans.kmeans.results.file import load_model
from peermeans.launch.report import write_report


def visit(browser, path):
    """Open a page, and check what holds for all: it is complete by itself, and fits the window."""
    browser.get(path.as_uri())
    script = browser.execute_script
    assert script("return document.images.length > 0 && [...document.images].every(i => i.naturalWidth && i.alt)")
    assert script("return performance.getEntriesByType('resource').length + document.scripts.length") == 0
    assert script("return document.documentElement.scrollWidth <= window.innerWidth")
    assert browser.get_log("browser") == []


def rows(browser, selector):
    cells = "[...row.cells].map(cell => cell.textContent.trim().replace(/\\s+/g, ' '))"
    return browser.execute_script(f"return [...document.querySelectorAll('{selector} tbody tr')].map(row => {cells})")


def chart_texts(path):
    charts = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", path.read_text())
    return {text.strip() for chart in charts for text in ElementTree.fromstring(base64.b64decode(chart)).itertext()}


def model_of(estimator, folder):
    estimator.save(folder / "a.h5")
    return load_model(folder / "a.h5")


def test_a_fit_shows_its_clusters_in_the_inputs_units_and_its_ranks(browser, tmp_path):
    iris = load_iris(as_frame=True)
    table, page = tmp_path / "iris.csv", tmp_path / "a.html"
    iris.data.assign(species=iris.target_names[iris.target]).to_csv(table, index=False)
    options = ("-k", 3, "--standardize", "--categorical", "species", "--validation", table, "--threads", 2)
    assert command("fit", table, *options, "-o", tmp_path / "a.h5", "--report", page).returncode == 0
    visit(browser, page)
    assert browser.title == "iris.csv · peermeans"
    assert tmp_path.name not in page.read_text()
    (setosa,) = (row for row in rows(browser, "#centers") if "setosa" in row)
    assert setosa[1:] == ["5.006", "3.428", "1.462", "0.246", "setosa"]
    line = rows(browser, "#cluster-list")[int(setosa[0])]
    assert (line[1], line[2], line[7], line[8]) == ("50", "33.3%", "50", line[5])  # the validation rows are the same
    assert "▼ petal length (cm) 1.462 (3.758)" in line[-1]
    peers = rows(browser, "#peers")
    assert (len(peers), sum(int(peer[1]) for peer in peers)) == (2, 150)
    assert {"WCSS", "Points that changed cluster"} <= chart_texts(page)


def test_names_and_levels_stay_text(browser, tmp_path):
    names = ["<script>document.title=1</script>", "$\\frac{a$ & $b_$ {{7*7}} 価格\x01"]
    level = '"><img src=x onerror=document.title=2>'
    table = pd.DataFrame({names[0]: [0, 1, 50, 51], names[1]: [0, 1, 50, 51], "<b>": [level, level, "$x$", "$x$"]})
    page = tmp_path / "a.html"
    write_report(page, model_of(KMeans(2, categorical="<b>").fit(table), tmp_path), "<i>&amp;")
    visit(browser, page)
    assert browser.title == "<i>&amp; · peermeans"
    shown = browser.execute_script("return document.body.innerText")
    assert all(text in shown for text in (names[0], names[1][:-1], level, "<b>: most often $x$"))
    write_report(page, model_of(KMeans(2).fit(table[names]), tmp_path), "two columns")
    visit(browser, page)
    assert {names[0], names[1][:-1]} <= chart_texts(page)


def test_the_largest_page_stays_small(browser, tmp_path):
    """Only k, the names and the lengths of the tables add to it: the sample is bounded, whatever the rows."""
    draws = np.random.default_rng(0)
    table = pd.DataFrame(draws.uniform(size=(12_000, 3)), columns=[f"{n} " + "<long & odd>" * 40 for n in range(3)])
    model = model_of(KMeans(1_000, init="random", max_iter=1).fit(table), tmp_path)
    history = np.resize(model.clustering.history, 50_000)
    history["iteration"], history["phase"] = np.arange(50_000), draws.integers(3, size=50_000)
    history["wcss"] *= draws.uniform(1, 30, 50_000)
    scores = np.array([(k, 1e6 / k, k, 1 / k, 0.5) for k in range(2, 2_000)], K_SCORES)
    found = dataclasses.replace(
        model.clustering,
        history=history,
        peers=np.resize(model.clustering.peers, 2_000).astype(PEER),
        restarts=np.array([(seed, 100 + seed) for seed in range(2_000)], RESTART),
        k_choice=KChoice(scores, "The data shows no clear k.", clear=False),
    )
    write_report(tmp_path / "a.html", dataclasses.replace(model, clustering=found), "large")
    assert (tmp_path / "a.html").stat().st_size < 3_000_000
    visit(browser, tmp_path / "a.html")
    assert len(rows(browser, "#cluster-list")) == 1_000
    assert rows(browser, "#restarts")[1] == ["1", "101", "1.0%"]
    assert browser.execute_script("return document.querySelector('#k .chosen td').textContent") == "1,000"
    assert browser.execute_script("return document.body.scrollHeight") < 5_000
    assert {"lloyd", "refine", "final", "Silhouette ↑"} <= chart_texts(tmp_path / "a.html")


@pytest.mark.filterwarnings("ignore:Number of distinct clusters", "error::RuntimeWarning")
@pytest.mark.parametrize(
    ("data", "chosen"),
    [
        ([[7.0]], {"n_clusters": 1}),
        ([[3, 3, 3]] * 4, {"n_clusters": 2}),
        (1.7e12 + np.array([[0], [1], [10], [11]]), {"n_clusters": 2}),
        (pd.DataFrame({"kind": list("aabbc")}), {"n_clusters": 2, "categorical": "kind", "metric": "cosine"}),
    ],
    ids=["one row", "an empty cluster", "far from the origin", "levels only"],
)
def test_odd_data_has_a_page_too(browser, tmp_path, data, chosen):
    write_report(tmp_path / "a.html", model_of(KMeans(**chosen).fit(data), tmp_path), "odd")
    visit(browser, tmp_path / "a.html")
    assert len({tuple(row) for row in rows(browser, "#centers")}) == chosen["n_clusters"]
    assert not re.search(r"\b(nan|inf|None)\b", browser.execute_script("return document.body.innerText"))


def test_results_and_logs_are_laid_over_one_another(browser, tmp_path):
    np.save(tmp_path / "a.npy", load_iris().data)
    for k in (2, 3):
        (tmp_path / str(k)).mkdir()
        outputs = ("-o", tmp_path / str(k) / "a.h5", "--log", tmp_path / f"{k}.csv")
        assert command("fit", tmp_path / "a.npy", "-k", k, *outputs).returncode == 0
    sources = [tmp_path / "2" / "a.h5", tmp_path / "3" / "a.h5", tmp_path / "3.csv"]
    assert command("report", *sources, "-o", tmp_path / "a.html").returncode == 0
    visit(browser, tmp_path / "a.html")
    two, three, log = rows(browser, "#runs")
    assert (two[0][-6:], three[0][-6:], log[0]) == ("2/a.h5", "3/a.h5", "3.csv")
    assert (three[1], three[3:]) == (log[1], log[3:])
    assert (three[-1], float(two[-1][:-1]) > 90) == ("0.0%", True)
    assert {"WCSS by iteration", "WCSS by time"} <= chart_texts(tmp_path / "a.html")
