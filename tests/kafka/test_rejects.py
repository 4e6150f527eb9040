import json

from tests.conftest import run_cladecast
from tests.serving import Serve

SENT = 1_700_000_000_000


def test_mended_rejects_are_counted_once_in_their_first_window(topics, toy_index_path):
    lines = [b'{"read": "a", "refs": "A2.1"}', b'{"read": "good", "refs": []}', b'{"read": "b\xff"}', b"{}{}", b"junk"]
    with Serve(topics, toy_index_path) as serve:
        serve.ready()
        topics.produce("hits", [b"\n".join(lines)], timestamp=SENT)
        serve.has_handled(5)
        listed = run_cladecast("rejects", *topics.options)
        assert listed.stderr == "4 rejects (3 json, 1 field)\n"
        field, not_text, two, junk = map(json.loads, listed.stdout.splitlines())
        assert (field["line"], field["data"], not_text["encoding"]) == (1, lines[0].decode(), "base64")

        field["data"] = field["data"].replace('"A2.1"', '["A2.1"]')
        not_text["data"] = {"read": "b", "refs": []}
        two["data"] = [{"read": name, "refs": []} for name in "cd"]
        elsewhere = field | {"topic": "other.hits"}
        mended = "".join(f"{json.dumps(each)}\r\n" for each in (field, not_text, two, junk, field, elsewhere))
        first = run_cladecast("rejects", "--feed", "-", *topics.options, input=f"\ufeff{mended}\n", status=1).stderr
        assert "line 4: Invalid JSON" in first
        assert "line 6: it was rejected from other.hits" in first
        assert "6 rejects = 3 sent + 1 fed before + 2 still bad" in first

        junk["data"] = {"read": "e", "refs": []}
        mended = "\n".join(map(json.dumps, (field, not_text, two, junk)))
        second = run_cladecast("rejects", "--feed", "-", *topics.options, input=mended).stderr
        assert second == "4 rejects = 1 sent + 3 fed before + 0 still bad\n"
        serve.has_handled(10)
    found = sorted((each["read"], each["time"]) for each in topics.messages("assignments"))
    assert found == [(name, SENT) for name in ("a", "b", "c", "d", "e", "good")]
