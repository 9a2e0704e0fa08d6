from console.embedded import servers


def test_a_servers_log_is_rotated_when_it_is_long(tmp_path, monkeypatch):
    monkeypatch.setattr(servers, "MAX_LOG_BYTES", 5)
    with (tmp_path / "postgres.log").open("ab", buffering=0) as server:
        for text in (b"a long line", b"more"):
            server.write(text)
            servers.rotate_logs(tmp_path)
    assert [(tmp_path / name).read_text() for name in ("postgres.log.1", "postgres.log")] == ["a long line", "more"]
