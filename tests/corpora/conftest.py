from dataclasses import replace

import pytest

from negotiation.config import DataSettings
from negotiation.tasks.corpora import Vocabulary, read_corpus


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads content under a file name that says nothing. Keywords are settings of `data`."""

    def read(content, vocabulary=None, beside=None, **mapping):
        path = (beside or tmp_path_factory.mktemp("corpus")) / "data.bin"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(path, replace(vocabulary or Vocabulary(), data=DataSettings(**mapping)))

    return read
