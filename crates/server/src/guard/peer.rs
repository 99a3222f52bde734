//! Tells a container's own host from its neighbours, by the address that a connection comes from.

use std::net::{IpAddr, Ipv4Addr};

/// The two ends of the connection that carries a request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer {
    pub remote: IpAddr,
    pub local: IpAddr,
}

impl Peer {
    /// Whether the connection starts in this container, or comes by a port on the host's loopback.
    ///
    /// Docker relays such a port from the container's gateway, and rootless Podman from the
    /// container's own address. Other containers and other machines keep their own addresses.
    pub fn is_host(self) -> bool {
        // Read each time, since joining another network can change the gateway.
        self.is_host_given(|| std::fs::read_to_string("/proc/net/route").unwrap_or_default())
    }

    pub(super) fn is_host_given(self, routes: impl FnOnce() -> String) -> bool {
        let remote = self.remote.to_canonical();
        remote.is_loopback()
            || remote == self.local.to_canonical()
            || default_gateways(&routes()).any(|gateway| remote == gateway)
    }
}

/// The kernel's table has each address as a hexadecimal number in this machine's byte order.
fn default_gateways(routes: &str) -> impl Iterator<Item = Ipv4Addr> {
    routes.lines().filter_map(|route| {
        let columns: Vec<_> = route.split_whitespace().collect();
        let [_, "00000000", gateway, _, _, _, _, "00000000", ..] = columns[..] else {
            return None;
        };
        let gateway = u32::from_str_radix(gateway, 16).ok()?;
        Some(Ipv4Addr::from(gateway.to_ne_bytes()))
    })
}
