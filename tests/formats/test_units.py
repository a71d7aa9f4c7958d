import pytest

from hangdoc.formats.units import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("0", 0),
        ("512B", 512),
        ("4g", 4 << 30),
        ("1.5 KiB", 1536),
        ("2 MB", 2 << 20),
        ("117. GiB", 117 << 30),
        ("1,024 bytes", 1024),
    ],
)
def test_parse(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "G", "-1G", "1,5G", "4 gallons", "nan"])
def test_parse_refuses(text):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(text)


@pytest.mark.parametrize(
    ("size", "text"),
    [(0, "0 B"), (1536, "1.5 KiB"), ((1 << 30) - 1, "1.0 GiB"), (1 << 50, "1.0 PiB"), (10**30, "1.0e+30 B")],
)
def test_format(size, text):
    assert format_size(size) == text
