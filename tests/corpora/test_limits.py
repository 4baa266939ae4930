import json

import pytest

from negotiation.core.errors import UserError
from negotiation.tasks.corpora import limits, read_corpus
from negotiation.tasks.corpora.pairs import read_pairs
from tests.corpora.saving import FORMATS, lines


def chat(*texts):
    return lines({"messages": []}, {"messages": [{"role": "user", "content": text} for text in texts]})


def nested(levels):
    return '{"item": "a", "extra": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


@pytest.mark.parametrize(
    ("content_of", "limit", "message"),
    [
        (lambda size: chat("a" * size), limits.TEXT_CHARACTERS, "line 2: a message of 100,001 characters"),
        (lambda size: "item\n" + "a" * size, limits.TEXT_CHARACTERS, "line 2: item of 100,001 characters"),
        (lambda size: chat(*"a" * size), limits.MESSAGES, "line 2: a dialogue of 2,001 messages"),
        (nested, limits.NESTING, "line 1: the nesting"),
    ],
    ids=["message", "fact", "dialogue", "nesting"],
)
def test_a_limit_may_be_reached_but_not_passed(read, content_of, limit, message):
    assert read(content_of(limit)).records
    with pytest.raises(UserError, match=f"{message} is over the limit of {limit:,}"):
        read(content_of(limit + 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[" * 100_000, "the nesting is over the limit"),
        ("item\n" + "a" * 200_000, "line 2: a cell is over the limit"),
        (json.dumps({"item": "\ud83d"}), "line 1: item holds .* half of a character"),
    ],
    ids=["nesting", "cell", "surrogate"],
)
def test_what_would_break_a_library_is_refused_in_words(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize("reader", [read_corpus, read_pairs])
def test_a_large_file_is_refused(tmp_path, reader):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(UserError, match="large: the file is over the limit of 256 MiB"):
        reader(str(tmp_path / "large"))


@pytest.mark.parametrize("form", ["xlsx", "parquet"])
@pytest.mark.parametrize("repeated", [True, False])
def test_a_small_file_that_unpacks_to_a_large_one_is_refused(read, monkeypatch, form, repeated):
    content = FORMATS[form]([{"item": "a" * (20_000 + (0 if repeated else row))} for row in range(60)])
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    with pytest.raises(UserError, match=r"the unpacked \w+ is over the limit of 1 MiB"):
        read(content)


@pytest.mark.parametrize("form", FORMATS)
def test_too_many_rows_are_refused(read, monkeypatch, form):
    monkeypatch.setattr(limits, "ROWS", 5)
    with pytest.raises(UserError, match="over the limit of 5 rows"):
        read(FORMATS[form]([{"item": "a"}] * 6))
