import csv
import io
from dataclasses import replace

from negotiation.evaluation.comparison import compare
from negotiation.evaluation.report.exports import exports, ranked_table
from tests.evaluation.test_metrics import episode

PROTOCOL = {"name": "default", "task": "bargain", "counterpart": "rules", "judge": None, "max_turns": 10, "seed": 0}
PROTOCOL |= {
    "agent_role": "buyer",
    "counterpart_role": "seller",
    "split": "test",
    "estimator": "exact",
    "scenarios": "my_file.csv",
}
ODD = "=a|b_c&<i>"


def board():
    def episodes(shift):
        return [episode(n, True, 0.2 + n / 50 + shift(n)) for n in range(20)]

    played = {"plain": episodes(lambda n: 0), "noisy": episodes(lambda n: 0.11 if n % 2 else -0.1)}
    played[ODD] = episodes(lambda n: 0.2)
    return compare(played) | {"protocol": PROTOCOL, "untuned": [], "caveats": {}}


def test_agents_are_ranked_and_gaps_within_noise_are_named():
    assert board()["ranking"] == {
        "metric": "sl_clipped",
        "agents": [
            {"agent": ODD, "rank": 1, "within_noise_of": []},
            {"agent": "noisy", "rank": 2, "within_noise_of": ["plain"]},
            {"agent": "plain", "rank": 3, "within_noise_of": ["noisy"]},
        ],
    }


def test_each_export_names_its_protocol_and_keeps_a_name_as_text():
    files = exports(board())
    assert all("At most 10 turns" in text for text in files.values())
    first = next(csv.DictReader(io.StringIO(files["table.csv"].removeprefix("\ufeff"))))
    assert (first["agent"], round(float(first["sl_clipped_mean"]), 2)) == (f"'{ODD}", 0.59)
    assert r"| 1 | =a\|b\_c\&\<i\> | 20 | 0.59 [" in files["table.md"]
    assert r"1 & =a\textbar{}b\_c\&\textless{}i\textgreater{} & 20 &" in files["table.tex"].replace(
        r"\raggedright ", ""
    )
    assert r"my\_file.csv" in files["table.tex"]


def test_a_ranking_by_surplus_counts_every_episode_and_does_not_call_leaving_a_failure():
    deals = [replace(episode(n, True, None), scores={"feasible": 1.0, "se": 0.5, "violation": 0.0}) for n in range(6)]
    left = [replace(episode(n, False, None), scores={"feasible": 0.0, "violation": 0.0}) for n in range(6, 10)]
    header, row = ranked_table(compare({"script": deals + left}) | {"untuned": [], "caveats": {}})
    cells = dict(zip(header, row, strict=True))
    assert "SR" not in cells
    assert (cells["Episodes"], cells["Agreement"][:4], cells["Violations"][:4]) == ("10", "1.00", "0.00")
