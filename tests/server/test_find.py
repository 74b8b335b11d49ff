from tests.harness import wait_for


def test_find_ranks_filters_and_notices_new_files(noir):
    def find(query, **more):
        return noir.api.get("/api/fs/find", {**noir.location, "query": query, **more})

    (noir.project / "server").mkdir()
    for name, text in {".gitignore": "*.log", "server/routes.py": "", "server.log": ""}.items():
        (noir.project / name).write_text(text)
    folder, file = {"path": "server/", "type": "directory"}, {"path": "server/routes.py", "type": "file"}
    assert find("server") == [folder, file]
    assert find("SrvRt") == find("server", type="file") == [file]
    assert find("", limit=1) == [folder]
    (noir.project / "server/fresh.py").touch()
    assert wait_for(lambda: find("fresh")) == [{"path": "server/fresh.py", "type": "file"}]
