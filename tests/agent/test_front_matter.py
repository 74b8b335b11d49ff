import random
from contextlib import suppress

import pytest
import yaml

from noircode.agent.extensions.front_matter import parse


@pytest.mark.parametrize(
    ("head", "fields"),
    [
        ("description: Use when: a PDF is named", {"description": "Use when: a PDF is named"}),
        ("description: Fix issue #12", {"description": "Fix issue #12"}),
        ('description: "Quoted" at the start', {"description": '"Quoted" at the start'}),
        ("description: 'It''s quoted'", {"description": "It's quoted"}),
        ("description: >-\n  One\n  two: three", {"description": "One two: three"}),
        ("description: One\n  two: three\nhttps://a.b", {"description": "One two: three https://a.b"}),
        ("description:\n  Use when: asked", {"description": "Use when: asked"}),
        ("description: *bold* & `code`", {"description": "*bold* & `code`"}),
        ("argument-hint: [pr] [priority]", {"argumenthint": "[pr] [priority]"}),
        ("argument-hint: [message]", {"argumenthint": "[message]"}),
        ("# note\nName: no\nversion: 1.10 # pinned", {"name": "no", "version": "1.10"}),
        ("tools:\n- Read\n- Grep", {"tools": ["Read", "Grep"]}),
        ("tools: # these\n\t- Read", {"tools": ["Read"]}),
        ("tools:Read", {"tools": "Read"}),
        ("  name: a\n  tools: [b]", {"name": "a", "tools": ["b"]}),
        ('permission:\n  bash:\n    "git *": allow', {"permission": {"bash": {"git *": "allow"}}}),
        ("a: [&x [b], *x]", {"a": "[&x [b], *x]"}),
        ("", {}),
    ],
)
def test_front_matter_loads_as_people_write_it(head, fields):
    assert parse(f"\n--- \n{head}\n---\n\nBody\n---\nmore\n") == (fields, "Body\n---\nmore")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname: a\nBody", "no closing"),
        ("---\njust words\n---\n", "key: value"),
        ("---\na: " + "b" * 40_000 + "\n---\n", "longer than"),
    ],
)
def test_what_cannot_be_read_says_why(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)


def test_deep_nesting_is_only_text():
    assert parse("---\na: " + "[" * 10_000 + "]" * 10_000 + "\n---\n").fields["a"].startswith("[[[")


def test_any_text_gives_a_page_or_a_value_error():
    pieces = [*"\n\n\n\t :-#'\"[]{}|>&*!%@`,?\\\0\x85\u2028é", "---\n", "name", "description: ", "tools:", "\n  - "]
    pieces += ["!!python/object/apply:os.getpid ", "\\U99999999", "\\xZ", "<<: ", "? [a]\n  : b", "%YAML 9"]
    rng, parsed = random.Random(7), 0
    for _ in range(4000):
        with suppress(ValueError):
            page = parse("---\ntools: " + "".join(rng.choices(pieces, k=rng.randint(0, 14))) + "\n---\nbody")
            assert all(isinstance(value, str | list | dict) for value in page.fields.values())
            assert isinstance(page.description, str)
            parsed += 1
    assert parsed > 3900


def test_whatever_a_yaml_writer_wrote_is_read_back():
    rng = random.Random(11)

    def text():
        return " ".join(
            rng.choices(["a", "b:", "#c", "'", '"', "-", "[d]", "é", "yes", "*", "1.0"], k=rng.randint(1, 30))
        )

    for _ in range(300):
        fields = {"description": text(), "name": text(), "tools": [text(), text()], "permission": {"web": text()}}
        head = yaml.safe_dump(fields, allow_unicode=True, default_flow_style=rng.choice([False, None]))
        assert parse(f"---\n{head}---\n").fields == fields, head
