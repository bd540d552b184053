"""Which files count as an SVG logo."""

import pytest

from assets.core.errors import Refused
from assets.report.brand import read_logo

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"><rect width="1" height="1"/></svg>'
ILLUSTRATOR = (
    '<?xml version="1.0"?><!DOCTYPE svg [<!ENTITY ns "http://www.w3.org/2000/svg">]>'
    '<svg xmlns="&ns;"></svg>'
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [SVG, f"{SVG}\r\n<!-- Made by an editor -->", ILLUSTRATOR])
def test_an_svg_is_taken_as_editors_save_it(text, encoding, tmp_path):
    (logo := tmp_path / "logo.SVG").write_text(text, encoding)
    assert read_logo(logo).startswith("data:image/svg+xml;base64,")


@pytest.mark.parametrize("text", ["", SVG[:-3], SVG.replace("/>", ">"), "<svg></svg>"])
def test_an_svg_that_no_browser_would_draw_is_refused(text, tmp_path):
    (logo := tmp_path / "logo.svg").write_text(text)
    with pytest.raises(Refused, match="not a whole picture"):
        read_logo(logo)
