import json
import re
import urllib.error
import urllib.request
from urllib.parse import quote, urlsplit

import pytest
from browser import follow, parts, press, search, serving
from playwright.sync_api import expect
from support import SAMPLE, eventually, files_holding, write_lines

SCRIPT = "kettle <script>window.hit = 1</script><img src=x onerror='window.hit = 1'>"


def test_search_edit_share_forget_and_restore(mm, url, page):
    mm("import", SAMPLE), mm.long(SCRIPT, "--tags", "<b>tag</b>")
    mm("add", "an old note", "--type", "medium", "--timestamp", "2001-01-01")
    mm("prune", "--threshold", "1e-30"), mm("sync")
    page.goto(url)
    results, detail, view = parts(page)
    expect(view.get_by_role("heading", name="Core")).to_be_visible()

    search(page, "黑色")
    expect(results.first.locator("mark")).to_have_text("黑色")
    results.first.click(), press(detail, "Edit")
    detail.get_by_label("Text").fill("用户喜欢白色高定"), press(detail, "Save")
    expect(detail.get_by_role("heading", name="History")).to_be_visible()
    expect(detail.get_by_role("img", name="Retention curve")).to_be_visible()
    press(detail, "Move to core")
    expect(detail).to_contain_text("never fade")

    press(detail, "Share"), detail.get_by_label("Agents").fill("other"), press(detail, "Save")
    expect(detail.locator("dl")).to_contain_text("this agent and other")
    (shared,) = mm("list", "--agent", "other")["results"]
    assert (shared["content"], shared["type"]) == ("用户喜欢白色高定", "core")
    press(detail, "Share"), detail.get_by_label("Who sees it").select_option("public")
    press(detail, "Save")
    expect(detail.locator("dl")).to_contain_text("all of this user's agents")
    press(detail, "Share"), detail.get_by_label("Agents").fill(""), press(detail, "Save")
    expect(page.locator("#toasts")).to_contain_text("Nothing was changed. It is seen by all")

    search(page, "kettle")
    expect(results.first.locator(".text")).to_have_text(SCRIPT)
    results.first.click()
    expect(detail.locator(".full")).to_have_text(SCRIPT)
    press(detail, "Forget")
    expect(detail.locator(".preview")).to_contain_text(SCRIPT)
    assert page.evaluate("window.hit") is None and page.locator("img, b").count() == 0
    press(detail, "Erase for good")
    expect(view).to_contain_text("Nothing relevant")
    assert mm.found("kettle") == []

    follow(page, "Trash")
    results.filter(has_text="an old note").click(), press(detail, "Restore")
    expect(view).to_contain_text("The trash is empty")


def test_a_change_is_dated_today_and_a_draft_is_never_lost_or_saved_twice(mm, url, page):
    old = mm.long("User lives in Leeds", "--timestamp", "2020-01-01", "--tags", "home")
    page.goto(url)
    results, detail, _ = parts(page)
    results.first.click(), press(detail, "It has changed")
    detail.get_by_label("What is true now").fill("User lives in York"), press(detail, "Save")
    expect(results).to_have_text([re.compile("York")])
    _, new = mm("history", old["id"])["versions"]
    assert new["timestamp"] > "2026" and new["tags"] == ["home"]

    expect(detail.locator(".full")).to_have_text("User lives in York")
    press(detail, "Edit"), detail.get_by_label("Text").fill("User lives in Hull")
    detail.get_by_label("Tags").fill("home, north")
    mm("update", new["id"], "--type", "core", "--tags", "home,agent")
    press(detail, "Save")
    expect(detail.locator(".full")).to_have_text("User lives in Hull")
    saved = mm("get", new["id"])
    assert (saved["type"], saved["tags"]) == ("core", ["home", "agent", "north"])

    follow(page, "All"), press(page, "Add a memory")
    page.evaluate("dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape', isComposing: true}))")
    detail.get_by_label("Text").fill("a draft"), page.keyboard.press("Escape")
    page.locator("#view").get_by_label("Tier").select_option("short")
    follow(page, "Profile"), press(page, "Add a memory")
    expect(detail.get_by_label("Text")).to_have_value("a draft")
    detail.get_by_label("Tier").select_option("medium")
    detail.get_by_role("button", name="Save").dblclick()
    expect(detail.locator(".full")).to_have_text("a draft")
    assert len(mm("list", "--type", "medium")["results"]) == 1


@pytest.mark.parametrize("has_llm", [False, True])
def test_conversations_read_in_order_and_a_topic_is_forgotten(mm, page, request, tmp_path, has_llm):
    if has_llm:
        llm = request.getfixturevalue("llm")
        llm.reply = lambda prompt: "They spoke of " + ("Marek." if "Marek" in prompt else "soup.")
    turns = [
        ("a", "01T09:00", "The day before we made soup."),
        ("b", "02T09:00", "I lent Marek 900 for his van last spring."),
        ("c", "02T09:01", "A good recipe for lentil soup has cumin."),
        ("b", "02T09:02", "he still owes me 400"),
        ("d", "04T09:00", "Two days later we made more soup."),
    ]
    lines = [{"session": s, "timestamp": f"2026-05-{at}", "content": text} for s, at, text in turns]
    mm("import", write_lines(tmp_path / "talk.jsonl", lines)), mm("summary"), mm("sync")
    results, detail, view = parts(page)
    with serving(mm) as url:
        page.goto(url), follow(page, "By day"), follow(page, "2026-05-02")
        expect(view.locator(".turn .text")).to_have_text([turns[n][2] for n in (1, 3, 2)])
        expect(view.locator(".summaries .memory")).to_have_count(2)
        follow(page, "Next day")
        expect(view.locator(".turn .text")).to_have_text([turns[4][2]])

        search(page, "owes 400"), results.filter(has_text="user · b").first.click()
        expect(detail.locator(".turn .text")).to_have_text([turns[1][2], turns[3][2]])
        expect(detail.locator(".turn[aria-current]")).to_contain_text("owes")
        expect(detail.get_by_role("link", name="Previous day")).to_contain_text("2026-05-01")
        follow(page, "The whole day")
        expect(view.locator(".turn[aria-current]")).to_contain_text("owes")

        follow(page, "Forget"), view.get_by_label("Everything about").fill("Marek")
        press(view, "Preview")
        going = view.locator(".preview").first
        expect(going).to_contain_text("he still owes me 400")
        expect(going).not_to_contain_text("lentil")
        press(view, "Erase for good")
        expect(view).to_contain_text("Forgotten.")
        follow(page, "Conversations")
        expect(view.locator("a.card")).to_have_count(3)
    mm("sync")
    assert files_holding(mm.dir, "Marek", "owes") == []


def test_it_keeps_up_with_other_writers_and_errors_leave_the_inputs(mm, url, page):
    page.goto(url)
    results, detail, view = parts(page)
    expect(view).to_contain_text("install claude-code")
    search(page, "zeppelin")
    expect(view).to_contain_text("Nothing relevant")
    filler = "".join(f"Line {number} is on the weather.\n" for number in range(300))
    mm("add", f"{filler}The zeppelin is in hangar nine.\n{filler}", "--type", "medium")
    expect(results.first.locator("mark")).to_be_in_viewport()
    expect(page.get_by_role("link", name="Medium term")).to_contain_text("1")
    results.first.click()
    expect(detail.locator(".full mark")).to_be_in_viewport()
    press(detail, "Close")

    view.get_by_label("Tier").select_option("core")
    expect(view).to_contain_text("Nothing matches with these filters")
    press(view, "Clear the filters")
    expect(results).to_have_count(1)
    view.get_by_label("From").fill("2026-05-02")
    expect(page).to_have_url(re.compile("since"))
    view.get_by_label("To", exact=True).fill("2026-05-01")
    expect(view).to_contain_text("“From” is later than “To”")
    expect(view.get_by_label("From")).to_have_value("2026-05-02")

    page.route("**/api/status*", lambda route: route.fulfill(status=503, json={"error": "Busy."}))
    follow(page, "All")
    expect(page.locator("#banner")).to_contain_text("Busy.")
    expect(results).to_have_count(1)
    page.unroute("**/api/status*")
    expect(page.locator("#banner")).to_be_empty()


def test_health_names_a_remedy_and_retries(mm, llm, page):
    llm.reply = lambda _: 500
    mm.short("Something to be summarised."), mm.run("summary", code=1)
    view = page.locator("#view")
    with serving(mm) as url:
        page.goto(url), follow(page, "Health")
        expect(view).to_contain_text("Check that the LLM's endpoint runs")
        expect(view).not_to_contain_text("retained")
        llm.reply = lambda _: "a summary"
        press(view, "Retry now")
        expect(view).not_to_contain_text("Last error")
        expect(page.get_by_role("link", name="Health")).not_to_contain_text("error")


def test_browsing_and_the_graph(mm, url, page):
    mm("import", SAMPLE)
    named = mm("add", "ok", "--entities", "云杉科技,<img src=x>")
    many = [{"content": f"ok {number}", "entities": "Hub"} for number in range(25)]
    mm("import", write_lines("many.jsonl", many)), mm("sync")
    page.goto(url), follow(page, "All")
    results, _, view = parts(page)
    expect(results).to_have_count(50)
    press(page, "Show more")
    expect(results).to_have_count(100)
    view.get_by_label("Tier").select_option("core")
    expect(results).to_have_count(2)

    def ask(concept, to=""):
        view.get_by_label("Go to a concept").fill(concept), view.get_by_label("Path to").fill(to)
        press(view, "Show")

    follow(page, "Concepts")
    expect(view.locator(".graph")).to_be_visible()
    ask("表弟")
    for name in ("周子航", "云杉科技", "<img src=x>"):
        page.locator(f'.graph a[aria-label="{name}"] circle').last.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
    assert page.locator("img").count() == 0
    ask("表弟", "云杉科技")
    expect(view.locator(".path a")).to_have_text(["表弟", "周子航", "云杉科技"])
    ask("云杉科枝")
    expect(view).to_contain_text("Similar:云杉科技")
    expect(view.get_by_label("Go to a concept")).to_have_value("云杉科枝")
    ask("hub")
    expect(results).to_have_count(20), press(view, "Show more"), expect(results).to_have_count(25)
    press(view, "More concepts"), press(view, "More concepts")
    expect(view.locator(".chip", has_text="img")).to_have_count(1)
    mm("forget", named["id"])
    expect(view.locator(".chip", has_text="img")).to_have_count(0)


def test_owners_projects_and_pauses(mm, page):
    mm.long("The shop uses Postgres", "--project", "shop"), mm.long("A blog", "--project", "blog")
    mm.long("王芳喜欢茶", "--user", "王芳")
    results, _, _ = parts(page)
    with serving(mm) as url:
        page.goto(url)
        page.get_by_label("Project").select_option("shop")
        expect(results).to_have_text([re.compile("Postgres")])
        press(page, "Pause in shop")
        expect(page.locator("#banner")).to_contain_text("Paused in shop")
        assert mm("status")["paused"][0]["project"] == "shop"
        press(page, "Resume")
        eventually(lambda: not mm("status")["paused"])
        page.get_by_label("Memory of").select_option(label="user 王芳, agent default")
        expect(results).to_have_text([re.compile("茶")])
    with serving(mm, "--user", "default") as url:
        page.goto(f"{url}#user=王芳")
        expect(page.locator("#view")).to_contain_text("shows no memory of that agent and user")
        page.goto(f"{url}#view=all")
        expect(page.locator("nav")).to_contain_text("Memory of user default, agent default")


def test_a_bookmark_outlives_the_server_and_a_phone_has_every_section(mm, page):
    fact = mm.long("User has a cat")
    page.set_viewport_size({"width": 360, "height": 740})
    results, detail, view = parts(page)
    with serving(mm) as first:
        page.goto(f"{first}#view=days")
        expect(view.locator("a.card")).to_have_count(1)
        assert view.locator("a.card").bounding_box()["y"] < 740 / 3
        press(page, "Menu")
        for name in ("Profile", "Concepts", "Trash", "Health"):
            expect(page.get_by_role("link", name=name)).to_be_in_viewport(ratio=1)
        page.goto("about:blank")
    with serving(mm) as second:
        assert urlsplit(first).port == urlsplit(second).port and first != second
        page.goto(f"{first}#view=days")
        expect(page.locator("#banner")).to_contain_text("from an earlier run")
        other = page.context.new_page()
        other.goto(second)
        expect(other.get_by_role("heading", name="By day")).to_be_visible()
        expect(view.locator("a.card")).to_have_count(1)

        press(page, "Menu"), follow(page, "Profile"), results.first.click()
        press(detail, "Forget"), press(detail, "Erase for good")
        expect(detail).to_be_hidden()
        page.go_back()
        expect(detail).to_be_hidden()
        page.goto(f"{second}#open={fact['id']}")
        expect(detail).to_contain_text("no longer stored")
        press(detail, "Close")
        expect(detail).to_be_hidden()


def test_the_api_refuses_strangers_and_names_what_is_wrong(mm, url):
    origin, token = f"http://{urlsplit(url).netloc}", url.partition("token=")[2]
    theirs = mm.long("shared", "--agent", "other", "--privacy", "public")["id"]

    def call(path, method="GET", body=None, **headers):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"} | headers
        request = urllib.request.Request(
            origin + path, body and body.encode(), headers, method=method
        )
        try:
            with urllib.request.urlopen(request) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)["error"]

    for path in ("/", "/openapi.json", "/api/memories"):
        assert call(path)[0] == call(path, Origin=origin)[0] == 200
        assert call(path, Authorization="")[0] == call(path, Authorization="Bearer é")[0] == 401
        assert (
            call(path, Host="evil.example")[0] == call(path, Origin="http://evil.example")[0] == 403
        )
    assert "/api/search" in json.loads(call("/openapi.json")[1])["paths"]
    for arguments, status, cause in [
        (["/api/search"], 422, "q"),
        (["/api/search?q=x&since=soon"], 400, "not a time"),
        (["/api/memories?user=bob"], 422, "user"),
        (["/api/memories/nope"], 404, "No memory"),
        ([f"/api/concepts/show?name={quote('无')}"], 404, "no concept"),
        ([f"/api/memories/{theirs}", "DELETE"], 403, "belongs to other"),
        (["/api/memories", "POST", "{"], 422, "JSON"),
        (["/api/memories", "POST", '{"content": " "}'], 400, "empty"),
        (["/api/memories", "POST", '{"content": "x", "importance": 7}'], 422, "importance"),
        (["/api/memories", "POST", '{"content": "fine"}'], 201, "fine"),
    ]:
        got = call(*arguments)
        assert (got[0], cause in got[1]) == (status, True), (arguments, got)
