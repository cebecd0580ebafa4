"""Decoding text."""

import pytest

from wheelproof.system.files import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_decoded_by_its_byte_order_mark(encoding):
    assert decode_text("oak".encode(encoding)) == "oak"
