"""A second machine on this one's network: a network namespace at the other end of a virtual cable. Needs root."""

import os
import subprocess


def ip(*arguments: str) -> None:
    subprocess.run(["ip", *arguments], check=True)


class Neighbour:
    """Its only route leads to this machine, whose address on their link is `host_address`."""

    def __init__(self) -> None:
        self.name = f"vmcp{os.getpid()}"
        # From the range that is reserved for network tests.
        network = f"198.18.{os.getpid() % 256}"
        self.host_address, self.address, self.late_address = (f"{network}.{last}" for last in (1, 2, 3))
        self.prefix = ["ip", "netns", "exec", self.name]

    def __enter__(self) -> "Neighbour":
        ip("netns", "add", self.name)
        ip("link", "add", self.name, "up", "type", "veth", "peer", "name", "cable", "netns", self.name)
        ip("address", "add", f"{self.host_address}/24", "dev", self.name)
        ip("-netns", self.name, "address", "add", f"{self.address}/24", "dev", "cable")
        ip("-netns", self.name, "link", "set", "cable", "up")
        ip("-netns", self.name, "route", "add", "default", "via", self.host_address)
        return self

    def give_host_late_address(self) -> None:
        """As Tailscale does, some time after a boot."""
        ip("address", "add", f"{self.late_address}/24", "dev", self.name)

    def __exit__(self, *_: object) -> None:
        ip("link", "delete", self.name)
        ip("netns", "delete", self.name)
