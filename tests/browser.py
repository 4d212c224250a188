"""Driving the page in Chromium."""

import json
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def serving(mm, *args):
    with mm.start("serve", "--json", *args) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


def search(page, words):
    page.get_by_role("searchbox").fill(words), page.keyboard.press("Enter")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def parts(page):
    return page.locator("#results .memory"), page.locator("#detail"), page.locator("#view")


@contextmanager
def new_page():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        context = browser.new_context(viewport={"width": 1360, "height": 860})
        opened, problems = context.new_page(), []
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on("request", lambda r: "127.0.0.1" in r.url or problems.append(r.url))
        yield opened
        browser.close()
    assert problems == []
