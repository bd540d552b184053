"""The manual's links lead somewhere, and the README lists every page."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
README, PAGES = CHECKOUT / "README.md", sorted(CHECKOUT.glob("docs/**/*.md"))
OTHERS = [CHECKOUT / "CHANGELOG.md", CHECKOUT / "CONTRIBUTING.md"]


def links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (README, *OTHERS, *PAGES)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in (*OTHERS, *PAGES)} <= {target for target, _ in links(README)}
