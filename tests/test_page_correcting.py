"""Correcting notes on the page, and finding one's way on it."""

import re
import subprocess

import pytest
from browser import follow, parts, press, search, serving
from endpoint import writer
from hosts import claude
from playwright.sync_api import expect
from support import files_holding, texts, write_lines


def test_a_rule_is_dismissed_restored_made_and_moved(mm, url, page):
    claude(mm, "UserPromptSubmit", "a", prompt="Always use pnpm. Then run `make lint` for me.")
    mm("sync"), claude(mm, "SessionStart", "a", source="compact")
    page.goto(url)
    results, detail, view = parts(page)
    press(view, "Dismiss")
    expect(results).to_have_count(0)
    press(page.locator("#toasts"), "Undo")
    expect(results).to_have_count(1)
    press(view, "Dismiss"), expect(results).to_have_count(0)
    follow(page, "Trash"), search(page, "yarn")
    expect(view).to_contain_text("Nothing in the trash has these words")
    search(page, "pnpm")
    expect(results).to_have_text([re.compile("dismissed")])

    follow(page, "Conversations"), view.locator("a.card").click()
    expect(view.locator(".turn .code")).to_have_css("font-family", re.compile("monospace"))
    view.locator(".turn").click()
    (
        expect(detail).to_contain_text("Make a note"),
        expect(detail).not_to_contain_text("Move to core"),
    )
    press(detail, "Make a note"), press(detail, "Then run `make lint` for me.")
    press(detail, "Save")
    expect(view.locator(".turn .noted")).to_contain_text("make lint")
    (note,) = mm("profile")["results"]
    assert (note["group"], len(note["tags"]), len(note["sources"])) == ("rules", 1, 1)
    expect(detail).to_contain_text("Dismiss"), press(detail, "Edit")
    detail.get_by_label("Kind").select_option("lesson")
    detail.get_by_label("Holds").select_option(label="Everywhere"), press(detail, "Save")
    expect(detail.locator("dl")).to_contain_text("lesson")
    assert mm("get", note["id"])["tags"] == []

    follow(page, "What the agent was shown")
    expect(results.filter(has_text="dismissed")).to_contain_text("Always use pnpm.")


def test_a_models_notes_and_summaries_are_traced_edited_and_forgotten(mm, llm, page):
    llm.plan = writer(
        {"text": "The user lives in Leeds.", "quote": "I live in Leeds"},
        {"text": "The user lives in York.", "quote": "moved to York", "replaces": ["Leeds"]},
        sessions=[{"session": 1, "summary": "They spoke of a home.", "open": ""}],
    )
    for session, text in (("a", "I live in Leeds"), ("b", "We moved to York in May")):
        mm.short(text, "--session", session), mm("summary"), mm("sync")
    (note,) = mm("profile")["results"]
    mm("share", note["id"], "--to", "reviewer")
    results, detail, view = parts(page)
    with serving(mm) as url:
        page.goto(url), follow(page, "Learned lately")
        expect(view).to_contain_text("Today it has made 2 of")
        for words in ("by the model", "“moved to York”", "Replaced: The user lives in Leeds."):
            expect(results).to_contain_text(words)
        follow(page, "Shared")
        expect(results).to_have_text([re.compile("seen by this agent and reviewer")])

        page.goto(f"{url}#view=session&session=a")
        expect(view.locator(".turn .later")).to_contain_text("York")
        page.goto(f"{url}#view=session&session=b")
        expect(view.locator(".turn")).to_contain_text("We moved"), view.locator(".turn").click()
        press(detail, "Share")
        expect(detail.locator("form").first).to_contain_text("is seen by this agent and reviewer")
        press(detail, "Cancel"), press(detail, "It has changed")
        detail.get_by_label("What is true now").fill("The user lives in Hull.")
        press(detail, "Save")
        expect(view.locator(".turn .later")).to_contain_text("Hull")

        follow(page, "Medium term")
        expect(results).to_have_count(2), results.first.click()
        expect(detail.locator(".full")).to_contain_text("home"), press(detail, "Edit")
        detail.get_by_label("Text").fill("They spoke of Zanzibar."), press(detail, "Save")
        expect(detail.locator(".full")).to_contain_text("Zanzibar")
        press(detail, "Forget"), press(detail, "Erase for good")
        expect(results).to_have_count(1)
        follow(page, "Profile")
        expect(results).to_contain_text("Hull"), results.click()
        press(detail, "Forget"), press(detail, "Erase for good")
        expect(page.locator("#toasts")).to_contain_text("Forgot")
        assert not re.search(r"\b[0-9a-f]{8}\b", page.locator("#toasts").inner_text())
    mm("sync")
    assert files_holding(mm.dir, "Zanzibar", "Hull", "lives in York") == []


def test_a_preview_keeps_up_and_can_be_read_whole(mm, url, page):
    fact = mm.long("The gate code is on the fridge")
    lines = [{"session": "chat1", "content": f"line {number}"} for number in range(310)]
    mm("import", write_lines("talk.jsonl", [*lines, {"session": "chat10", "content": "other"}]))
    _, detail, view = parts(page)
    page.goto(f"{url}#open={fact['id']}"), press(detail, "Forget")
    expect(detail.locator(".preview")).to_contain_text("fridge"), press(detail, "Close")
    mm("update", fact["id"], "--content", "The gate code is in the drawer"), page.go_back()
    expect(detail.locator(".preview")).to_contain_text("drawer")

    page.goto(f"{url}#view=forget&session=chat1"), press(view, "Show the other 10")
    mm.short("just come", "--session", "chat1")
    expect(view.locator(".preview li").last).to_contain_text("just come")
    expect(view.locator(".preview li")).to_have_count(311)
    view.get_by_label("Session").fill("chat10")
    expect(view.locator(".preview")).to_have_count(0)
    view.get_by_label("Session").fill("chat1"), press(view, "Preview")
    press(view, "Erase for good"), expect(view).to_contain_text("Forgotten.")
    page.goto(f"{url}#view=session&session=chat1")
    expect(view).to_contain_text("No such conversation")


def test_the_empty_pages_command_fills_this_store_and_other_owners_are_found(mm, url, page):
    page.goto(url)
    results, _, view = parts(page)
    command = view.locator("pre").last.inner_text()
    write_lines("FILE", [{"content": "王芳喜欢茶", "type": "long", "user": "王芳"}])
    subprocess.run(command, shell=True, check=True, capture_output=True)
    page.reload(), follow(page, "user 王芳, agent default")
    expect(results).to_contain_text("茶")
    page.reload(), page.get_by_label("Memory of").select_option(label="user default, agent default")
    expect(view).to_contain_text("Nothing is stored for user default, agent default")


def test_a_project_narrows_every_view_and_filters_take_what_is_typed(mm, url, page):
    for project, day in (("shop-2024", "2026-05-01"), ("blog", "2026-04-01")):
        mm.long(f"A fact on {day}", "--project", project, "--timestamp", day, "--entities", project)
    mm("sync"), page.goto(url), follow(page, "All")
    results, _, view = parts(page)
    view.get_by_label("From").press_sequentially("04302026", delay=30)
    expect(page).to_have_url(re.compile("since=2026-04-30"))
    expect(results).to_have_text([re.compile("in shop-2024")])
    follow(page, "All"), expect(results).to_have_count(2)
    view.get_by_label("Tag").fill("blog"), page.keyboard.press("Enter")
    expect(results).to_have_text([re.compile("04-01")])

    follow(page, "By day"), page.get_by_label("Project").select_option("blog")
    expect(view.locator("a.card")).to_have_text([re.compile("2026-04-01")])
    expect(page.get_by_role("link", name="Long term")).to_have_text("Long term1")
    follow(page, "Concepts")
    expect(view.locator(".chip", has_text="blog")).to_have_count(1)
    expect(view.locator(".chip", has_text="shop")).to_have_count(0)


@pytest.mark.parametrize("has_llm", [False, True])
def test_a_full_day_is_read_from_its_start_and_places_are_kept(mm, page, request, has_llm):
    if has_llm:
        request.getfixturevalue("llm").reply = lambda _: "They spoke of kettles."
    lines = [
        {
            "session": f"s{n // 2}",
            "timestamp": f"2026-05-01T10:{n:02}",
            "content": f"kettle no. {n}",
        }
        for n in range(50)
    ]
    lines.append({"timestamp": "2026-05-02T10:00", "content": "We chose Postgres for the shop."})
    mm("import", write_lines("day.jsonl", lines)), mm("sync")
    results, detail, view = parts(page)
    with serving(mm) as url:
        page.goto(f"{url}#view=day&day=2026-05-01")
        expect(view.locator(".turn .text").first).to_have_text("kettle no. 0")
        follow(page, "Next day"), press(view, "Summarise 1 conversation")
        expect(view.locator(".summaries .memory")).to_have_count(1)

        search(page, "kettle")
        expect(view).to_contain_text("These are the best 30")
        press(view, "Show all with these words")
        expect(view).to_contain_text("memories with these words"), press(view, "Show more")
        last = results.filter(has_text=re.compile(r"no\. 0\D*2026|no\. 02026"))
        last.scroll_into_view_if_needed()
        follow(page, "Health"), expect(view).to_contain_text("Backlog"), page.go_back()
        expect(last).to_be_in_viewport()

        results.filter(has_text="no. 49").click(), follow(page, "The whole day")
        expect(view.locator(".turn")).to_have_count(50)
        expect(view.locator(".turn[aria-current]")).to_be_in_viewport()
        expect(detail.locator(".full")).to_have_text("kettle no. 49")
    assert len(texts(mm("list", "--kind", "summary")["results"])) == 1


def test_health_follows_the_worker_and_a_hook_that_works_again(mm, url, page):
    mm.run("hook", "claude-code", input="{"), mm("sync")
    page.goto(f"{url}#view=health")
    view = page.locator("#view")
    expect(view.locator(".problem")).to_contain_text("hook"), expect(view).to_contain_text("pid")
    claude(mm, "UserPromptSubmit", prompt="hello"), mm("sync"), mm("worker", "stop")
    expect(view).to_contain_text("It has worked since")
    expect(view).to_contain_text("starts when needed")
    expect(page.get_by_role("link", name="Health")).not_to_contain_text("error")
