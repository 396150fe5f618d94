"""The HTML report, in a real browser."""

import shutil

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not program:
        pytest.skip("No Chromium is on PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    assert problems == []


def test_matrix_filters_and_failures(cli, visit, tmp_path):
    quirks = ["--quirks", "logaddexp-same-sign-inf,reflection-pad-late-failure"]
    cli("check", "Abs", "LogAddExp", "ReflectionPad1d", *quirks, "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")

    def shown():
        rows = page.locator("#matrix tbody tr:visible th").all_inner_texts()
        return rows, page.locator("article:visible").count()

    assert page.title() == "aclnn check: failed"
    assert shown() == (["Abs", "LogAddExp", "ReflectionPad1d"], 2)
    columns = page.locator("#matrix thead th").all_inner_texts()
    cells = page.locator("tr[data-operator=LogAddExp] > *").all_inner_texts()
    assert [c for c, text in zip(columns, cells, strict=True) if text == "✗"] == [
        "FLOAT16",
        "BFLOAT16",
    ]
    page.locator("tr[data-operator=LogAddExp] a").first.click()
    assert page.locator("article:target tr").last.inner_text().split() == ["out[0]", "inf", "nan"]

    page.get_by_label("Only operators that failed").check()
    assert shown() == (["LogAddExp", "ReflectionPad1d"], 2)
    page.get_by_label("Contract").select_option("phases-agree")
    assert shown() == (["ReflectionPad1d"], 1)
    page.get_by_label("Contract").select_option("")
    page.get_by_label("Only operators that failed").uncheck()
    page.get_by_label("Dtype").select_option("COMPLEX64")
    assert "LogAddExp" not in shown()[0]
    page.get_by_label("Dtype").select_option("")
    page.get_by_role("searchbox").fill(" aBs")
    assert shown() == (["Abs"], 0)
    assert page.get_by_text("1 of 3 operators").is_visible()


def test_a_users_text_stays_text(cli, visit, vendor_home, own_files, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    cases = tmp_path / "mine.py"
    cases.write_text(own_files[3].read_text().replace("2 * x", f"getattr(x, '{markup}')"))
    cli("check", "--home", vendor_home, *own_files[:3], cases, "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert markup in page.locator("tr[data-operator=Twice]").inner_text()
    assert page.locator("img").count() == 0
