def test_bytes_are_shown_as_hex_as_far_as_the_sample_goes(run_tool):
    assert run_tool("peek", b"\0MZ", offset=1).values("bytes") == ["4d5a"]
    assert run_tool("peek", b"\0MZ", offset=3).coverage == "not_applicable"
