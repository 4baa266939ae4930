import pytest

from negotiation import UserError
from negotiation.stages.data import read_records
from negotiation.tasks.corpora import describe, read_corpus
from tests.samples import BUYER

START, NONE, TWO = (f"<{bits:0>22}>" for bits in ("1", "0", "11" + "0" * 20))


def saved(folder, sets=f"{START} {TWO} {NONE} \n{START} \n", acts="<<start>> <intro> <<offer>> \n<<start>> \n"):
    (folder / "seq_da_acts_rj_test").write_text(acts)
    (path := folder / "seq_bag_strats_rj_test").write_text(sets)
    return path


@pytest.mark.parametrize("name", ["seq_bag_strats_rj_test", "seq_da_acts_rj_test"])
def test_either_file_gives_the_sets_and_acts_of_both(tmp_path, name):
    first, empty = read_corpus(saved(tmp_path).with_name(name)).records
    assert [(each.strategies, each.marks.act) for each in first.messages] == [
        (("family", "third-person-plural"), "intro"),
        ((), "offer"),
    ]
    assert empty.messages == ()


def test_a_mistake_names_its_cause(tmp_path):
    with pytest.raises(UserError, match="line 2: a line must be"):
        read_corpus(saved(tmp_path, sets=f"{START}\n{START} <01>"))
    with pytest.raises(UserError, match="not as many as those of seq_da_acts"):
        read_corpus(saved(tmp_path, acts="<<start>> <intro>"))
    with pytest.raises(UserError, match="labels with no text"):
        read_records(BUYER, saved(tmp_path))


def test_the_published_test_files(shared_data):
    found = describe(read_corpus(shared_data / "dialograph/seq_bag_strats_rj_test"))
    assert (found["dialogues"], found["messages"], len(found["labels"])) == (567, 6115 - 567, 21)
