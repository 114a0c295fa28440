"""A person at the page, who has only a keyboard unless they take a phone."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

from playwright.sync_api import Page, expect

from tests.serving import Server

FIREFOX = os.getenv("LONGRECALL_TEST_FIREFOX")
DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 360, "height": 700}
MAX_TABS = 24
# Returns the key that leads nearer to the element, or null once it has the focus.
NEXT_KEY = """target => {
  const at = document.activeElement;
  if (at === target) return null;
  const [from, to] = [at, target].map((each) => each.closest(".items > li"));
  const ahead = at.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING;
  if (from && to && from !== to && from.parentElement === to.parentElement) {
    return ahead ? "ArrowDown" : "ArrowUp";
  }
  return ahead ? "Tab" : "Shift+Tab";
}"""


@dataclass
class Visitor:
    page: Page
    server: Server
    on_phone: bool = False

    def use_phone(self):
        self.on_phone = True
        self.page.set_viewport_size(PHONE)

    def visit(self, place="#ask?user=ana"):
        """Goes there with the admin key."""
        self.page.goto(f"{self.server.url}/{place}")
        if self.page.evaluate("sessionStorage.getItem('key')") != self.server.key:
            self.type("Key", self.server.key, enter=True)
        expect(self.page.locator("#sign-out")).to_be_visible()

    def start_anew(self):
        """Opens the page as one who has never been there."""
        self.page.goto(f"{self.server.url}/healthz")
        self.page.evaluate("sessionStorage.clear()")
        self.page.goto(self.server.url)

    def leave(self):
        self.page.unroute_all()
        self.page.set_viewport_size(DESKTOP)
        if self.page.locator("#imports *, #sign-out[hidden]").count():
            self.start_anew()
        self.page.evaluate("history.pushState(null, '', '#left')")

    def reach(self, control):
        expect(control).to_be_visible()
        if self.on_phone:
            assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            return control.click()
        expect(self.page.locator("main [aria-busy]")).to_have_count(0)
        for _ in range(MAX_TABS):
            if not (key := control.evaluate(NEXT_KEY)):
                return None
            self.page.keyboard.press(key)
        raise AssertionError(f"{MAX_TABS} keys did not reach {control}.")

    def use(self, control, key="Enter"):
        self.reach(control)
        if not self.on_phone:
            self.page.keyboard.press(key)

    def press(self, name, within=None):
        self.use((within or self.page).get_by_role("button", name=name, exact=True))

    def follow(self, name, within=None):
        self.use((within or self.page).get_by_role("link", name=name))

    def open(self, view):
        tab = self.page.get_by_role("navigation").get_by_role("link", name=view)
        if not self.on_phone:
            return self.use(tab)
        # A click on the element would first scroll to it, and a tab must always be in sight.
        expect(tab).to_be_in_viewport()
        box = tab.bounding_box()
        return self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def type(self, label, text, enter=False):
        self.reach(self.page.get_by_label(label, exact=True))
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text)
        if enter:
            self.page.keyboard.press("Enter")

    def confirm(self, name):
        dialog = self.page.get_by_role("dialog")
        self.press(name, dialog)
        expect(dialog).to_have_count(0)

    def item(self, text):
        return self.page.locator(".items > li", has_text=text)

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)

    def does_not_see(self, text):
        expect(self.page.locator("main [aria-busy]")).to_have_count(0)
        expect(self.page.locator("main")).not_to_contain_text(text)

    @contextmanager
    def losing(self, pattern):
        """Requests that match get no answer."""
        self.page.route(pattern, lambda route: route.abort())
        yield
        self.page.unroute(pattern)
