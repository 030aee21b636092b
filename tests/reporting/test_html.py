"""The page, in a real browser that has no network."""

from dataclasses import replace

import pytest
from journals import chat, write_wave
from playwright.sync_api import expect

from ctxlab.errors import InputError
from ctxlab.reporting import page_cells
from ctxlab.reporting.html import write_html
from ctxlab.reporting.plots import Point, lines
from ctxlab.reporting.report import load_report
from ctxlab.reporting.section import Figure, Passage, Section, Table
from ctxlab.store.store import Store

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

HOSTILE = "</script><script>window.ran=1</script><!--<img src=x onerror='window.ran=1'>{{7*7}}\""


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def opened(chromium, store, tmp_path):
    """Opens the store's page. Any error, blocked content or second request fails the test."""
    file, trouble = tmp_path / "report.html", []
    context = chromium.new_context(offline=True)

    def open_page(**changes):
        with store.read() as db:
            write_html(db, replace(load_report(db), **changes), file)
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request))
        page.goto(file.as_uri())
        return page

    yield open_page
    context.close()
    assert not trouble


def paired(tasks, reader="small", gain=1):
    return [
        {
            "task": f"t{number}",
            "condition": condition,
            "reader": reader,
            "score": score,
            "reply": f"{reader} says {condition} {number}",
            "calls": [{"request": chat(("system", f"{condition} text"), ("user", f"q{number}"))}],
        }
        for number in range(tasks)
        for condition, score in (("none", int(gain < 0)), ("notes", int(gain > 0)))
    ]


def boxes(page):
    return page.locator("#grid button")


def test_readers_stand_side_by_side_with_their_own_verdicts(store, opened):
    write_wave(store, paired(12) + paired(12, "large", gain=-1))
    page = opened()
    small, large = page.locator(".reader").all()
    expect(small).to_contain_text("notes helped, compared with none: +100.0 points")
    expect(large).to_contain_text("notes harmed, compared with none: −100.0 points")
    expect(small).to_contain_text("Model tiny:1b")
    assert small.bounding_box()["y"] == large.bounding_box()["y"]
    zero = page.locator("#forest").get_by_text("0", exact=True).bounding_box()
    helped, harmed = (dot.bounding_box() for dot in page.locator("#forest circle").all())
    assert harmed["x"] < zero["x"] < helped["x"]
    assert boxes(page).all_inner_texts()[:4] == ["0%", "100%", "100%", "0%"]


def test_a_click_shows_what_that_cell_was_sent_and_answered(store, opened, monkeypatch):
    monkeypatch.setattr(page_cells, "CHUNK_BYTES", 2000)
    write_wave(store, paired(6) + paired(6, "large"))
    page = opened()
    page.get_by_title("t4 · notes · large").click()
    texts = page.locator("#detail .text")
    exact = chat(("system", "notes text"), ("user", "q4"))
    expect(texts).to_have_text(["large says notes 4", "notes text", "q4", exact])
    page.get_by_label("Condition").select_option(label="none: 0%")
    expect(texts.first).to_have_text("large says none 4")


def test_markup_in_any_text_of_a_users_stays_text(store, opened):
    named = {"task": HOSTILE, "reader": HOSTILE, "reply": HOSTILE, "detail": HOSTILE}
    named["calls"] = [{"request": chat(("user", HOSTILE))}]
    cells = [named | {"condition": HOSTILE + c, "score": s} for c, s in (("a", 0), ("b", 1))]
    gate = {"reader": HOSTILE, "gate": "marker", "passed": True, "detail": HOSTILE}
    write_wave(store, cells, name=HOSTILE, status="incomplete", detail=HOSTILE, gates=[gate])
    figure = Figure(HOSTILE, lines({HOSTILE: [Point(1, 1, 0, 1)]}, title=HOSTILE, x_label=HOSTILE))
    parts = [HOSTILE], [Table([HOSTILE], [[HOSTILE]])], [figure], [Passage(HOSTILE, HOSTILE)]
    page = opened(sections=(Section("own", HOSTILE, None, *parts),))
    for place in ("h2", ".card > p", "th", "td", "figcaption", ".passage .text", ".passage p"):
        expect(page.locator(f"#section-own {place}")).to_have_text(HOSTILE)
    expect(page.locator("#section-own svg circle")).to_be_visible()
    for place in ("h1", ".banner", ".verdict", "#grid tbody th", "#delivery td.prose"):
        expect(page.locator(place)).to_contain_text(HOSTILE)
    boxes(page).last.click()
    expect(page.locator("#detail .reply")).to_have_text(HOSTILE)
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_a_script_that_got_into_the_page_would_not_run(store, chromium, tmp_path):
    write_wave(store, paired(1))
    careless = Figure("", "<script>window.ran=1</script>")
    with store.read() as db:
        report = replace(load_report(db), sections=(Section("x", "", None, figures=[careless]),))
        write_html(db, report, tmp_path / "report.html")
    page = chromium.new_context(offline=True).new_page()
    page.goto((tmp_path / "report.html").as_uri())
    expect(boxes(page)).to_have_count(2)
    assert page.evaluate("window.ran") is None


def test_a_refused_wave_gives_its_cause_and_no_verdict(store, opened):
    cells = [cell | {"status": "pending", "calls": []} for cell in paired(2)]
    gate = {"reader": "small", "gate": "marker", "passed": False, "detail": "It never arrived."}
    write_wave(store, cells, status="refused", detail="The marker gate failed.", gates=[gate])
    page = opened()
    expect(page.locator(".banner")).to_contain_text("The marker gate failed.")
    expect(page.locator(".banner")).to_contain_text("ctxlab rerun w1")
    expect(page.locator("#delivery td")).to_have_text(["small", "marker", "failed", gate["detail"]])
    expect(page.locator("#verdicts, #cost")).to_have_count(0)
    expect(boxes(page)).to_have_text(["pending"] * 4)


def test_a_failed_cell_comes_first_and_is_never_shown_as_zero(store, opened):
    cells = paired(30)
    broken = {"request": "{}", "proof": None, "failures": "missing: not in the prompt"}
    cells[-1] |= {"status": "undelivered", "score": None, "calls": [broken]}
    cells += [cells[-2] | {"repeat": 1, "status": "error", "score": None, "calls": []}]
    write_wave(store, cells, status="incomplete")
    page = opened()
    expect(page.locator("#grid tbody tr").first.locator("td")).to_have_text(["0%*", "undelivered"])
    page.locator("#filter").select_option("missing")
    expect(boxes(page)).to_have_count(2)
    boxes(page).last.click()
    expect(page.locator("#detail .bad")).to_have_text("missing: not in the prompt")


def test_an_imported_wave_says_that_nothing_proves_delivery(store, opened):
    outside = {"proof": "none", "calls": []}
    write_wave(store, [cell | outside for cell in paired(3)], plan_digest=None)
    page = opened()
    expect(page.locator("#delivery")).to_contain_text("nothing proves that the context reached")
    boxes(page).first.click()
    expect(page.locator("#detail")).to_contain_text("No request is on record")


def test_costs_stand_apart_from_scores(store, opened):
    spent = {"calls": [], "input_tokens": 701, "cached_tokens": 11, "output_tokens": 13}
    spent |= {"cost": 0.5, "seconds": 7, "facts": {"tool_calls": 17}}
    write_wave(store, [cell | spent for cell in paired(2)])
    page = opened()
    totals = ["none", "1,402", "22", "26", "1.0000", "14.0", "34"]
    expect(page.locator("#cost tbody tr").first.locator("td")).to_have_text(totals)
    expect(page.locator("#scores")).to_contain_text("+100.0")
    expect(page.locator("#scores")).not_to_contain_text("ratio")


def test_a_parent_wave_without_cells_lists_its_steps(store, opened):
    write_wave(store, [], plan_digest=None)
    write_wave(store, paired(1), wave_id="w2", parent_wave_id="w1", name="round 1")
    page = opened()
    expect(page.locator("#steps tbody")).to_contain_text("ctxlab report w2")
    expect(page.locator("#verdicts, #grid")).to_have_count(0)


def test_a_large_wave_keeps_every_score_and_says_what_it_left_out(store, opened, monkeypatch):
    monkeypatch.setattr(page_cells, "TEXT_BYTES", 10_000)
    write_wave(store, paired(60))
    page = opened()
    expect(page.locator("#left-out")).to_contain_text("of the 120 cells")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#count")).to_have_text("Tasks 26 to 50 of 60")
    page.get_by_label("Find a task").fill("T59")
    expect(boxes(page)).to_have_text(["0%", "100%"])
    boxes(page).last.click()
    expect(page.locator("#detail")).to_contain_text("left out")
    expect(page.locator("#detail code")).to_have_text("ctxlab show w1.119")


def test_a_long_attempt_keeps_every_reply_and_the_requests_at_its_ends(store, opened):
    calls = [{"request": f"request {turn}.", "reply": f"reply {turn}."} for turn in range(10)]
    write_wave(store, [{"task": "t", "condition": "none", "score": 1, "calls": calls}])
    page = opened()
    boxes(page).click()
    expect(page.locator("#detail summary")).to_have_count(10)
    text = page.locator("#detail").text_content()
    assert [turn for turn in range(10) if f"request {turn}." not in text] == [4, 5]
    assert text.count("This request is left out") == 2
    assert all(f"reply {turn}." in text for turn in range(10))


def test_a_place_that_cannot_be_written_is_named(store, tmp_path):
    write_wave(store, paired(1))
    with store.read() as db, pytest.raises(InputError, match="Cannot write the page to"):
        write_html(db, load_report(db), tmp_path)
