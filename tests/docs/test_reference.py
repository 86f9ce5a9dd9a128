import runpy
from pathlib import Path


def test_the_generated_pages_are_current():
    reference = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "reference.py"))
    stale = [page.name for page in reference["PAGES"] if page.read_text("utf-8") != reference["current"](page)]
    assert not stale, f"{' and '.join(stale)} no longer match the code. Run: {reference['COMMAND']}"
