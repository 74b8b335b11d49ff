"""`noircode pair`"""

import json
import sys
from ipaddress import IPv4Address
from typing import Annotated
lazy import io

from typer import Argument, Context, Option
lazy import ifaddr
lazy import segno

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.client.api import Client, api_path
from noircode.client.figures import age
from noircode.protocol.text import printable

app = new_app()
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "vboxnet", "bridge", "tun", "utun", "podman", "lxc", "lxd", "wg")


@app.callback(invoke_without_command=True)
def pair(
    context: Context,
    lan: Annotated[bool, Option("--lan", help="Let in a device on your local network, over TLS.")] = False,
    listen: Annotated[str | None, Option(metavar="ADDRESS[:PORT]", help="Like --lan, at this address.")] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The address of your own tunnel.")] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="What to list the device as.")] = None,
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """Print a link and a QR code that open NoirCode in a browser."""
    if context.invoked_subcommand:
        return
    client = Client()
    listen = listen or (lan_address(_interfaces()) if lan else None)
    link = client.post("/api/pair", {"url": url, "listen": listen, "name": name})
    if as_json:
        print(json.dumps(link))
        return
    print(f"{link['url']}\n\n{qr_code(link['url'], sys.stdout.isatty())}\n\nThe link works once, within five minutes.")
    if listen:
        print("The browser will warn of a certificate that it does not know. Its SHA-256 fingerprint must be:")
        print(f"  {link['fingerprint'][:47]}\n  {link['fingerprint'][48:]}")
    elif url:
        print(f"Point the tunnel at {client.service().url}")
    else:
        print("It opens on this computer only. For a phone, add --lan, or --url with your own tunnel.")


def qr_code(text: str, in_colour: bool) -> str:
    """In colour it is dark on light whatever the terminal's theme, since not every camera reads the reverse."""
    segno.make_qr(text, error="l").terminal(drawn := io.StringIO(), compact=True, border=2)
    return "\n".join(f"\x1b[97;40m{line}\x1b[0m" if in_colour else line for line in drawn.getvalue().splitlines())


def _interfaces() -> list[tuple[str, str]]:
    return [(card.name, ip.ip) for card in ifaddr.get_adapters() for ip in card.ips if isinstance(ip.ip, str)]


def lan_address(interfaces: list[tuple[str, str]]) -> str:
    """The one private address that is not a container's or a VPN's."""
    found = [
        text
        for name, text in interfaces
        if (address := IPv4Address(text)).is_private
        and not (address.is_loopback or address.is_link_local or name.startswith(_VIRTUAL))
    ]
    if len(found) != 1:
        problem = f"is on several local networks ({', '.join(found)})" if found else "is on no local network"
        fail(f"This computer {problem}. Choose an address with --listen.", 2)
    return found[0]


@app.command("list")
def list_devices(as_json: Annotated[bool, Option("--json")] = False) -> None:
    """List the paired devices."""
    devices = Client().get("/api/pair/device")
    if as_json:
        print(json.dumps(devices))
        return
    for device in devices:
        print(printable(f"{device['id']}  {device['name']:20}  {device['origin']}  paired {age(device['created'])}"))
    if not devices:
        print("No devices are paired. `noircode pair` pairs one.")


@app.command()
def revoke(
    ids: Annotated[list[str] | None, Argument(metavar="ID...")] = None,
    everything: Annotated[bool, Option("--all", help="Every device, and every open link.")] = False,
) -> None:
    """Shut devices out, at once."""
    if everything:
        Client().call("DELETE", "/api/pair/device")
        print("Revoked every device.")
    elif not (ids and all(ids)):
        fail("Name the devices, as `noircode pair list` shows them, or add --all.", 2)
    else:
        for id in ids:
            Client().call("DELETE", api_path("pair", "device", id))
            print(f"Revoked {id}.")
