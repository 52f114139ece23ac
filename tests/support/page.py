"""Using the page as a person would."""

from pathlib import Path

from playwright.sync_api import expect

from support.sheets import names, phones, save_csv

HEADER = "Cust. No.", "Contact, full", "Tel", "Status"
CONTACTS, PHONES = names(60), phones(60)


def customers(path="customers.csv", rows=slice(None)):
    """An export with no answers, and with values that are also the usual names of columns."""
    pairs = enumerate(zip(CONTACTS, PHONES, strict=True))
    cells = [(1000 + n, name, phone, ("Draft", "New")[n % 2]) for n, ((name, _), (phone, _)) in pairs]
    return save_csv(path, cells[rows], HEADER)


class User:
    def __init__(self, page, address):
        self.page, self.address, self.keys = page, address, page.keyboard

    def at(self, selector):
        return self.page.locator(selector)

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def drop(self, *paths):
        """Returns the verdicts, once each file has one."""
        self.page.set_input_files("#file", paths)
        expect(self.at("#verdicts li").filter(has=self.at("button"))).to_have_count(len(paths))
        return self.at("#verdicts p").all_inner_texts()

    def clean(self, column):
        self.press(f"Clean {column}")
        expect(self.page.get_by_label(f"{column} clean, row").and_(self.at(":focus"))).to_have_count(1)

    def cell(self, line, column=0):
        return self.at(f"#grid tbody tr:has(> th:text-is('{line}')) td.answer").nth(column)

    def type_answers(self, answers):
        """From the cell that has the focus downwards."""
        for answer in answers:
            self.keys.insert_text(answer)
            self.keys.press("Enter")
        expect(self.at("td.unsaved")).to_have_count(0)

    def answer(self, line, text, column=0):
        self.cell(line, column).click()
        self.keys.press("Control+a")
        self.type_answers([text])

    def shows(self, line, value, state=None, column=0):
        expect(self.cell(line, column).locator("textarea")).to_have_value(value)
        if state:
            expect(self.cell(line, column)).to_contain_class(state)

    def wait_for_scores(self):
        expect(self.at("section:visible .about")).to_contain_text("In use", timeout=120_000)
        expect(self.at("progress:visible")).to_have_count(0, timeout=120_000)

    def download(self, button="#fill"):
        with self.page.expect_download() as started:
            self.page.click(button)
        started.value.save_as(path := Path("downloads", started.value.suggested_filename))
        return path
