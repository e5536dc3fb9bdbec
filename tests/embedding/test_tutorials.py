import pytest

from tests.tutorials import follow


@pytest.mark.parametrize("page", ["python.md", "c-api.md", "cpp.md", "memrefs.md", "extending.md"])
def test_the_page_prints_what_it_shows(page, tmp_path):
    follow(page, tmp_path)
