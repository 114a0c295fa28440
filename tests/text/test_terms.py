import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrecall.text.terms import TERM, bm25_weights, words_of


def held(text):
    return dict(np.frombuffer(bm25_weights(text), TERM).tolist())


def finds(query, text):
    stems, identifiers = words_of(query)
    return bool(stems) and {*stems, *identifiers} <= held(text).keys()


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("hike", "We went HIKING"),
        ("buy", "I bought it"),
        ("child", "the children's room"),
        ("cafe zoe", "Zoë’s Café"),
        ("café", "cafe\u0301"),
        ("strasse", "Straße"),
        ("красный арахис", "с красным арахисом"),
        ("ёлка", "елки"),
        ("牙医", "我下周三去成都看牙医"),
        ("猫", "我的猫很胖"),
        ("コーヒー", "毎朝ｺｰﾋｰを飲む"),
        ("치과", "치과에 갑니다"),
        ("หมอฟัน", "ไปหาหมอฟันพรุ่งนี้"),
        ("मूंगफली", "मुझे मूंगफली पसंद है"),
        ("iphone", "我买了iPhone手机"),
        ("88412", "order ORD-88412-XK."),
        ("ord-88412-xk", "(ORD-88412-XK)"),
        ("2.14.3", "upgrade to v2.14.3, please"),
        ("config.yaml", "see deploy/config.yaml:12"),
        ("kim.o+x@example.org", "<Kim.O+x@Example.org>"),
        ("max retries", "MAX_RETRIES"),
        ("C#", "I write C#, mostly."),
        ("كتاب", "قرأت الكتاب"),
    ],
)
def test_a_word_is_found_however_it_is_written(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("vitamin D", "I'd take a vitamin"),
        ("1.2.3", "from 3.2.1"),
        ("ORD-12-34", "ORD-34-12"),
        ("ana@example.org", "example@ana.org"),
        ("win", "I won't"),
        ("moth", "my mother"),
        ("flower", "the flow of it"),
        ("C#", "I write C++"),
        ("牙医", "医生的牙"),
    ],
)
def test_the_same_parts_are_not_the_same_thing(query, text):
    assert not finds(query, text)


def test_everyday_numbers_and_hyphens_are_no_identifiers():
    assert words_of("On the 3rd, e.g. in 2026, a well-kept 12-week plan for 20").identifiers == []


def test_common_words_are_left_out():
    assert bm25_weights("It is what it is, isn't it?") == b""


def test_a_word_weighs_more_when_repeated_and_less_in_a_long_passage():
    [kayak] = words_of("kayak").stems
    long = "kayak " + " ".join(f"word{n}" for n in range(50))
    assert held("kayak kayak")[kayak] > held("kayak paddle")[kayak] > held(long)[kayak]


@given(st.text())
def test_any_text_gives_distinct_words_with_sound_weights(text):
    words = np.frombuffer(bm25_weights(text), TERM)
    assert len(set(words["word"])) == len(words)
    assert ((words["weight"] > 0) & (words["weight"] < 2.3)).all()
