import json
import shutil
import urllib.error
import urllib.request
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from support import SAMPLE

SCRIPT = "kettle <script>window.hit = 1</script><img src=x onerror='window.hit = 1'>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def url(mm):
    with mm.start("serve", "--json") as server:
        yield json.loads(server.stdout.readline())["url"]
        server.terminate()


@pytest.fixture
def page(url):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        opened, problems = browser.new_page(viewport={"width": 1360, "height": 860}), []
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on("request", lambda r: "127.0.0.1" in r.url or problems.append(r.url))
        yield opened
        browser.close()
    assert problems == []


def test_search_edit_share_forget_and_restore(mm, url, page):
    mm("import", SAMPLE), mm.long(SCRIPT, "--tags", "<b>tag</b>")
    mm("add", "an old note", "--type", "medium", "--timestamp", "2001-01-01")
    mm("prune", "--threshold", "1e-30"), mm("sync")
    page.goto(url)
    results, detail = page.locator("#results .memory"), page.locator("#detail")

    def search(words):
        page.get_by_role("searchbox").fill(words), page.keyboard.press("Enter")

    def press(name):
        detail.get_by_role("button", name=name, exact=True).click()

    search("黑色")
    expect(results.first.locator("mark")).to_have_text("黑色")
    results.first.click(), press("Edit")
    detail.get_by_label("Text").fill("用户喜欢白色高定"), press("Save")
    expect(detail.get_by_role("heading", name="History")).to_be_visible()
    expect(detail.get_by_role("img", name="Retention curve")).to_be_visible()
    press("Move to core")
    expect(detail).to_contain_text("never fade")
    press("Share"), detail.get_by_label("Who sees it").select_option("public"), press("Save")
    expect(detail.locator("dl")).to_contain_text("public")
    (shared,) = mm("list", "--agent", "other")["results"]
    assert (shared["content"], shared["type"]) == ("用户喜欢白色高定", "core")

    search("kettle")
    expect(results.first.locator(".text")).to_have_text(SCRIPT)
    results.first.click()
    expect(detail.locator("> .text")).to_have_text(SCRIPT)
    assert page.evaluate("window.hit") is None and page.locator("img, b").count() == 0
    press("Forget"), press("Erase for good")
    expect(page.locator("#view")).to_contain_text("Nothing relevant")
    assert mm.found("kettle") == []

    page.get_by_role("link", name="Trash").click()
    results.filter(has_text="an old note").click(), press("Restore")
    expect(page.locator("#view")).to_contain_text("The trash is empty")


def test_browsing_and_the_graph(mm, url, page):
    mm("import", SAMPLE), mm("add", "ok", "--entities", "云杉科技,<img src=x>"), mm("sync")
    page.goto(url)
    results = page.locator("#results .memory")
    expect(results).to_have_count(50)
    page.get_by_role("button", name="Show more").click()
    expect(results).to_have_count(len(mm("list", "--limit", "999")["results"]))
    page.get_by_label("Tier").select_option("core")
    expect(results).to_have_count(2)
    (
        page.get_by_role("link", name="By day").click(),
        page.get_by_role("link", name="2026-03-15").click(),
    )
    that_day = mm("list", "--since", "2026-03-15", "--until", "2026-03-15")["results"]
    expect(results).to_have_count(len(that_day))
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#view")).to_contain_text("No text leaves this machine")

    page.get_by_role("link", name="Concepts").click()
    page.get_by_label("Go to a concept").fill("表弟"), page.keyboard.press("Enter")
    for name in ("周子航", "云杉科技", "<img src=x>"):
        page.locator(f'.graph a[aria-label="{name}"] circle').last.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
    assert page.locator("img").count() == 0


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
