import itertools

from hypothesis import given
from hypothesis import strategies as st

from longrecall_embeddings import split
from longrecall_embeddings.splitting import PASSAGE_CHARACTERS, runs_on

PARTS = ["word ", "End. ", "\n", "\n\n", "牙医。", "z" * 300, " " * 60, " " * 700, ", "]
texts = st.lists(st.sampled_from(PARTS), max_size=200).map("".join)


def anything(piece):
    return True


def test_a_short_text_is_one_piece_just_as_it_is():
    assert list(split("  Hello.\n", anything)) == ["  Hello.\n"]


def test_a_blank_text_has_no_pieces():
    assert list(split(" " * 2**20, anything)) == list(split("", anything)) == []


def test_long_text_is_cut_between_sentences_into_even_pieces():
    pieces = list(split("The cat sat on the mat, as cats do. " * 50, anything))
    assert all(piece.endswith("do. ") for piece in pieces)
    assert all(0.6 < len(piece) / PASSAGE_CHARACTERS < 1.25 for piece in pieces)


def test_a_paragraph_break_is_preferred():
    first, second = "One more. " * 45 + "\n\n", "Two more. " * 50
    assert list(split(first + second, anything)) == [first, second]


def test_every_piece_fits_the_models_window(encoder):
    text = "牙医" * 2000
    pieces = list(split(text, encoder.fits))
    assert all(map(encoder.fits, pieces))
    assert "".join(pieces) == text


@given(texts, st.sampled_from([40, 200, 10_000]))
def test_only_white_space_is_ever_left_out(text, most):
    pieces = list(split(text, lambda piece: len(piece.strip()) <= most))
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(piece in text and len(piece.strip()) <= most for piece in pieces)
    assert all(one + other in text for one, other in itertools.pairwise(pieces) if runs_on(one))
