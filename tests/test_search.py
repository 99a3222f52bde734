"""`search_videos`"""

import shutil
from pathlib import Path

import pytest
from support import eventually, refusal, srt

from rig.daemon import install_model

TALKS = {
    "Caching": [
        "We were running the café cluster",
        "when the write ahead",
        "log filled up completely.",
        "NEAR OR NOT matter * here",
    ],
    "Gardens": ["A log lies ahead, so write it down.", "The cluster of roses is red."],
    "中文": ["今天我们讨论机器", "学习的基本概念", "東京タワーに行きました"],
    "Pets": ["My dog kept barking all night and nobody in the house could sleep."],
}


def add_talks(client, voice, folder):
    ids = {}
    for title, lines in TALKS.items():
        file = Path(shutil.copy(voice["story"], folder / f"{title}.flac"))
        with file.open("ab") as distinct:
            distinct.write(title.encode())
        file.with_suffix(".srt").write_text(srt(*lines))
        ids[title] = client.call("get_subtitles", path=str(file))["video_id"]
    return ids


@pytest.fixture(scope="module")
def ids(client, voice, tmp_path_factory):
    return add_talks(client, voice, tmp_path_factory.mktemp("talks"))


def found(client, query, **options):
    return [
        (hit["title"], hit["start_ms"], hit["match"])
        for hit in client.call("search_videos", query=query, **options)["hits"]
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("runs CAFE", [("Caching", 0, "all_words")]),
        ("filling", [("Caching", 4000, "all_words")]),
        ('"write ahead log"', [("Caching", 2000, "all_words")]),
        ("write ahead log", [("Caching", 2000, "all_words"), ("Gardens", 0, "all_words")]),
        ("what about the cluster roses", [("Gardens", 2000, "all_words"), ("Caching", 0, "some_words")]),
        ("机器学习", [("中文", 0, "all_words")]),
        ("タワー", [("中文", 4000, "all_words")]),
        ("gardens", [("Gardens", 0, "all_words")]),
        ("absent", []),
    ],
)
def test_ranking(client, ids, query, expected):
    assert found(client, query) == expected


@pytest.mark.parametrize(
    "query",
    [
        "NEAR(a b)",
        "matter*",
        'here"',
        "body: matter",
        "-matter ^here",
        "matter'; DROP TABLE words; --",
        "NOT matter",
        "matter\0",
    ],
)
def test_a_query_is_only_text(client, ids, query):
    assert all(title == "Caching" for title, *_ in found(client, query))
    assert "matter" not in query or found(client, query)


def test_filters_and_bounds(client, ids):
    assert [title for title, *_ in found(client, "cluster", video_id=ids["Gardens"])] == ["Gardens"]
    assert found(client, "cluster", kinds=["title", "screen_text"]) == found(client, "*()") == []
    assert len(found(client, "cluster", limit=1, kinds=["speech"])) == 1
    assert (
        client.call("search_videos", query="机器")["hits"][0]["text"]
        == "今天我们讨论机器学习的基本概念東京タワーに行きました"
    )
    assert refusal(client, "search_videos", query=" ").code == "invalid_argument"


def test_meaning_finds_a_paraphrase_and_no_nonsense(start, voice, tmp_path):
    install_model("all-MiniLM-L6-v2")
    _, client = start(VIDEO_MCP_SEMANTIC_SEARCH="on")
    add_talks(client, voice, tmp_path)
    assert eventually(lambda: found(client, "noisy puppy causing insomnia"))[0] == ("Pets", 0, "meaning")
    assert found(client, "xqzvw") == found(client, "quarterly tax filing") == found(client, '"noisy puppy"') == []
