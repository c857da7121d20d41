from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from runtime_parts import ANN, granted, read, registry_of

from agent_reach import ReachError
from agent_reach.runtime import Context, DataSource, Runtime
from agent_reach.runtime.chunks import chunks

DOCUMENTS = {
    "refunds": "We pay you back on the original card within five working days of receiving the goods.",
    "refund-forms": "Refund forms, refund labels and refund envelopes are printed on recycled paper in our office.",
    "delivery": "Parcels leave the warehouse each morning and the courier takes two days.",
    "hours": "The shop opens at nine and closes at five, except on Sundays.",
    "warranty": "Appliances that break within two years are repaired free of charge.",
    "login": "If you are locked out, request a reset link from the sign-in page.",
    "jobs": "We are hiring packers and drivers for the winter season.",
}


def shop_context(**options):
    context = Context(**options)
    for name, text in DOCUMENTS.items():
        context.add(text, source="help", document=name)
    return context


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["word ", "End. ", "\r\n\r\n", "\n", "退款", "。", "x", " \t"]),
            st.integers(1, 90),
        ),
        max_size=40,
    )
)
def test_chunks_hold_300_to_500_characters_and_lose_nothing(parts):
    text = "".join(part * times for part, times in parts)
    found, whole = chunks(text), "".join(text.split())
    assert all(300 <= len(chunk) <= 500 for chunk in found) or (len(found) == 1 and len(found[0]) < 300)
    *first, last = ["".join(chunk.split()) for chunk in found] or [""]
    assert whole.startswith("".join(first)) and whole.endswith(last)
    assert len("".join(first)) + len(last) >= len(whole)


def test_chunks_end_at_sentences_in_english_and_chinese():
    for sentence in ("Parcels leave the warehouse each morning. ", "包裹每天早上从仓库发出，两天后送达。"):
        assert {chunk[-1] for chunk in chunks(sentence * 70)} == {sentence.strip()[-1]}


@pytest.mark.parametrize(
    ("query", "document"),
    [
        ("My kettle stopped working", "warranty"),
        ("I forgot my password", "login"),
        ("any vacancies for work?", "jobs"),
    ],
)
def test_the_real_embedder_puts_the_answer_first_or_second_with_no_word_in_common(query, document):
    found = shop_context().search(query)
    assert len(found) == 5
    assert ("help", document, DOCUMENTS[document]) in [
        (each.source, each.document, each.text) for each in found[:2]
    ]


@pytest.mark.slow
def test_the_real_reranker_puts_the_answer_above_a_text_that_only_shares_words():
    query = "Where are refund envelopes sent, and how many days until you pay me back?"
    plain = shop_context().search(query, count=7)
    reranked = shop_context(reranker="cross-encoder/ms-marco-MiniLM-L6-v2").search(query, count=7)
    assert plain[0].document == "refund-forms"
    assert reranked[0].document == "refunds"


def test_conversations_are_redacted_and_found_only_by_their_user():
    context = shop_context(embed_model="lexical")
    said = [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "My teapot leaks. Mail ann@example.com"},
    ]
    context.add_conversation(said, user="ann", document="monday")
    best = context.search("teapot leaks", user="ann")[0]
    assert best.document == "monday" and best.text.startswith("user: My teapot") and "ann@" not in best.text
    for user in (None, "", "bob"):
        assert {each.source for each in context.search("teapot leaks", user=user, count=10)} == {"help"}
    context.forget("ann")
    assert context.sources == ["help"]


def test_a_document_is_replaced_by_its_next_edition():
    context = shop_context(embed_model="lexical")
    context.add("\ufeffThe shop opens at ten.\r\n", source="help", document="hours")
    found = context.search("when the shop opens", count=10)
    assert [each.text for each in found if each.document == "hours"] == ["The shop opens at ten."]
    assert Context().search("anything") == context.search(" ") == context.search("shop", sources=[]) == []
    with pytest.raises(ReachError, match="5 to 10"):
        context.search("shop", count=11)


def test_the_runtime_searches_a_guarded_source_only_under_a_grant():
    answer = read(
        "answer", lambda passages: passages[0]["document"], {"passages": "array"}, effects={"told": True}
    )
    registry = registry_of(answer, DataSource("help", purpose="Staff notes.", permission="orders"))
    runtime = Runtime(registry, permissions=granted(registry), context=shop_context(embed_model="lexical"))
    request = replace(ANN, text="When the shop opens", goal={"told": True})
    assert runtime.handle(request).reply == "hours"
    assert runtime.handle(replace(request, user="bob")).failure.kind == "no_context"
