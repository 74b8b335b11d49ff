import json
import os
import sys

import httpx
import pytest
import segno

from noircode.cli import desktop
from noircode.cli.pair import lan_address


def test_pair_prints_a_link_and_its_code_and_devices_can_be_revoked(noir):
    link, drawn, _ = noir.cli("pair", "--name", "Laptop").stdout.split("\n\n")
    rows = [[cell in dark for cell in line] for line in drawn.splitlines() for dark in (" ▄", " ▀")]
    matrix = [list(map(bool, row)) for row in segno.make_qr(link, error="l").matrix_iter(border=2)]
    assert rows[: len(matrix)] == matrix
    with httpx.Client(base_url=noir.home.record().url, trust_env=False) as browser:
        assert browser.get(link).status_code == 200
        [id] = [line.split()[0] for line in noir.cli("pair", "list").stdout.splitlines() if "Laptop" in line]
        assert noir.cli("pair", "revoke").returncode == 2
        again = noir.cli("pair", "revoke", id, id)
        assert (again.stdout, again.returncode) == (f"Revoked {id}.\n", 2)
        assert browser.get("/api/info").status_code == 401


def test_a_link_can_be_for_a_tunnel(noir):
    link = json.loads(noir.cli("pair", "--url", "https://box.example", "--json").stdout)
    assert link["url"].startswith("https://box.example/pair/")
    noir.api.call("DELETE", "/api/pair/device")


def test_the_local_network_is_the_one_private_address_that_is_not_virtual(capsys):
    usual = [("lo", "127.0.0.1"), ("docker0", "172.17.0.1"), ("tailscale0", "100.70.1.2"), ("wlan0", "192.168.1.20")]
    assert lan_address(usual) == "192.168.1.20"
    with pytest.raises(SystemExit):
        lan_address([*usual, ("eth0", "10.0.0.4")])
    assert "192.168.1.20, 10.0.0.4" in capsys.readouterr().err


def test_desktop_without_its_extra_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "webview", None)
    with pytest.raises(SystemExit):
        desktop.app([os.curdir])
    assert "pip install 'noircode[desktop]'" in capsys.readouterr().err
