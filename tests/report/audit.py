"""Reads each finding as a reader would, and looks its numbers up in the tables and the figures."""

import html
import json
import re

import numpy as np
import pandas as pd

from figures.synthetic_scores import texts
from probegrid.tokens.items import Items

NUMBER = r"−?(?:∞|[\d,]*\.?\d+%?)"
LAYERS = r"layers? \d+(?:(?: to |, | and )\d+)*"
PARTS = {
    "N": f"({NUMBER})",
    "ESTIMATE": rf"({NUMBER} \[{NUMBER}, {NUMBER}\])",
    "CELL": r"((?:at \w+ )?in layer \d+|in L\d+H\d+ at \w+)",
    "PLACES": rf"((?:(?:; |, and )?at \w+(?:(?:, | and )\w+)* in {LAYERS})+)",
    "LAYERS": f"({LAYERS})",
}
ENDS = ["value", "low", "high"]
SIGNS = {"used": "●", "encoded_unused": "○", "not_encoded": "×", "undecided": "?"}
CHECKS = []


def checks(pattern):
    def register(method):
        CHECKS.append((re.sub(r"<([A-Z]+)>", lambda part: PARTS[part[1]], pattern), method))
        return method

    return register


def same(written, values):
    """Each number in the text is its value, rounded to the digits that it shows."""
    for text, value in zip(re.findall(NUMBER, written), np.ravel(values), strict=True):
        if "∞" in text:
            assert value == (np.inf if text == "∞" else -np.inf)
            continue
        value, text = value * (100 if "%" in text else 1), text.rstrip("%")
        half = 0.5001 / 10 ** len(text.partition(".")[2])
        assert abs(float(text.replace("−", "-").replace(",", "")) - value) <= half, (
            written,
            values,
        )


def layers_in(text):
    runs = re.findall(r"(\d+)(?: to (\d+))?", text)
    return {layer for first, last in runs for layer in range(int(first), int(last or first) + 1)}


def cells_in(text):
    groups = re.findall(rf"at (.*?) in ({LAYERS})", text)
    return {(r, n) for own, at in groups for r in re.split(", | and ", own) for n in layers_in(at)}


def row_at(table, cell, **wanted):
    patterns = {"region": r"\bat (\w+)", "head": r"\bin (L\d+H\d+)", "layer": r"in layer (\d+)"}
    for column, pattern in patterns.items():
        if found := re.search(pattern, cell):
            wanted[column] = int(found[1]) if column == "layer" else found[1]
    (row,) = only(table, **wanted).index
    return table.loc[row]


def only(table, **wanted):
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def heights(axes, x):
    """The ends of the bands and bars that a panel has at x."""
    points = np.vstack([path.vertices for own in axes.collections for path in own.get_paths()])
    return points[abs(points[:, 0] - x) < 1e-9, 1]


def assert_drawn(axes, label, layer, row):
    (line,) = (line for line in axes.lines if line.get_label() == label)
    x, y = min(line.get_xydata(), key=lambda point: abs(point[0] - layer))
    assert y == row["value"]
    assert {row["low"], row["high"]} <= set(heights(axes, x))


class Audit:
    """`figures` has the Matplotlib figures of the run in `folder` and of its study, by name."""

    def __init__(self, folder, figures):
        self.folder, self.figures = folder, figures
        (path,) = [*folder.glob("report/section.json"), *folder.glob("report/behaviour.json")]
        self.section = json.loads(path.read_bytes())

    def table(self, name, model=None, **wanted):
        path = self.folder.with_name(model or self.folder.name) / f"{name}.tsv"
        table = pd.read_csv(path, sep="\t")
        return only(table, **wanted) if wanted else table

    def unchecked(self):
        """Checks every number that it knows how to, and returns the findings that have others."""
        left, sentences = [], [text for own in self.section["findings"].values() for text in own]
        if "training" in self.figures:
            page = (self.folder.parents[1] / "report.html").read_text(encoding="utf-8")
            own = page.partition(f">{self.folder.parent.name}</h2>")[2].partition("<figure>")[0]
            onsets = re.findall('<p class="onset">(.*)</p>', own)
            assert onsets
            sentences += map(html.unescape, onsets)
        assert any(re.search(PARTS["ESTIMATE"], text) for text in sentences)
        for text in sentences:
            text = text.replace(self.folder.name, "MODEL")
            for name in filter(None, [*self.section["subject"][1:3], "the contrast"]):
                text = text.replace(name, "IT")
            for pattern, check in CHECKS:
                self.sentence = text
                for found in re.finditer(pattern, text):
                    check(self, *found.groups())
                text = re.sub(pattern, "", text)
            left += [text] * bool(re.search(r"\d", text))
        return left

    def verdicts(self):
        """Those of the component that the sentence is about."""
        named = re.search(r"\d (attention|MLP|head) cells", self.sentence)
        return self.table("verdicts", component=named[1].lower() if named else "residual")

    def verdict_tiles(self):
        (axes,) = self.figures["verdicts"].axes
        regions = [label.get_text().split()[0] for label in axes.get_yticklabels()]
        layers = [int(label.get_text()) for label in axes.get_xticklabels()]
        places = ((own.get_position(), own.get_text().split()) for own in axes.texts)
        return {(regions[y], layers[x]): lines for (x, y), lines in places}

    def named(self, places, query):
        rows = self.verdicts().query(query)
        assert cells_in(places) == set(zip(rows["region"], rows["layer"], strict=True))
        for row in rows.itertuples() if "verdicts" in self.figures else ():
            unused = (row.verdict, row.used) == ("undecided", "no")
            sign = "◇" if unused else SIGNS.get(row.verdict, "–")
            assert self.verdict_tiles()[row.region, row.layer][0] == sign

    @checks(
        r"(?:at (\w+) )?(already at|from|by the last checkpoint,) step <N>(?: on)? "
        r"\(\w+ then <ESTIMATE>(?:, in layer <N>)?"
    )
    def onset(self, region, since, step, found, layer):
        question = {"predicts": 0, "encodes": 1, "uses": 2}[self.sentence.split()[1]]
        rows = pd.read_csv(self.folder.parent / "milestones.tsv", sep="\t")
        rows = only(rows, question=["behaviour", "encoded", "used"][question], line=region or "all")
        place = list(rows["step"]).index(int(step.replace(",", "")))
        assert set(rows["shown"].iloc[place:]) == {"yes"}
        assert rows["shown"].iloc[place - 1] != "yes" if place else since == "already at"
        same(f"{found} {layer or ''}", rows.iloc[place][ENDS + ["layer"] * bool(layer)])
        axes = self.figures["training"].axes[question]
        (line,) = (own for own in axes.lines if own.get_label() == (region or "all"))
        x, y = line.get_xydata()[place]
        same(found, [y, min(heights(axes, x)), max(heights(axes, x))])

    def untouched(self, metric):
        return row_at(self.table("interventions"), "", method="none", subset="all", metric=metric)

    def items(self):
        return Items.load(self.folder / "tokens/items.json")

    @checks(r"on <ESTIMATE> of <N> items\.")
    def errors(self, rate, count):
        same(rate + " " + count, self.untouched("error_rate")[[*ENDS, "n"]])

    @checks(r"gives the answer for (.*) on <ESTIMATE> of them, where <N> have")
    def bias(self, label, given, share):
        same(given, self.untouched(f"prefers:{label}")[ENDS])
        same(share, self.items().test_shares()[label])

    @checks(r"pairwise accuracy is <ESTIMATE>")
    def pairwise(self, share):
        same(share, self.untouched("pairwise_accuracy")[ENDS])

    @checks(r"trained on (all|none of the|\d+% of the) <N> test words? in (\w+)")
    def words(self, share, count, region):
        cue = self.items().cue
        share = {"all": "1", "none of the": "0"}.get(share, share)
        same(f"{share} {count}", [self.verdicts()["seen_words"].max(), cue.words])
        assert region == cue.region

    @checks(r"test split has <N> independent .*? with <N> distinct words")
    def units(self, pairs, words):
        items = self.items()
        units = set(items.effect_units()[items.in_split("test")])
        same(f"{pairs} {words}", [len(units), items.cue.words])

    @checks(r"Interchange <PLACES> amounts to")
    def by_construction(self, places):
        self.named(places, "used == 'yes' and by_construction == 'yes'")

    @checks(
        r"Untouched, its mean error share is <ESTIMATE>"
        r"(?:, and its mean probability of a wrong answer is <ESTIMATE>)?"
    )
    def task(self, share, wrong):
        rows = self.table("interventions", method="none", subset="all").set_index("metric")
        same(share, rows.loc["error_share", ENDS])
        if wrong:
            same(wrong, rows.loc["p_error", ENDS])
        if "interchange" in self.figures:
            facts = f"Untouched: {(wrong or share).split()[0]}, n = "
            assert any(facts in text for text in texts(self.figures["interchange"]))

    @checks(r"(encodes IT|reads IT from MODEL|not encode IT|encodes IT is undecided) <PLACES>")
    def encoding(self, claim, places):
        answer = "no" if "not" in claim else "undecided" if "undecided" in claim else "yes"
        self.named(places, f"encoded == '{answer}'")

    @checks(r"(uses IT|but does not use it|not use IT|IT is undecided) <PLACES>")
    def use(self, claim, places):
        queries = {
            "uses": "used == 'yes' and by_construction == 'no'",
            "but": "verdict == 'encoded_unused'",
        }
        queries |= {"not": "used == 'no' and encoded != 'yes'", "IT": "used == 'undecided'"}
        self.named(places, queries[claim.split()[0]])

    @checks(
        r"(\w+) probe's accuracy ranges from <N> to a best of <ESTIMATE>, <CELL>. Guessing the "
        r"commonest label gives <N> there.(?: The untrained model gets <ESTIMATE>.)?"
        r"(?: By subset, the probe gets (.*)\.$)?"
    )
    def probe(self, probe, worst, best, cell, floor, untrained, subsets):
        wanted = {"method": probe, "subset": "all", "metric": "accuracy"}
        rows, axes = self.table("probes", **wanted), self.figures["probe_accuracy"].axes[0]
        row = row_at(rows, cell)
        same(f"{best} {worst}", [rows["value"].max(), row["low"], row["high"], rows["value"].min()])
        assert_drawn(axes, row["region"], row["layer"], row)
        lines = {line.get_label(): line.get_ydata() for line in axes.lines}
        same(worst, min(min(lines[region]) for region in rows["region"]))
        same(floor, row_at(self.table("floors"), cell, subset="all", metric="majority")["value"])
        floors = [own.get_ydata()[0] for own in axes.lines if own.get_label() == "majority floor"]
        same(floor, min(floors, key=lambda own: abs(own - float(floor))))
        for value, subset in re.findall(rf"({NUMBER}) for (\S+?)(?:,| |$)", subsets or ""):
            own = row_at(self.table("probes", **wanted | {"subset": subset}), cell)
            same(value, own["value"])
            title = f", {own['region']}, by {subset.partition('=')[0]}"
            (panel,) = (a for a in self.figures["probe_subsets"].axes if title in a.get_title())
            assert_drawn(panel, subset, own["layer"], own)
        if untrained:
            baseline = row_at(self.table("probes", f"{self.folder.name}-untrained", **wanted), cell)
            same(untrained, baseline[ENDS])
            assert baseline["value"] in lines["untrained"]

    @checks(
        r"Of <N> (\w+) cells of MODEL, (?:none|<N>) \w+ shown .*? under (?:the (path) )?(\w+)\. "
        r"The largest.*?, (?:is|are) (.*)"
    )
    def strongest(self, count, component, shown, path, name, named):
        method, component = f"path:{name}" if path else name, component.lower()
        wanted = {"method": method, "component": component, "metric": "restored", "subset": "all"}
        rows = self.table("claims", **wanted)
        decided = rows[rows["shown"] != "undecided"]
        same(f"{count} {shown or 0}", [len(rows), len(decided)])
        best = (decided if shown else rows)["value"]
        figure = f"{'heads' if component == 'head' else 'components'}_{method.replace(':', '.')}"
        panels = {axes.get_title(): axes for axes in self.figures[figure].axes}
        found = re.findall(f"{PARTS['ESTIMATE']} {PARTS['CELL']}", named)
        same(found[0][0].split()[0], best[best.abs().idxmax()])
        for effect, cell in found:
            row = row_at(rows, cell)
            same(effect, row[ENDS])
            if component == "head":
                axes, y = panels[f"head at {row['region']}"], int(row["head"].partition("H")[2])
            else:
                axes, y = panels[component], list(rows["region"].unique()).index(row["region"])
            x = sorted(set(rows["layer"])).index(row["layer"])
            assert axes.images[0].get_array()[y, x] == row["value"]

    @checks(r"In <N> (?:it is encoded but unused|its use is (undecided))")
    def others(self, count, undecided):
        query = "used == 'undecided'" if undecided else "verdict == 'encoded_unused'"
        same(count, len(self.verdicts().query(query)))

    @checks(r"largest <CELL>, where interchange changes the error share by <ESTIMATE>")
    def largest(self, cell, effect):
        same(
            effect.split()[0],
            max(only(self.verdicts(), used="yes", by_construction="no")["effect"], key=abs),
        )
        self.effect(effect, cell)

    @checks(r"largest was scored on <N> pairs")
    def scored(self, count):
        rows = only(self.verdicts(), used="yes", by_construction="no")
        same(count, rows["effect_n"][rows["effect"].abs().idxmax()])

    @checks(r"(?:in <N> of|none of the) <N> (\w+) cells(?:: (.*?)\.)?")
    def components(self, used, count, component, names):
        rows = self.verdicts().query("used != 'not_tested'")
        own = only(rows, verdict="used")
        same(f"{used or 0} {count}", [len(own), len(rows)])
        if component != "head":
            assert cells_in(names or "") == set(zip(own["region"], own["layer"], strict=True))
            return
        named = set(re.split(", | and ", names)) if names else set()
        assert named == set(own["head"] + " at " + own["region"])
        assert sum(len(axes.patches) for axes in self.figures["heads_interchange"].axes) == len(own)

    @checks(r"mean log odds range from <ESTIMATE> in layer <N> to <ESTIMATE> in layer <N>")
    def lens_range(self, least, lowest, most, highest):
        rows = self.table("interventions", metric="answer_log_odds", subset="all").set_index(
            "layer"
        )
        same(f"{lowest} {highest}", rows["value"].agg(["idxmin", "idxmax"]))
        (axes,) = self.figures["lens"].axes
        for odds, layer in ((least, int(lowest)), (most, int(highest))):
            same(odds, rows.loc[layer, ENDS])
            same(odds.partition(" ")[2], [min(heights(axes, layer)), max(heights(axes, layer))])

    @checks(r"<ESTIMATE> <CELL>")
    def effect(self, effect, cell):
        row = row_at(self.verdicts(), cell)
        same(effect, row[["effect", "effect_low", "effect_high"]])
        if row["component"] == "residual":
            assert self.verdict_tiles()[row["region"], row["layer"]] == ["●", effect.split()[0]]

    @checks(r"<ESTIMATE> for (\w+)(?=,| and|\.$)")
    def share(self, share, method):
        rows = self.table("recovered", method=method, metric="recovered_share")
        (row,) = rows[rows["region"].isna()].to_dict("records")
        same(share, [row[end] for end in ENDS])
        assert_drawn(self.figures["methods"].axes[-1], method, 0, row)

    @checks(r"Over the <N> (\w+) cells, the highest (AUC|rank correlation) .*? is <ESTIMATE>")
    def predictiveness(self, count, which, name, best):
        statistic, sign = ("auc", "AUC") if name == "AUC" else ("spearman", "ρ")
        cells = which.replace("tested", "all")
        rows = self.table("predictiveness", statistic=statistic, cells=cells)
        same(f"{best} {count}", rows.loc[rows["value"].idxmax(), [*ENDS, "n"]])
        titles = [axes.get_title() for axes in self.figures["probe_vs_effect"].axes]
        assert any(f"{count} {which} cells" in own and f"{sign} = {best}" in own for own in titles)

    @checks(
        r"circuit (\w+) in .*? is <ESTIMATE>, against <ESTIMATE> .*? retains <ESTIMATE> of the log "
        r"odds, against <ESTIMATE>"
    )
    def circuit(self, name, *estimates):
        rows = self.table("interventions", region=name, subset="all")
        rows = rows[rows["metric"].isin(["restored", "retained"])].set_index("method")
        methods = ["necessity", "necessity_random", "sufficiency", "sufficiency_random"]
        same(" ".join(estimates), rows.loc[methods, ENDS])

    @checks(r"favour the (right|twin's) answer (?:at \w+ )?on most items in <LAYERS>")
    def lens(self, answer, layers):
        rows = self.table("claims", method="logit_lens", metric="error_rate")
        shown = rows["high"] < 0.5 if answer == "right" else rows["low"] > 0.5
        assert layers_in(layers) == set(rows["layer"][shown])

    @checks(r"has an accuracy of <ESTIMATE>, with <N> item")
    def accuracy(self, accuracy, count):
        same(f"{accuracy} {count}", self.table("behaviour", subset="all")[[*ENDS, "n"]])
        (axes,) = self.figures["accuracy"].axes
        same(accuracy, [axes.lines[0].get_xdata()[0], *axes.collections[0].get_segments()[0][:, 0]])

    @checks(r"Averaged over <N> suites")
    def suites(self, count):
        same(count, len(self.table("behaviour")) - 1)
        same(count, len(self.figures["accuracy"].axes[0].get_yticks()) - 1)

    @checks(r"ranges from <ESTIMATE> on (\w+) to <ESTIMATE> on (\w+)")
    def extremes(self, least, worst, most, best):
        rows, (axes,) = self.table("behaviour").set_index("subset"), self.figures["accuracy"].axes
        same(f"{least.split()[0]} {most.split()[0]}", rows["value"].agg(["min", "max"]))
        for accuracy, suite in ((least, worst), (most, best)):
            same(accuracy, rows.loc[f"suite={suite}", ENDS])
            place = [label.get_text() for label in axes.get_yticklabels()].index(suite)
            ends = axes.collections[0].get_segments()[place][:, 0]
            same(accuracy, [axes.lines[0].get_xdata()[place], *ends])

    @checks(r"In (\w+), (.*) has a mean effect of <ESTIMATE>")
    def prediction(self, suite, formula, effect):
        same(effect, self.table("predictions", suite=suite, formula=formula, metric="effect")[ENDS])
