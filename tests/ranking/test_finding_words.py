"""Exact strings, long pastes and other languages, through the real memory."""

import pytest

from longrecall.evaluation.trial import Trial
from tests.ranking.chatter import NOW, apart, session

LOOKALIKES = {
    "order": ("My order {} has not arrived.", "ORD-884{:02}-XK"),
    "address": ("Send the invoice to {} please.", "kim.lee{}@example.org"),
    "version": ("We deployed {} to production.", "v2.{}.12"),
    "file": ("The figures are in reports/{}.", "budget_2026_{}.xlsx"),
    "error": ("The installer stopped with {}.", "0x800700{:02}"),
    "number": ("The parcel's tracking number is {}.", "7731904{:02}"),
}


@pytest.fixture(scope="module")
def collector(busy_person):
    return busy_person(
        *(
            session(kind, day, *(text.format(code.format(n)) for n in range(80)))
            for day, (kind, (text, code)) in enumerate(LOOKALIKES.items())
        )
    )


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("Katze", "Wir haben zwei Katzen."),
        ("Muenchen", "Ich wohne in München."),
        ("mother", "It was my mother."),
        ("flower", "That flower is out."),
        ("C#", "At work it is all C#."),
        ("a gift from April", "April gave me a scarf."),
        ("Black Friday", "I got the kettle on Black Friday."),
        ("Tom and June", "Tom and June are the neighbours."),
    ],
)
def test_the_word_that_was_meant_comes_first(busy_person, query, said):
    alike = "A moth got in.", "The flow is slow.", "At work it is all C++.", "Der Hund ist alt."
    assert busy_person(apart("w", *alike[:2], said, *alike[2:])).first(query) == said


def test_a_name_in_a_german_message_is_still_found_in_english_ones(busy_person):
    said = "Peter hat ein neues Auto.", "Peter is coming to dinner."
    hits = busy_person(apart("w", *said)).search("Peter", top_k=2)
    assert {hit.text for hit in hits} == set(said)


@pytest.mark.parametrize("kind", LOOKALIKES)
@pytest.mark.parametrize("asking", ["{}", "What happened with {}?", "I need the one about {}"])
def test_an_identifier_is_told_from_eighty_like_it(collector, kind, asking):
    text, code = LOOKALIKES[kind]
    for n in 0, 2, 12, 21, 57, 79:
        for spelled in code.format(n).lower(), code.format(n).upper():
            assert collector.first(asking.format(spelled)) == text.format(code.format(n))
        recalled = collector.recalled(asking.format(code.format(n)), top_k=1)
        assert recalled == [text.format(code.format(n))]


@pytest.mark.parametrize(
    "query",
    ["Which certificate expired?", "expired certificate", "What was wrong with the TLS cert?"],
)
def test_the_last_line_of_a_long_paste_is_recalled_in_a_small_budget(busy_person, query):
    lines = [
        f"10:{n // 60:02}:{n % 60:02} INFO worker-{n % 7} served /items/{n}" for n in range(1300)
    ]
    last = "10:20:00 ERROR TLS handshake failed: certificate for pay.example.org expired"
    paste = "\n".join([*lines, last])
    assert len(paste) > 50_000
    recall = busy_person(session("log", 50, paste, "That is a long log.")).recall(query, budget=500)
    assert any(last in hit.text and hit.text in paste for hit in recall.recalled)


@pytest.mark.parametrize("place", [1, 2, 5])
def test_a_long_message_is_shown_by_the_passage_that_has_the_answer(busy_person, place):
    parts = [f"Day {n} of the boat trip was calm and we saw gulls. " * 9 for n in range(6)]
    parts[place] += "The anchor is insured with Maris."
    sailor = busy_person(apart("trip", "\n\n".join(parts)))
    assert "Maris" in sailor.first("Who insures the boat's anchor?")


def test_a_long_paste_does_not_keep_other_messages_out_of_a_search(busy_person):
    paste = " ".join(f"Kayak lesson {n} went well." for n in range(1500))
    assert len({hit.id for hit in busy_person(apart("p", paste)).search("kayak lesson")}) == 10


LANGUAGES = {
    "Chinese": (
        "我下周三去成都看牙医",
        "我今天在{}买了{}",
        "北京 上海 超市 市场 医院 学校 网上",
        "苹果 牙刷 衣服 咖啡 书 鞋子 米饭",
        ["牙医", "我什么时候去看牙医？", "成都"],
    ),
    "Japanese": (
        "来週の水曜日に大阪の歯医者に行きます",
        "今日は{}で{}を買いました",
        "東京 駅前 スーパー 市場 病院 学校 ネット",
        "りんご 歯ブラシ 服 コーヒー 本 靴 お米",
        ["歯医者", "歯医者はいつですか？"],
    ),
    "Korean": (
        "다음 주 수요일에 부산 치과에 갑니다",
        "오늘 {}에서 {} 샀어요",
        "서울 역 마트 시장 병원 학교 인터넷",
        "사과를 칫솔을 옷을 커피를 책을 신발을 치즈를",
        ["치과", "치과는 언제 가나요?"],
    ),
    "Thai": (
        "วันพุธหน้าฉันจะไปหาหมอฟันที่เชียงใหม่",
        "วันนี้ฉันซื้อ{1}ที่{0}",
        "กรุงเทพ สถานี ห้าง ตลาด โรงพยาบาล โรงเรียน ร้าน",
        "แอปเปิ้ล แปรงสีฟัน เสื้อ กาแฟ หนังสือ รองเท้า หมอน",
        ["หมอฟัน", "ฉันจะไปหาหมอฟันเมื่อไหร่"],
    ),
    "Russian": (
        "В среду я иду к стоматологу в Казани",
        "Сегодня {} я купил {}",
        "утром днём вечером дома там опять наконец",
        "яблоки щётку одежду кофе книгу обувь рис",
        ["стоматолог", "Когда я иду к стоматологу?", "КАЗАНЬ"],
    ),
    "German": (
        "Am Mittwoch habe ich in München einen Termin bei meinen Zahnärzten",
        "Heute habe ich {} {} gekauft",
        "morgens mittags abends online dort wieder endlich",
        "Äpfel Zahnpasta Kleidung Kaffee Bücher Schuhe Reis",
        ["Zahnarzt", "Wann gehe ich zum Zahnarzt?", "Muenchen"],
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_word_finds_its_message_in_any_script(person, language):
    wanted, frame, places, things, queries = LANGUAGES[language]
    texts = [frame.format(place, thing) for place in places.split() for thing in things.split()]
    speaker = person(session("s", 1, *texts[:23], wanted, *texts[23:]))
    for query in queries:
        assert speaker.first(query) == wanted
        assert wanted in speaker.recalled(query)


@pytest.mark.slow
def test_a_multilingual_model_finds_across_languages():
    fact = "У меня аллергия на арахис"
    others = "I play the cello", "Я живу в Казани", "What a rainy day", "Мой кот любит рыбу"
    with Trial.open("paraphrase-multilingual-MiniLM-L12-v2", None) as trial:
        user = trial.store(session("s", 1, *others, fact, "Понятно", *others))
        assert trial.memory.search(user, "what am I allergic to?")[0].text == fact
        recall = trial.memory.recall(user, "what am I allergic to?", now=NOW)
        assert fact in recall.context


def test_a_message_is_found_by_its_words_before_it_is_embedded(busy_person, trial, monkeypatch):
    def fail(texts):
        raise RuntimeError("out of memory")

    writer = busy_person()
    monkeypatch.setattr(trial.encoder, "encode_passages", fail)
    fact = "My red kayak is in the shed."
    writer.memory.add(writer.user, "new", [{"role": "user", "content": fact}], wait=True)
    assert writer.first("Where is my kayak?") == fact
    recall = writer.recall("Where is my kayak?")
    assert recall.pending == 1
    assert fact in recall.context


def test_one_users_words_do_not_move_anothers_scores(person):
    ana = person(apart("a", "I ate a mango.", "The train was late.", "Mango lassi is too sweet."))
    before = ana.search("mango", explain=True)
    person(session("m", 1, *["mango"] * 1000))
    assert ana.search("mango", explain=True) == before
