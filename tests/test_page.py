"""The page, in headless Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from rig.youtube import json3

HOSTILE = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"


@pytest.fixture
def page(browser):
    page, requested, problems = browser.new_page(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
    yield page
    page.close()
    assert problems == [] and all(url.startswith("http://127.0.0.1:") for url in requested)


def test_from_a_file_to_its_transcript_beside_its_frames(daemon, page, lecture):
    page.goto(daemon.url)
    expect(page.locator("header")).to_contain_text("Whisper base on CPU")
    page.set_input_files("#file", lecture[0])
    expect(page.locator("#library")).to_contain_text("lecture")
    expect(page.locator("#jobs")).to_contain_text("done")
    page.get_by_role("searchbox").fill("hospitals")
    page.keyboard.press("Enter")
    page.locator("#library li a").first.click()
    expect(page.locator("#at")).to_contain_text("hospital")
    page.wait_for_function("() => document.querySelector('figure img').naturalWidth === 1280")
    with page.expect_download() as download:
        page.get_by_role("link", name="srt").click()
    assert Path(download.value.path()).read_text().startswith("1\n00:00:00,")

    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for address in (page.url, daemon.url):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"


def test_a_dropped_file_that_is_no_video_says_so(daemon, page):
    page.goto(daemon.url)
    dropped = page.evaluate_handle(
        "() => { const data = new DataTransfer(); data.items.add(new File(['text'], 'notes.txt')); return data }"
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect(page.locator("#upload")).to_contain_text("notes.txt: ffmpeg could not read")


def test_by_keyboard_alone_and_html_stays_text(daemon, page, youtube):
    video = youtube.add(
        "hostile0001", captions=[{"language": "en", "files": {"json3": json3([f"needle {HOSTILE}"])}}], title=HOSTILE
    )
    page.goto(daemon.url)
    for key in ("Tab", "Tab", *video, "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#library")).to_contain_text(HOSTILE)
    for path in ("/", f"/?q=needle{HOSTILE}", f"/videos/{video}"):
        page.goto(daemon.url + path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.title() != "run" and page.locator("main img").count() == 0
    expect(page.get_by_role("link", name="0:00:00")).to_have_attribute(
        "href", f"https://www.youtube.com/watch?v={video}&t=0s"
    )


def test_progress_is_live_and_a_job_can_be_cancelled(start, page, youtube, voice):
    daemon, client = start(SYNC_LIMIT_SEC=0)
    slow = youtube.add("slowvideo01", [{"itag": 251, "file": voice["long"]}], duration=400, bytes_per_second=500_000)
    page.goto(daemon.url)
    job = client.call("transcribe_video", url=slow)
    page.wait_for_function("() => document.querySelector('progress')?.value > 0")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#jobs")).to_contain_text("cancelled")
    assert client.call("get_job_status", job_id=job["job_id"])["status"] == "cancelled"


def test_the_token_is_asked_for_once_and_other_sites_cannot_use_it(start, daemon, page):
    guarded, _ = start(token="the-token", VIDEO_MCP_TOKEN="the-token")
    assert page.goto(guarded.url).status == 401
    for token, text in [("wrong", "not right"), ("the-token", "Library")]:
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(text)
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict") and "the-token" not in cookie["value"]
    assert page.reload().status == 200

    # Another port of the same host gets the cookie sent along, so only its origin gives it away.
    page.route(
        f"{daemon.url}/other",
        lambda route: route.fulfill(
            content_type="text/html", body=f'<form method=post action="{guarded.url}/add"><button>Go</button></form>'
        ),
    )
    page.goto(f"{daemon.url}/other")
    with page.expect_response("**/add") as posted:
        page.get_by_role("button").click()
    assert posted.value.status == 403
