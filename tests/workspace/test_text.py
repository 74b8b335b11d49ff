import codecs

import pytest

from noircode.workspace.text import BinaryError, Span, decode


@pytest.mark.parametrize(
    ("text", "encoding", "bom"),
    [
        ("n=1\n# crème\n", "cp1252", b""),
        ("n=1\n# año, Größe, “5 €”\n", "cp1252", b""),
        ("n=1\n# Привет, мир. Это комментарий\n", "cp1251", b""),
        ("n=1\n# これは日本語のコメントです\n", "cp932", b""),
        ("n=1\n# 这是一个中文注释，用于测试\n", "gbk", b""),
        ("n=1\n# 한국어 주석입니다 테스트\n", "cp949", b""),
        ("n=1\n# 雪\u2028\x0c\n", "utf-8", b""),
        ("n=1\n", "utf-8", codecs.BOM_UTF8),
        ("n=1\n# 雪\n", "utf-16-le", codecs.BOM_UTF16_LE),
        ("n=1\n# 雪\n", "utf-16-be", codecs.BOM_UTF16_BE),
        ("n=1\n# 雪\n", "utf-32-le", codecs.BOM_UTF32_LE),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_encoding_reads_the_same_and_changes_by_one_character(text, encoding, bom, newline):
    def saved(content):
        return bom + content.replace("\n", newline).encode(encoding)

    decoded = decode(saved(text))
    assert decoded.text == text
    assert decoded.splice([Span(2, 3, "2\n3")]).encode() == saved(text.replace("1", "2\n3"))


def test_a_stray_byte_in_utf8_spoils_nothing_else_and_survives():
    data = "été à Noël\n".encode() + b"bad \xff\nend\n"
    decoded = decode(data)
    assert decoded.text == "été à Noël\nbad \ufffd\nend\n"
    rewritten = decoded.splice([Span(0, len(decoded.text), decoded.text.replace("end", "fin é"))])
    assert rewritten.encode() == data.replace(b"end", "fin é".encode())


def test_binary_is_refused():
    with pytest.raises(BinaryError):
        decode(b"\x7fELF\x02\x00\x00")
