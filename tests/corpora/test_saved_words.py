import pytest

from probegrid.errors import UserError
from probegrid.stimuli.phrases import read_chunks
from probegrid.stimuli.trees import read_conllu

FORMATS = pytest.mark.parametrize(
    ("row", "read"),
    [
        ("1\t{}\t_\tX\t_\t_\t0\troot\t_\t_\n\n", read_conllu),
        ("{}\tNN\tB-NP\n\n", lambda path: read_chunks(path).sentences),
    ],
    ids=["conllu", "conll2000"],
)


@FORMATS
@pytest.mark.parametrize("word", ['","', '""""', '"1,000"'])
def test_a_word_that_a_spreadsheet_quoted_is_refused(write, row, read, word):
    with pytest.raises(UserError, match=r"words, line 3: .* quoted as by a spreadsheet"):
        read(write("words", row.format('"') + row.format(word)))


@FORMATS
def test_joined_files_lose_their_byte_order_marks(write, row, read):
    words = ['"', "null", "007"]
    path = write("words", "".join("\ufeff" + row.format(word) for word in words))
    assert [sentence.text for sentence in read(path)] == words
