import inspect

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from longrecall.text import tokens
from longrecall.text.tokens import count_tokens, head

texts = st.text(
    st.sampled_from([*"ab Z1'\n.,;\"é我。", "🙂", "\u0301"]) | st.characters(codec="utf-8")
)


@pytest.fixture(scope="module")
def official():
    """tiktoken's own definition, with its download answered by the shipped table."""
    ranks = tiktoken.load.load_tiktoken_bpe(str(tokens._TABLE))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(openai_public, "load_tiktoken_bpe", lambda *args, **options: ranks)
        return tiktoken.Encoding(**openai_public.o200k_base())


def test_the_shipped_table_is_the_one_that_tiktoken_pins():
    assert tokens._TABLE_SHA256 in inspect.getsource(openai_public.o200k_base)


@given(texts)
def test_counts_agree_with_tiktoken(official, text):
    assert count_tokens(text) == len(official.encode(text, disallowed_special=()))


@given(texts.filter(bool))
def test_a_long_text_is_never_counted_short(official, unit):
    text = unit * (45_000 // len(unit))
    exact = len(official.encode(text, disallowed_special=()))
    assert exact <= count_tokens(text) <= exact + 20


@pytest.mark.parametrize("text", [" " * 2**20, "z" * 2**20, "<|endoftext|>"], ids=range(3))
def test_text_that_breaks_tiktoken_is_counted(text):
    assert count_tokens(text) > 1


@given(texts, st.integers(0, 30))
def test_a_head_is_a_start_that_fits(text, limit):
    start = head(text, limit)
    assert text.startswith(start)
    assert count_tokens(start) <= limit
    assert start == text or count_tokens(text) > limit
