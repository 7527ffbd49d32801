import pytest

from reckoner_ng.model.wording import listing


@pytest.mark.parametrize(("items", "text"), [("", ""), ("a", "a"), ("abc", "a, b and c"), ("abcd", "a, b and 2 more")])
def test_listings(items, text):
    assert listing(items, most=3) == text
