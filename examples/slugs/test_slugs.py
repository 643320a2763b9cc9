import pytest
from slugs import slugify


@pytest.mark.parametrize(
    ("title", "slug"),
    [("Hello World", "hello-world"), ("  Fish & Chips! ", "fish-chips"), ("A1", "a1")],
)
def test_slugify(title, slug):
    assert slugify(title) == slug
