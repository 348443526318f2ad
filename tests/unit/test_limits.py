import re

from tests.tools import ROOT
from warren import limits

UNITS = {"KiB": limits.KIB, "MiB": limits.MIB}


def test_the_page_has_each_limit_and_no_other():
    cells = re.findall(
        r"^\|[^|]*\| (\d[\d,.]*) ?(\w*) \|", (ROOT / "docs/reference/limits.md").read_text(), re.MULTILINE
    )
    on_the_page = [float(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in cells]
    in_the_code = [value for name, value in vars(limits).items() if name.isupper() and name not in ("KIB", "MIB")]
    assert sorted(on_the_page) == sorted(in_the_code)
